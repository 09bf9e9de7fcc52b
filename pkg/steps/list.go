// Package steps checks Machines and upgrades against the steps of the gates that select them.
package steps

import (
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

const defaultCSI, defaultResources = "default-csi", "default-resources"

var defaultSteps = []v1alpha1.Step{
	{Name: "default-daemons", DaemonSets: &v1alpha1.DaemonSetsStep{}},
	{Name: defaultCSI, CSI: &v1alpha1.CSIStep{}},
	{Name: defaultResources, Resources: &v1alpha1.ResourcesStep{}},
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
	Gate   *v1alpha1.RolloutGate
	Spec   v1alpha1.Step

	kind kind
	// invalid is why the step can't run: a gate may have been stored while our webhook was down.
	invalid error
	// request tells one upgrade's steps from the next one's.
	request string
}

// List returns a Machine's steps under all the gates that select its owner, in the order in which they run.
func List(allGates policy.Policy) []Step {
	var list []Step
	for _, spec := range defaultSteps {
		if gate := askingFor(spec, allGates.Gates); gate != nil {
			list = append(list, newStep(allGates, gate, AfterCreate, spec))
		}
	}
	for _, phase := range machinePhases {
		for _, gate := range allGates.Gates {
			for _, spec := range phase.of(gate.Spec) {
				list = append(list, newStep(allGates, gate, phase, spec))
			}
		}
	}
	return qualified(list)
}

func newStep(allGates policy.Policy, gate *v1alpha1.RolloutGate, phase Phase, spec v1alpha1.Step) Step {
	step := Step{Name: spec.Name, Phase: phase, Gate: gate, Spec: spec}
	step.Counts = spec.Mode != v1alpha1.ModeAudit && (policy.Enforces(gate) || !allGates.Enforcing())
	step.Kind, step.kind = kindOf(spec)
	step.invalid = validateStep(spec, phase, field.NewPath(string(phase)).Key(spec.Name)).ToAggregate()
	return step
}

// qualified puts the gate's name before each name that is ambiguous.
func qualified(list []Step) []Step {
	uses := map[string]int{}
	for _, step := range list {
		uses[step.Name]++
	}
	for i, step := range list {
		if uses[step.Name] > 1 {
			list[i].Name = step.Gate.Name + "/" + step.Name
		}
	}
	return list
}

// askingFor returns the gate on whose behalf a default step runs: an enforcing one if any asks for it.
func askingFor(step v1alpha1.Step, gates []*v1alpha1.RolloutGate) *v1alpha1.RolloutGate {
	name, _ := kindOf(step)
	var asking *v1alpha1.RolloutGate
	for _, gate := range gates {
		listed := slices.ContainsFunc(gate.Spec.AfterCreate, func(s v1alpha1.Step) bool { return kindsOf(s)[name] != nil })
		if listed || gate.Spec.DefaultSteps == v1alpha1.DefaultStepsDisabled {
			continue
		}
		if asking == nil || policy.Enforces(gate) && !policy.Enforces(asking) {
			asking = gate
		}
	}
	return asking
}

// deferDefaults moves default-csi and default-resources behind the last step that lifts a taint of
// the Node. They can't tell which daemon brings what they want, and the taint may keep that one off.
func deferDefaults(list []Step, node *corev1.Node) []Step {
	end := 0
	for i, s := range list {
		if s.Spec.RemoveTaints != nil && len(taintsAmong(node, s.Spec.RemoveTaints.Keys)) > 0 {
			end = i + 1
		}
	}
	var first, deferred []Step
	for _, s := range list[:end] {
		if s.Spec.Name == defaultCSI || s.Spec.Name == defaultResources {
			deferred = append(deferred, s)
		} else {
			first = append(first, s)
		}
	}
	return slices.Concat(first, deferred, list[end:])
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

// key names the step in a memory. Unlike Name, it doesn't depend on other gates.
func (s Step) key() string {
	return path.Join(string(s.Phase), s.Gate.Name, s.Spec.Name, s.Kind, s.request)
}

func (s Step) waitingLabel() string { return v1alpha1.WaitingLabelPrefix + s.Spec.Name }

func (s Step) approvedAnnotation() string {
	name := strings.ReplaceAll(s.Name, "/", ".")
	return v1alpha1.ApprovedAnnotationPrefix + names.Fit(name, "", validation.LabelValueMaxLength)
}
