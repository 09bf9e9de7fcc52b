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
