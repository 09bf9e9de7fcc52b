package report

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// stepOf returns the step that a verdict names, or nil.
func stepOf(v model.Verdict, list []steps.Step, memory *steps.Memory) *Step {
	name, why, _ := wording.Step(v.Message)
	i := slices.IndexFunc(list, func(s steps.Step) bool { return s.Name == name })
	if i < 0 {
		return nil
	}
	step := &Step{Name: name, Kind: list[i].Kind, Acts: list[i].Acts(), failed: v.Result == model.Failed}
	for _, progress := range memory.Steps {
		// A long verdict is cut short.
		step.forGood = step.forGood || progress.Failure != "" && strings.HasPrefix(progress.Failure, strings.TrimSuffix(why, wording.Ellipsis))
	}
	return step
}

// awaitsApproval reports whether the step holds something up until a person approves.
func (s *Step) awaitsApproval() bool { return s != nil && s.failed && s.Kind == "approval" }

// waits reports whether the step doesn't hold yet, though nothing is wrong.
func (s *Step) waits() bool {
	return s != nil && s.failed && !s.forGood && slices.Contains([]string{"approval", "soak", "job"}, s.Kind)
}

// needsRetry reports whether the step is an action that has failed.
func (s *Step) needsRetry() bool { return s != nil && s.failed && s.Acts && !s.waits() }

// LikeOldNodes is what the steps ask of new Nodes because the old ones have it.
func LikeOldNodes(old *v1alpha1.OldNodes, list []steps.Step) *OldNodes {
	if old == nil || !slices.ContainsFunc(list, steps.Step.LikeOldNodes) {
		return nil
	}
	daemonSets, drivers, resources := sets.New[v1alpha1.NamespacedName](), sets.New[string](), sets.New[string]()
	for _, step := range list {
		switch spec := step.Spec; {
		case !step.LikeOldNodes():
		case spec.DaemonSets != nil:
			daemonSets = daemonSets.Union(sets.New(old.DaemonSets...).Delete(spec.DaemonSets.Except...))
		case spec.CSI != nil:
			drivers = drivers.Union(sets.New(old.CSIDrivers...).Delete(spec.CSI.Except...))
		case spec.Resources != nil:
			resources = resources.Union(sets.New(old.Resources...).Delete(spec.Resources.Except...))
		}
	}
	asked := &OldNodes{DaemonSets: []string{}, CSIDrivers: sets.List(drivers), Resources: sets.List(resources)}
	for _, name := range sets.List(daemonSets) {
		asked.DaemonSets = append(asked.DaemonSets, string(name))
	}
	return asked
}
