package verdict

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// reconciler checks all the Machines of one Cluster.
type reconciler struct {
	client    client.Client
	live      client.Reader
	recorder  events.EventRecorder
	workloads *workload.Workloads
	engine    *steps.Engine
	scope     scope.Scope

	// written has the resourceVersion of our last write to a Machine, by UID.
	written *cache.Expiring
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer r.workloads.Finish(req.NamespacedName)
	fleet, err := inventory.Get(ctx, r.client, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster := fleet.Clusters[0]
	if cluster.DeletionTimestamp != nil || !r.scope.Includes(cluster.Cluster) {
		return ctrl.Result{}, nil
	}

	rollouts := cluster.Assess(r.engine.Clock.Now())
	v := newVisit(ctx, r.workloads, req.NamespacedName)
	shared := steps.Target{
		Cluster:      cluster.Cluster,
		Workload:     workload.Unconnected,
		Leaving:      cluster.LeavingNodes(rollouts),
		RolloutBegan: inventory.EarliestStart(rollouts),
	}
	var errs []error
	for i, rollout := range rollouts {
		if rollout.Owner.Deleting {
			continue
		}
		errs = append(errs, r.reconcileOwner(ctx, newOwnerScope(v, &cluster.Owners[i], rollout, shared)))
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: v.again}, nil
}

// ignoreStale drops the error of a write that lost a race. The winner's change brings the next check.
func ignoreStale(err error) error {
	if inventory.IsStale(err) {
		return nil
	}
	return err
}

// retrySoon is how soon to try again after a request to a workload cluster has failed.
const retrySoon = 5 * time.Second

// visit is one reconcile's way to the workload cluster, and when the next reconcile is due.
type visit struct {
	// connect connects when it is first called. The reconcile of a Cluster at rest never calls it.
	connect func() (connected steps.Workload, connecting bool)
	again   time.Duration
}

func newVisit(ctx context.Context, workloads *workload.Workloads, cluster client.ObjectKey) *visit {
	// Both results are taken at one moment. Otherwise a connection that is made in between would look like a failed try.
	return &visit{connect: sync.OnceValues(func() (steps.Workload, bool) {
		connected := workloads.Connect(ctx, cluster)
		return connected, connected.Live == nil && workloads.Untried(ctx, cluster)
	})}
}

func (v *visit) workload() steps.Workload {
	connected, _ := v.connect()
	return connected
}

// connecting is true until the first try to reach the workload cluster has ended.
func (v *visit) connecting() bool {
	_, connecting := v.connect()
	return connecting
}

func (v *visit) checkAgainIn(d time.Duration) { v.again = steps.Sooner(v.again, d) }
