package admission

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// placed is the generation and group of a new object.
type placed struct {
	generation v1alpha1.Generation
	// warning says that the group is shared with another generation, if it is.
	warning string
	// owner is the owner whose record has the generation. It is nil in a dry run.
	owner *inventory.Owner
}

// place chooses a new object's generation and group, and notes them in the snapshot's record.
func (s *stamper) place(ctx context.Context, snap *snapshot, rollout gate.Rollout, machine *clusterv1.Machine, dryRun bool) (placed, error) {
	decide := gate.Rollout.Place
	if model.PlacementOf(machine).Outcome == v1alpha1.PlacementAdopted {
		decide = gate.Rollout.Adopt
	}
	p := decide(rollout, setOf(machine))
	if p.First && rollout.Placement().Pooled() {
		if snap.changed() {
			return placed{}, errReadAgain // An earlier request of this round may have claimed a group, which only a new read can confirm.
		}
		if err := snap.cluster.ReadChosenGroups(ctx, s.queue.client); err != nil {
			return placed{}, err
		}
		p = decide(snap.assess(), setOf(machine))
	}
	result := placed{generation: p.Generation}
	if p.Shared {
		result.warning = fmt.Sprintf("no placement group of gate %s is free, so generation %d of %s shares %s, the emptiest; list one more group",
			rollout.Placement().Gate.Name, p.Generation.Number, rollout.Owner.Name, p.Generation.PlacementGroup)
	}
	if dryRun {
		return result, nil
	}

	snap.setSpec(p.Record)
	if p.Claimed {
		return placed{}, errReadAgain
	}
	result.owner = snap.owner
	return result, nil
}

// announce records an Event if a generation has just been given a group that isn't free.
func (s *stamper) announce(p placed) {
	if p.warning != "" && p.owner != nil {
		s.recorder.Eventf(p.owner.Record, nil, corev1.EventTypeWarning, "PlacementGroupShared", "Place", "%s", p.warning)
	}
}

// setOf returns the name of a worker's MachineSet, and nothing for a control-plane Machine.
func setOf(machine *clusterv1.Machine) string {
	if kind, name := inventory.ControllerOf(machine); kind == v1alpha1.KindMachineSet {
		return name
	}
	return ""
}
