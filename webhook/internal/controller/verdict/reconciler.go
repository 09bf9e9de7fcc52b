package verdict

import (
	"context"
	"errors"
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

const (
	// restPerMachine spaces out the checks of a large Cluster. When a rollout begins, each of 500 Machines has an event,
	// and a check of all 500 for each event would cost 100 times what 50 Machines do. They rest for a second instead.
	restPerMachine = 2 * time.Millisecond
	// maxRest keeps the verdicts of the largest Clusters fresh.
	maxRest = 2 * time.Second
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
	// resting has the time before which a Cluster isn't checked again, by its key.
	resting *cache.Expiring
	// restPerMachine is how long a Cluster rests after a check, for each of its Machines.
	restPerMachine time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	now := r.engine.Clock.Now()
	if until, ok := r.resting.Get(req.NamespacedName); ok && now.Before(until.(time.Time)) {
		return ctrl.Result{RequeueAfter: until.(time.Time).Sub(now)}, nil
	}
	defer r.workloads.Finish(req.NamespacedName)
	fleet, err := inventory.Get(ctx, r.client, req.NamespacedName)
	if err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster := fleet.Clusters[0]
	if cluster.DeletionTimestamp != nil || !r.scope.Includes(cluster.Cluster) {
		return ctrl.Result{}, nil
	}

	rollouts := cluster.Assess(now)
	v := newVisit(ctx, r.workloads, req.NamespacedName)
	shared := steps.Target{
		Cluster:      cluster.Cluster,
		Workload:     workload.Unconnected,
		Leaving:      cluster.LeavingNodes(rollouts),
		RolloutBegan: inventory.EarliestStart(rollouts),
	}
	var errs []error
	var rest time.Duration
	for i, rollout := range rollouts {
		if rollout.Owner.Deleting {
			continue
		}
		errs = append(errs, r.reconcileOwner(ctx, newOwnerScope(v, &cluster.Owners[i], rollout, shared)))
		rest += r.restPerMachine * time.Duration(len(rollout.Owner.Machines))
	}
	if err := errors.Join(errs...); err != nil {
		return ctrl.Result{}, err
	}
	rest = min(rest, maxRest)
	r.resting.Set(req.NamespacedName, r.engine.Clock.Now().Add(rest), rest)
	return ctrl.Result{RequeueAfter: v.again}, nil
}

// ignoreStale drops the error of a write that lost a race. The winner's change brings the next check.
func ignoreStale(err error) error {
	if inventory.IsStale(err) {
		return nil
	}
	return err
}
