package upgrade

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/controller/upgrade/addonsync"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

const (
	// staleRetry follows a write that lost a race. The winner may have changed only a status, which doesn't queue the Cluster.
	staleRetry = 200 * time.Millisecond
	// retrySoon is when to try again after a read or a clean-up has failed.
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

	// copies has, by Cluster, its last record that had a request or the progress of a request's steps. See restore.
	copies sync.Map
}

// check is what one reconcile knows of its Cluster.
type check struct {
	key     client.ObjectKey
	cluster *inventory.Cluster
	// workload connects when it is first called. Only add-ons and steps call it.
	workload func() steps.Workload
	now      time.Time
	again    time.Duration
}

func (c *check) checkAgainIn(d time.Duration) { c.again = steps.Sooner(c.again, d) }

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer r.workloads.Finish(req.NamespacedName)
	fleet, err := inventory.Get(ctx, r.cached, req.NamespacedName)
	if apierrors.IsNotFound(err) {
		r.copies.Delete(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	cluster := fleet.Clusters[0]
	if !r.scope.Includes(cluster.Cluster) || cluster.DeletionTimestamp != nil {
		return ctrl.Result{}, nil
	}

	c := &check{key: req.NamespacedName, cluster: cluster, now: r.engine.Clock.Now()}
	c.workload = sync.OnceValue(func() steps.Workload { return r.workloads.Connect(ctx, c.key) })
	v, versioned := cluster.Versioned()
	if !versioned {
		// Such a Cluster has no record, so its problems go to the log.
		for version, problem := range r.keepAddons(ctx, c, nil) {
			ctrl.LoggerFrom(ctx).Info("An add-on isn't applied", "version", version, "problem", problem)
		}
		return ctrl.Result{RequeueAfter: c.again}, nil
	}

	// Cluster API's own webhooks may refuse a label. The request and the add-ons go on all the same.
	labelErr := r.label(ctx, v, c.now)
	err = r.prepare(ctx, c, v)
	if inventory.IsStale(err) {
		c.again, err = staleRetry, nil
	}
	if err := errors.Join(labelErr, err); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: c.again}, nil
}

// prepare updates the request, applies its add-ons, runs its steps, and stores what came of them.
func (r *reconciler) prepare(ctx context.Context, c *check, v inventory.Versioned) error {
	if v.ControlPlane.Record == nil {
		r.keepAddons(ctx, c, nil) // The new record queues the Cluster again, and then gets the problems.
		return r.createRecord(ctx, v, c.now)
	}
	if r.hasRequestWork(c, v) {
		if err := r.readLive(ctx, v); err != nil {
			return err
		}
		if err := r.restore(ctx, v); err != nil {
			return err
		}
		defer r.keepCopy(v)
	}
	if err := r.updateRequest(ctx, v, c.now); err != nil {
		return err
	}

	plan := v.Plan(c.now)
	found := upgrade.Findings{AddonProblems: r.keepAddons(ctx, c, plan.Record.Spec.Upgrade)}
	target := r.runSteps(ctx, c, v, plan, &found)
	// Progress is stored before the verdict. Otherwise a restart could repeat an action that has let a version through.
	if err := r.storeProgress(ctx, v, target); err != nil {
		return err
	}
	status := *v.ControlPlane.Record.Status.DeepCopy()
	status.Upgrade = r.statusOf(ctx, c, plan, found)
	if err := v.ControlPlane.StoreStatus(ctx, r.live, status); err != nil {
		return err
	}
	r.announce(ctx, plan, v.ControlPlane.Record)

	if at, ends := plan.EndsAt(); ends {
		c.checkAgainIn(at.Sub(c.now))
	}
	if _, ending := v.Plan(c.now).Advance(); ending != "" {
		c.checkAgainIn(staleRetry) // The new status ends the request, but a change of status doesn't queue the Cluster.
	}
	return nil
}

// createRecord makes the record of a Cluster whose control plane is of another provider. The rollout controller makes all other records.
func (r *reconciler) createRecord(ctx context.Context, v inventory.Versioned, now time.Time) error {
	plan := v.Plan(now)
	if !inventory.HasOtherControlPlane(v.Cluster.Cluster) || plan.Mode() == "" {
		return nil
	}
	if plan.ControlPlane.CAPIPaused {
		return nil // In a move, the record may arrive after its Cluster.
	}
	return v.ControlPlane.StoreSpec(ctx, r.live, v1alpha1.MachineRolloutSpec{})
}

// hasRequestWork reports whether a request exists, is about to be made, or has left something to clean up.
func (r *reconciler) hasRequestWork(c *check, v inventory.Versioned) bool {
	request, _ := v.Plan(c.now).Advance()
	_, copied := r.copies.Load(c.key)
	return request != nil || copied || hasUpgrade(v.ControlPlane.Record)
}

// readLive reads again what must not be stale: the actions that are done, the approvals, and the version.
// The record comes first, so that the version is at least as new as the request.
//
// Cluster API's DeferNextReconcileUntilCacheUpToDate isn't enough here. It waits only for this controller's own writes,
// and these objects are also written by the webhook, by people and by the last leader.
func (r *reconciler) readLive(ctx context.Context, v inventory.Versioned) error {
	for _, object := range append([]client.Object{v.ControlPlane.Record}, versionedObjects(v)...) {
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
	}
	return nil
}

// versionedObjects are the Cluster and its control plane, or the Cluster alone where it stands for the control plane.
func versionedObjects(v inventory.Versioned) []client.Object {
	return slices.Compact([]client.Object{v.Cluster.Cluster, v.ControlPlane.Object()})
}

// updateRequest ends a request that is over, and makes one for the annotation prepare-version.
func (r *reconciler) updateRequest(ctx context.Context, v inventory.Versioned, now time.Time) error {
	plan := v.Plan(now)
	request, ending := plan.Advance()
	if request == nil && ending == "" {
		return nil
	}
	spec := *plan.Record.Spec.DeepCopy()
	spec.Upgrade = request
	if err := v.ControlPlane.StoreSpec(ctx, r.live, spec); err != nil {
		return err
	}
	r.announceEnd(ctx, plan, ending, v.ControlPlane.Record)
	return nil
}

// statusOf works out the record's status.upgrade.
func (r *reconciler) statusOf(ctx context.Context, c *check, plan upgrade.Plan, found upgrade.Findings) *v1alpha1.UpgradeStatus {
	if plan.Record.Spec.Upgrade != nil || len(found.AddonProblems) == 0 || !r.connecting(ctx, c) {
		return plan.Review(found)
	}
	// A server that has just started hasn't seen the add-ons yet, so it keeps the problems that are stored.
	stored := plan.Record.Status.Upgrade
	if stored == nil || len(stored.AddonProblems) == 0 {
		return nil
	}
	return &v1alpha1.UpgradeStatus{AddonProblems: stored.AddonProblems}
}

// connecting reports whether the first try to reach the workload cluster is still under way.
func (r *reconciler) connecting(ctx context.Context, c *check) bool {
	return c.workload().Live == nil && r.workloads.Untried(ctx, c.key)
}
