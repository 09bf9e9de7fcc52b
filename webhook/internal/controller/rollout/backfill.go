package rollout

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/webhook/internal/stamp"
)

// To label an InfraMachine that missed the webhook. No rule can name only the kinds that end in Machine.
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=patch

// settlePlacements looks once at the InfraMachine of each Machine that has no outcome: it labels one that
// missed the webhook, and notes the outcome on the Machine. So no InfraMachine is watched, or read at rest.
func (r *reconciler) settlePlacements(ctx context.Context, cluster *inventory.Cluster) error {
	if annotations.IsPaused(cluster.Cluster, cluster) || cluster.DeletionTimestamp != nil {
		return nil // A move or a restore may be under way.
	}
	if !cluster.HasMachine(unsettled) {
		return nil
	}
	errs := []error{cluster.ReadInfraMachines(ctx, r.live, unsettled)}
	for i, rollout := range cluster.Assess(time.Now()) {
		owner := cluster.Owners[i]
		machines := owner.MachinesByName()
		for _, m := range rollout.Owner.Machines {
			if infra, read := owner.InfraMachines[m.Name]; read && unsettled(machines[m.Name]) {
				errs = append(errs, r.settle(ctx, rollout, machines[m.Name], m, infra))
			}
		}
	}
	return errors.Join(errs...)
}

// unsettled reports whether a Machine lacks its placement outcome. It is false until the Machine has its generation and group, which are then final.
func unsettled(machine *clusterv1.Machine) bool {
	return !model.PlacementOf(machine).Settled() && machine.DeletionTimestamp == nil && model.Labelled(machine)
}

func (r *reconciler) settle(ctx context.Context, rollout gate.Rollout, machine *clusterv1.Machine, m model.Machine, infra model.InfraMachine) error {
	outcome := rollout.JudgePlacement(m, infra)
	if infra.Ours && (infra.Generation == 0 || !infra.Placement.Settled()) {
		labels := map[string]string{}
		if infra.Generation == 0 {
			labels = generation.InfraLabels(rollout.Owner, m)
		}
		labels[v1alpha1.PlacementLabel] = string(outcome.Outcome)
		switch err := inventory.LabelInfraMachine(ctx, r.live, machine, labels); {
		case apierrors.IsForbidden(err), apierrors.IsInvalid(err), apierrors.IsBadRequest(err):
			// The provider's webhook or the server's role would say the same for ever.
			ctrl.LoggerFrom(ctx).Error(err, "Leaving an InfraMachine without its labels", "Machine", klog.KObj(machine))
		case err != nil:
			return err
		}
	}
	settled := machine.DeepCopy()
	stamp.SetPlacement(settled, outcome)
	return client.IgnoreNotFound(r.live.Patch(ctx, settled, client.MergeFrom(machine)))
}
