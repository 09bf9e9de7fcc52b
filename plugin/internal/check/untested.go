package check

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// machineSteps are the steps of all the owners.
func (p *Plan) machineSteps() []steps.Step {
	var all []steps.Step
	for _, r := range p.rollouts {
		all = append(all, steps.List(r.AllGates)...)
	}
	return all
}

func (p *Plan) upgradeSteps() []steps.Step {
	gates := policy.Where(p.cluster.Gates, func(*v1alpha1.RolloutGate) bool { return true })
	return steps.ListUpgrade(gates, nil)
}

// absentNamespaces are those that steps need and the workload cluster is known to lack.
// A user who may not read namespaces finds none, and the steps are then only not tested.
func (p *Plan) absentNamespaces(ctx context.Context, workload client.Reader) sets.Set[string] {
	asked, absent := sets.New(""), sets.New[string]()
	for _, step := range slices.Concat(p.machineSteps(), p.upgradeSteps()) {
		name := step.NeededNamespace()
		if !asked.Has(name) && apierrors.IsNotFound(workload.Get(ctx, client.ObjectKey{Name: name}, &corev1.Namespace{})) {
			absent.Insert(name)
		}
		asked.Insert(name)
	}
	return absent
}

func noNamespace(step steps.Step) string {
	return "the workload cluster has no namespace " + step.NeededNamespace() + " for its Job"
}

// notTested names the parts of the gates that can hold a rollout although every step that was run passes.
func (p *Plan) notTested(absent sets.Set[string]) []string {
	sentences := []string{}
	say := func(what string, names []string) {
		if len(names) > 0 {
			sentences = append(sentences, fmt.Sprintf("%s: %s.", what, strings.Join(names, ", ")))
		}
	}

	var actions, upgrades, addons, placing []string
	for _, step := range p.machineSteps() {
		if text := fmt.Sprintf("%s (%s)", step.Name, step.Kind); step.Acts() && !slices.Contains(actions, text) {
			actions = append(actions, text)
		}
	}
	for _, step := range p.upgradeSteps() {
		about := step.Kind
		if absent.Has(step.NeededNamespace()) {
			about = noNamespace(step) // An add-on may still make it.
		}
		upgrades = append(upgrades, fmt.Sprintf("%s (%s)", step.Name, about))
	}
	for _, g := range p.cluster.Gates {
		for _, addon := range g.Spec.Addons {
			addons = append(addons, addon.Name)
		}
		if g.Spec.Placement != (v1alpha1.Placement{}) {
			placing = append(placing, g.Name)
		}
	}
	say("Steps that act", actions)
	say("beforeUpgrade steps", upgrades)
	say("Add-ons", addons)
	say("The placement of gate", placing)
	return sentences
}
