package rollout

import (
	"context"
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/webhook/internal/stamp"
)

// mislabelledSets returns the MachineSets that don't say yet whether a rollout may lower them in an outage.
func mislabelledSets(owner *inventory.Owner, want v1alpha1.InOutage) []*clusterv1.MachineSet {
	if !owner.Traits().SetPerTemplate {
		return nil // No rollout lowers a MachineSet that stands alone.
	}
	return slices.DeleteFunc(slices.Clone(owner.Sets), func(set *clusterv1.MachineSet) bool {
		return set.Labels[v1alpha1.InOutageLabel] == string(want)
	})
}

func (r *reconciler) labelSet(ctx context.Context, set *clusterv1.MachineSet, value v1alpha1.InOutage) error {
	labelled := set.DeepCopy()
	stamp.SetInOutage(labelled, value)
	if err := r.live.Patch(ctx, labelled, client.MergeFrom(set)); err != nil {
		return fmt.Errorf("labelling MachineSet %s: %w", set.Name, err)
	}
	return nil
}
