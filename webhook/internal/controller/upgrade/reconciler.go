package upgrade

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/controller/upgrade/addonsync"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

const (
	// staleRetry follows a write that lost a race. The winner may have changed only a status, which queues nothing.
	staleRetry = 200 * time.Millisecond
	// retrySoon is how soon work is taken up again that a workload cluster kept from finishing.
	retrySoon = 15 * time.Second
)

// reconciler works on one Cluster at a time.
type reconciler struct {
	cached    client.Reader
	live      client.Client
	recorder  events.EventRecorder
	scope     scope.Scope
	workloads *workload.Workloads
	keep      func(context.Context, addonsync.Target) addonsync.Outcome
	engine    *steps.Engine

	// copies holds by Cluster the last record that had a request, or what its steps have done.
	copies sync.Map
}

// check is one look at one Cluster.
type check struct {
	*reconciler
	cluster *inventory.Cluster
	// workload connects when it is first called, which takes add-ons or steps.
	workload func() steps.Workload
	now      time.Time
	again    time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer r.workloads.Finish(req.NamespacedName)
	fleet, err := inventory.Get(ctx, r.cached, req.NamespacedName)
	if apierrors.IsNotFound(err) {
		r.copies.Delete(req.NamespacedName)
		return ctrl.Result{}, nil
	} else if err != nil {
		return ctrl.Result{}, err
	}
	cluster := fleet.Clusters[0]
	if !r.scope.Includes(cluster.Cluster) || cluster.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}

	c := &check{reconciler: r, cluster: cluster, now: r.engine.Clock.Now()}
	c.workload = sync.OnceValue(func() steps.Workload { return r.workloads.Connect(ctx, req.NamespacedName) })
	v, ok := cluster.Versioned()
	if !ok {
		for version, problem := range c.keepAddons(ctx, nil) {
			ctrl.LoggerFrom(ctx).Info("An add-on isn't applied", "version", version, "problem", problem)
		}
		return ctrl.Result{RequeueAfter: c.again}, nil
	}

	// Cluster API's own webhooks may refuse a label, which mustn't stop the rest.
	labelErr := c.label(ctx, v)
	if err = c.prepare(ctx, v); inventory.IsStale(err) {
		c.again, err = staleRetry, nil
	}
	if err := errors.Join(labelErr, err); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: c.again}, nil
}

func (c *check) prepare(ctx context.Context, v inventory.Versioned) error {
	owner := v.ControlPlane
	if owner.Record == nil {
		c.keepAddons(ctx, nil) // The record brings the next check.
		if inventory.HasOtherControlPlane(v.Cluster.Cluster) && v.Plan(c.now).Mode() != "" {
			// The rollout controller makes only the records of gated owners.
			return owner.StoreSpec(ctx, c.live, v1alpha1.MachineRolloutSpec{})
		}
		return nil
	}
	if c.busy(v) {
		if err := c.readLive(ctx, v); err != nil {
			return err
		}
		if err := c.restore(ctx, v); err != nil {
			return err
		}
		defer c.keepCopy(v)
	}
	if err := c.advance(ctx, v); err != nil {
		return err
	}

	plan := v.Plan(c.now)
	found := upgrade.Findings{AddonProblems: c.keepAddons(ctx, plan.Record.Spec.Upgrade)}
	// An action that isn't written down would be done again, so no verdict may rest on it before.
	if err := c.runSteps(ctx, v, plan, &found); err != nil {
		return err
	}
	if at, ok := plan.EndsAt(); ok {
		c.checkAgainIn(at.Sub(c.now))
	}

	before, status := plan.Record.Status.Upgrade, *owner.Record.Status.DeepCopy()
	status.Upgrade = plan.Review(found)
	if plan.Record.Spec.Upgrade == nil && len(found.AddonProblems) > 0 && c.workload().Live == nil && c.workloads.Untried(ctx, client.ObjectKeyFromObject(v)) {
		// A server that has just started knows nothing new of the add-ons.
		if status.Upgrade = nil; before != nil && len(before.AddonProblems) > 0 {
			status.Upgrade = &v1alpha1.UpgradeStatus{AddonProblems: before.AddonProblems}
		}
	}
	if err := owner.StoreStatus(ctx, c.live, status); err != nil {
		return err
	}
	if request := plan.Record.Spec.Upgrade; request != nil && request.WrittenAt != nil {
		if next, _ := v.Plan(c.now).Advance(); next == nil {
			c.checkAgainIn(staleRetry) // The audit is through, and our own status queues nothing.
		}
	}
	c.announce(ctx, plan, owner.Record)
	return nil
}

// busy reports whether there is more to do than keep the add-ons.
func (c *check) busy(v inventory.Versioned) bool {
	request, _ := v.Plan(c.now).Advance()
	_, copied := c.copies.Load(client.ObjectKeyFromObject(v))
	return request != nil || copied || hasUpgrade(v.ControlPlane.Record)
}

// readLive replaces what a cache may show too old: the actions that are done, the approvals, and the version.
// The record comes first, so that no request is seen with a version from before it.
func (c *check) readLive(ctx context.Context, v inventory.Versioned) error {
	for _, object := range []client.Object{v.ControlPlane.Record, v.Cluster.Cluster, v.ControlPlane.Object()} {
		if err := c.live.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
	}
	return nil
}

// advance ends the request that is over, and makes that of prepare-version.
func (c *check) advance(ctx context.Context, v inventory.Versioned) error {
	plan := v.Plan(c.now)
	request, ending := plan.Advance()
	if request == nil && ending == "" {
		return nil
	}
	spec := *plan.Record.Spec.DeepCopy()
	spec.Upgrade = request
	if err := v.ControlPlane.StoreSpec(ctx, c.live, spec); err != nil {
		return err
	}
	c.announceEnd(ctx, plan, ending, v.ControlPlane.Record)
	return nil
}

// keepAddons returns by version why its add-ons aren't applied.
func (c *check) keepAddons(ctx context.Context, request *v1alpha1.UpgradeRequest) map[string]string {
	target := addonsync.Target{Cluster: c.cluster, Gates: upgrade.Selecting(c.cluster.Selectable(), c.cluster.Gates), Workload: workload.Unconnected}
	if len(addons.List(target.Gates)) > 0 {
		target.Workload = c.workload()
		c.readOtherControlPlane(ctx)
	}
	if request != nil {
		target.Requested = []string{request.Version}
	}
	outcome := c.keep(ctx, target)
	c.checkAgainIn(outcome.Again)
	return outcome.Problems
}

// readOtherControlPlane finds the version from which a topology starts, so that those on its way get their add-ons too.
func (c *check) readOtherControlPlane(ctx context.Context) {
	if !c.cluster.Spec.Topology.IsDefined() || !inventory.HasOtherControlPlane(c.cluster.Cluster) {
		return
	}
	if err := c.cluster.ReadOtherControlPlane(ctx, c.live); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Applying no add-ons for the versions between the control plane's and the topology's")
		c.checkAgainIn(retrySoon)
	}
}

func (c *check) checkAgainIn(d time.Duration) { c.again = steps.Sooner(c.again, d) }
