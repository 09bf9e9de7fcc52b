// Package steps checks Machines and upgrades against the steps of the gates that select them.
package steps

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Phase is when steps run. Its value is the field of the gate that lists them.
type Phase string

// The phases: those of a Machine's life in their order, and the one that is about the Cluster.
const (
	AfterCreate   Phase = "afterCreate"
	BeforeDelete  Phase = "beforeDelete"
	BeforeUpgrade Phase = "beforeUpgrade"
)

var (
	machinePhases = []Phase{AfterCreate, BeforeDelete}
	phases        = []Phase{AfterCreate, BeforeDelete, BeforeUpgrade}
)

func (p Phase) of(spec v1alpha1.RolloutGateSpec) []v1alpha1.Step {
	switch p {
	case BeforeDelete:
		return spec.BeforeDelete
	case BeforeUpgrade:
		return spec.BeforeUpgrade
	default:
		return spec.AfterCreate
	}
}

// Step is one of an owner's steps.
type Step struct {
	// Name is how verdicts and commands name it: gate/step where the step's own name is ambiguous.
	Name  string
	Phase Phase
	// Kind is the field that says what it does, such as daemonSets.
	Kind string
	// Counts is false for a step whose failure is only reported.
	Counts bool
	// Default is true for a step that the gates have without listing it.
	Default bool
	Gate    *v1alpha1.RolloutGate
	Spec    v1alpha1.Step

	kind kind
	// needsDaemons is that of a defaultStep.
	needsDaemons bool
	// gates are those that ask for the step: Gate, or for a default step maybe more.
	gates []*v1alpha1.RolloutGate
	// leavesOut are the differences from the baseline that the step ignores.
	leavesOut sets.Set[v1alpha1.Difference]
	// invalid is why the step can't run: a gate may have been stored while our webhook was down.
	invalid error
	// request tells one upgrade's steps from the next one's.
	request string
}

// List returns a Machine's steps under all the gates that select its owner, in the order in which they run.
func List(allGates policy.Policy) []Step {
	list := defaultsFor(allGates)
	for _, phase := range machinePhases {
		for _, gate := range allGates.Gates {
			for _, spec := range phase.of(gate.Spec) {
				list = append(list, newStep(allGates, gate, phase, spec))
			}
		}
	}
	return withExceptions(qualified(list))
}

func newStep(allGates policy.Policy, gate *v1alpha1.RolloutGate, phase Phase, spec v1alpha1.Step) Step {
	step := Step{Name: spec.Name, Phase: phase, Gate: gate, Spec: spec, gates: []*v1alpha1.RolloutGate{gate}}
	step.Counts = spec.Mode != v1alpha1.ModeAudit && (policy.Enforces(gate) || !allGates.Enforcing())
	step.Kind, step.kind = kindOf(spec)
	step.invalid = validateStep(spec, phase, field.NewPath(string(phase)).Key(spec.Name)).ToAggregate()
	return step
}

func inPhase(list []Step, phase Phase) []Step {
	return slices.DeleteFunc(slices.Clone(list), func(s Step) bool { return s.Phase != phase })
}

// qualified puts the gate's name before each name that is ambiguous.
func qualified(list []Step) []Step {
	uses := map[string]int{}
	for _, step := range list {
		uses[step.Name]++
	}
	for i, step := range list {
		if uses[step.Name] > 1 && !step.Default {
			list[i].Name = step.Gate.Name + "/" + step.Name
		}
	}
	return list
}

func kindOf(spec v1alpha1.Step) (string, kind) {
	kinds := kindsOf(spec)
	if len(kinds) == 0 {
		return "", nil
	}
	name := slices.Min(slices.Collect(maps.Keys(kinds)))
	return name, kinds[name]
}

// Acts reports whether the step acts, and so is done once, rather than looks.
func (s Step) Acts() bool { return acts(s.kind) }

// Audits reports whether the step or its gate is in Audit mode, so that it holds nothing.
func (s Step) Audits() bool { return s.Spec.Mode == v1alpha1.ModeAudit || !policy.Enforces(s.Gate) }

// key names the step in a memory. Unlike Name, it doesn't depend on other gates.
func (s Step) key() string {
	return path.Join(string(s.Phase), s.Gate.Name, s.Spec.Name, s.Kind, s.request)
}

func (s Step) waitingLabel() string { return v1alpha1.WaitingLabelPrefix + s.Spec.Name }

func (s Step) approvedAnnotation() string {
	name := strings.ReplaceAll(s.Name, "/", ".")
	return v1alpha1.ApprovedAnnotationPrefix + names.Fit(name, "", validation.LabelValueMaxLength)
}

// ListUpgrade returns the gates' beforeUpgrade steps, in the order in which they run. What is
// remembered of them counts for this request alone. It may be nil for a list that isn't run.
func ListUpgrade(gates []*v1alpha1.RolloutGate, request *v1alpha1.UpgradeRequest) []Step {
	var list []Step
	for _, gate := range gates {
		for _, spec := range gate.Spec.BeforeUpgrade {
			step := newStep(policy.Policy{Gates: gates}, gate, BeforeUpgrade, spec)
			if request != nil {
				step.request = fmt.Sprint(request.Version, "@", request.RequestedAt.Unix())
			}
			list = append(list, step)
		}
	}
	return qualified(list)
}
