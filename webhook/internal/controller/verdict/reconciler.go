package verdict

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// retrySoon is how soon work is taken up again that a workload cluster kept from finishing.
const retrySoon = 5 * time.Second

// reconciler checks all the Machines of one Cluster.
type reconciler struct {
	client    client.Client
	live      client.Reader
	recorder  events.EventRecorder
	workloads *workload.Workloads
	engine    *steps.Engine
	scope     scope.Scope

	// written holds by Cluster the writes that no check has seen in the cache yet.
	written sync.Map
}

// clusterCheck is one check of one Cluster.
type clusterCheck struct {
	*reconciler
	cluster *inventory.Cluster
	// workload connects when it is first called. A check of a Cluster at rest never calls it.
	workload func() steps.Workload
	// connecting is true until the first try to reach the workload cluster has ended.
	connecting func() bool
	leaving    sets.Set[string]
	// rolloutBegan is the earliest recorded start of the Cluster's running rollouts, or zero.
	rolloutBegan time.Time
	unseen       writes
	again        time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer r.workloads.Finish(req.NamespacedName)
	fleet, err := inventory.Get(ctx, r.client, req.NamespacedName)
	if err != nil {
		r.written.Delete(req.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster := fleet.Clusters[0]
	if cluster.DeletionTimestamp != nil || !r.scope.Includes(cluster.Cluster) {
		return ctrl.Result{}, nil
	}

	rollouts := cluster.Assess(r.engine.Clock.Now())
	c := &clusterCheck{
		reconciler:   r,
		cluster:      cluster,
		leaving:      cluster.LeavingNodes(rollouts),
		rolloutBegan: inventory.EarliestStart(rollouts),
		unseen:       r.awaited(req.NamespacedName),
	}
	// Both are taken at one moment, or a connection that is made in between would pass for a try that failed.
	connect := sync.OnceValues(func() (steps.Workload, bool) {
		workload := r.workloads.Connect(ctx, req.NamespacedName)
		return workload, workload.Live == nil && r.workloads.Untried(ctx, req.NamespacedName)
	})
	c.workload = func() steps.Workload { workload, _ := connect(); return workload }
	c.connecting = func() bool { _, connecting := connect(); return connecting }

	var errs []error
	for i, rollout := range rollouts {
		errs = append(errs, c.checkOwner(ctx, &cluster.Owners[i], rollout))
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: c.again}, nil
}

func (c *clusterCheck) checkAgainIn(d time.Duration) { c.again = steps.Sooner(c.again, d) }

// ignoreStale drops the error of a write that lost a race. The winner's change brings the next check.
func ignoreStale(err error) error {
	if inventory.IsStale(err) {
		return nil
	}
	return err
}
