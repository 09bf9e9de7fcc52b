package rollout

import (
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
)

// For the versions of another provider's control plane.
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=*,verbs=get
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get

// controlPlaneInterval stands in for a watch on each provider's kind of control plane.
const controlPlaneInterval = 30 * time.Second

// templatePatience keeps a provider whose conversion webhook hangs from delaying a rollout for the sake of a name.
const templatePatience = 2 * time.Second

// readPreviousTemplate is only for the history, so no decision waits for it to succeed.
func (r *reconciler) readPreviousTemplate(ctx context.Context, owner *inventory.Owner) {
	ctx, cancel := context.WithTimeout(ctx, templatePatience)
	defer cancel()
	if err := owner.ReadPreviousTemplate(ctx, r.live, time.Now()); err != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("The history won't name the control plane's old template", "reason", err.Error())
	}
}

// followControlPlane reads another provider's control plane for as long as its workers roll under a gate.
func (r *reconciler) followControlPlane(ctx context.Context, cluster *inventory.Cluster, next *deadline) {
	now := time.Now()
	if !cluster.RollsUnderOtherControlPlane(now) || len(upgrade.Selecting(cluster.Selectable(), cluster.Gates)) == 0 {
		return
	}
	next.noLaterThan(now.Add(controlPlaneInterval))
	if err := cluster.ReadOtherControlPlane(ctx, r.live); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Couldn't read the control plane. It may be upgrading, so no old worker is rebuilt")
	}
}
