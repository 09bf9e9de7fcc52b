package admission

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// place decides on a new object's generation and group within a transaction, and records them. It may have a warning.
func (s *stamper) place(ctx context.Context, a assessed, machine *clusterv1.Machine, dryRun bool) (v1alpha1.Generation, string, error) {
	cluster, owner, rollout := a.cluster, a.owner, a.rollout
	decide := gate.Rollout.Place
	if model.PlacementOf(machine).Outcome == v1alpha1.PlacementAdopted {
		decide = gate.Rollout.Adopt
	}
	p := decide(rollout, setOf(machine))
	if p.First && rollout.Placement().Pooled() {
		if err := cluster.ReadChosenGroups(ctx, s.owners.client); err != nil {
			return p.Generation, "", err
		}
		p = decide(cluster.AssessOwner(owner, time.Now()), setOf(machine))
	}
	var warning string
	if p.Shared {
		warning = fmt.Sprintf("no placement group of gate %s is free, so generation %d of %s shares %s, the emptiest; list one more group",
			rollout.Placement().Gate.Name, p.Generation.Number, rollout.Owner.Name, p.Generation.PlacementGroup)
	}
	if dryRun {
		return p.Generation, warning, nil
	}

	if err := owner.StoreSpec(ctx, s.owners.client, p.Record); err != nil {
		return p.Generation, "", err
	}
	if p.Claimed {
		return p.Generation, "", errReadAgain
	}
	if p.Shared {
		s.recorder.Eventf(owner.Record, nil, corev1.EventTypeWarning, "PlacementGroupShared", "Place", "%s", warning)
	}
	return p.Generation, warning, nil
}

// setOf returns the name of a worker's MachineSet, and nothing for a control-plane Machine.
func setOf(machine *clusterv1.Machine) string {
	if kind, name := inventory.ControllerOf(machine); kind == v1alpha1.KindMachineSet {
		return name
	}
	return ""
}
