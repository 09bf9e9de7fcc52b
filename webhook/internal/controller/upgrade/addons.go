package upgrade

import (
	"context"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/controller/upgrade/addonsync"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// keepAddons applies and removes the Cluster's add-ons. It returns, by version, why some aren't applied.
func (r *reconciler) keepAddons(ctx context.Context, c *check, request *v1alpha1.UpgradeRequest) map[string]string {
	target := addonsync.Target{Cluster: c.cluster, Gates: upgrade.Selecting(c.cluster.Selectable(), c.cluster.Gates), Workload: workload.Unconnected}
	if len(addons.List(target.Gates)) > 0 {
		target.Workload = c.workload()
		r.readOtherControlPlane(ctx, c)
	}
	if request != nil {
		target.Requested = []string{request.Version}
	}
	outcome := r.keep(ctx, target)
	c.checkAgainIn(outcome.Again)
	return outcome.Problems
}

// readOtherControlPlane reads the version of another provider's control plane, which no cache has.
// A topology that goes from v1.32 to v1.34 needs it to find that v1.33 needs add-ons too.
func (r *reconciler) readOtherControlPlane(ctx context.Context, c *check) {
	if !c.cluster.Spec.Topology.IsDefined() || !inventory.HasOtherControlPlane(c.cluster.Cluster) {
		return
	}
	if err := c.cluster.ReadOtherControlPlane(ctx, r.live); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Can't read the control plane's version, so the add-ons of the upgrade's intermediate versions aren't applied yet")
		c.checkAgainIn(retrySoon)
	}
}
