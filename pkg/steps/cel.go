package steps

import (
	"context"
	"errors"
	"fmt"
	"strings"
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

var (
	machineEnvironment = celEnvironment(cel.Variable("machine", cel.DynType), cel.Variable("node", cel.DynType))
	upgradeEnvironment = celEnvironment(cel.Variable("upgrade", cel.MapType(cel.StringType, cel.StringType)))
)

// celEnvironment has Kubernetes' libraries, and its cost limit for one evaluation.
func celEnvironment(variables ...cel.EnvOption) func() (*cel.Env, error) {
	return sync.OnceValues(func() (*cel.Env, error) {
		return environment.MustBaseEnvSet(environment.DefaultCompatibilityVersion()).StoredExpressionsEnv().Extend(
			append(variables, cel.Variable("cluster", cel.DynType))...)
	})
}

// celPrograms saves compiling an expression for every check.
var celPrograms = lru.New(1024)

type expression struct{ *v1alpha1.CELStep }

func (e expression) validate(phase Phase, path *field.Path) field.ErrorList {
	if _, err := e.compile(phase); err != nil {
		return field.ErrorList{field.Invalid(path.Child("expression"), e.Expression, err.Error())}
	}
	return nil
}

func (e expression) compile(phase Phase) (cel.Program, error) {
	key := [2]string{string(phase), e.Expression}
	if program, ok := celPrograms.Get(key); ok {
		return program.(cel.Program), nil
	}
	newEnv := machineEnvironment
	if phase == BeforeUpgrade {
		newEnv = upgradeEnvironment
	}
	env, err := newEnv()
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
		celPrograms.Add(key, program)
	}
	return program, err
}

func (e expression) check(ctx context.Context, r *run) result {
	if r.Upgrade == nil {
		machine := r.Machine
		if read := r.engine.WholeMachine; read != nil && strings.Contains(e.Expression, "machine") {
			var err error
			if machine, err = read(ctx, machine); err != nil {
				return errored(Stable(err))
			}
		}
		return e.evaluate(ctx, r, map[string]runtime.Object{"machine": machine, "node": r.node, "cluster": r.Cluster}, map[string]any{})
	}
	versions := map[string]string{"from": r.Upgrade.From, "to": r.Upgrade.Version}
	// A change to the Cluster's status brings no check of an upgrade.
	return e.evaluate(ctx, r, map[string]runtime.Object{"cluster": r.Cluster}, map[string]any{"upgrade": versions}).after(defaultInterval)
}

func (e expression) evaluate(ctx context.Context, r *run, objects map[string]runtime.Object, variables map[string]any) result {
	program, err := e.compile(r.step.Phase)
	if err != nil {
		return errored(err)
	}
	for name, object := range objects {
		if variables[name], err = runtime.DefaultUnstructuredConverter.ToUnstructured(object); err != nil {
			return errored(err)
		}
	}
	// An error comes of the objects, so only a change to them can end it.
	switch value, _, err := program.ContextEval(ctx, variables); {
	case err != nil:
		return unknown("the expression can't be evaluated: %v", err)
	case value == types.True:
		return passes()
	case value != types.False:
		return unknown("the expression gives %s, not a bool", value.Type().TypeName())
	case e.Message != "":
		return failed("%s", e.Message)
	default:
		return failed("%s is false", e.Expression)
	}
}
