package steps

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	"k8s.io/utils/lru"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// celEnvironment has Kubernetes' libraries, and its cost limit for one evaluation.
var celEnvironment = sync.OnceValues(func() (*cel.Env, error) {
	return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Extend(
		cel.Variable("machine", cel.DynType), cel.Variable("node", cel.DynType), cel.Variable("cluster", cel.DynType))
})

// celPrograms saves compiling an expression for every check.
var celPrograms = lru.New(1024)

type expression struct{ *v1alpha1.CELStep }

func (e expression) validate(_ Phase, path *field.Path) field.ErrorList {
	if _, err := e.compile(); err != nil {
		return field.ErrorList{field.Invalid(path.Child("expression"), e.Expression, err.Error())}
	}
	return nil
}

func (e expression) compile() (cel.Program, error) {
	if program, ok := celPrograms.Get(e.Expression); ok {
		return program.(cel.Program), nil
	}
	env, err := celEnvironment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(e.Expression)
	if errs := issues.Errors(); len(errs) > 0 {
		return nil, errors.New(errs[0].Message)
	}
	if gives := ast.OutputType(); gives != cel.BoolType && gives != cel.DynType {
		return nil, fmt.Errorf("must give a bool, not %s", gives)
	}
	program, err := env.Program(ast, cel.InterruptCheckFrequency(celconfig.CheckFrequency))
	if err == nil {
		celPrograms.Add(e.Expression, program)
	}
	return program, err
}

func (e expression) check(ctx context.Context, r *run) result {
	program, err := e.compile()
	if err != nil {
		return errored(err)
	}
	variables := map[string]any{}
	for name, object := range map[string]runtime.Object{"machine": r.Machine, "node": r.node, "cluster": r.Cluster} {
		if variables[name], err = runtime.DefaultUnstructuredConverter.ToUnstructured(object); err != nil {
			return errored(err)
		}
	}
	// An error comes of the objects, so only a change to them can end it.
	switch value, _, err := program.ContextEval(ctx, variables); {
	case err != nil:
		return unknown("the expression can't be evaluated: %v", err)
	case value == types.True:
		return holds()
	case value != types.False:
		return unknown("the expression gives %s, not a bool", value.Type().TypeName())
	case e.Message != "":
		return failed("%s", e.Message)
	default:
		return failed("%s is false", e.Expression)
	}
}
