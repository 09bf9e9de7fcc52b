package verdicts

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/cluster-api/util/labels"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/reach"
)

// retrySoon is how soon work is taken up again that a workload cluster kept from finishing.
const retrySoon = 5 * time.Second

// reconciler checks all the Machines of one Cluster.
type reconciler struct {
	client      client.Client
	events      events.EventRecorder
	workloads   *reach.Workloads
	engine      *steps.Engine
	watchFilter string

	// overwritten holds by Cluster the Machine versions that its last check wrote over: see machineCheck.stale.
	overwritten sync.Map
}

// clusterCheck is one check of one Cluster.
type clusterCheck struct {
	*reconciler
	cluster  *inventory.Cluster
	workload steps.Workload
	// connecting is true until the first try to reach the workload cluster has ended, as after a restart.
	connecting bool
	leaving    sets.Set[string]
	// rolloutBegan is the earliest recorded start of the Cluster's running rollouts, or zero.
	rolloutBegan time.Time
	// wasOverwritten is from the last check, and isOverwritten for the next.
	wasOverwritten, isOverwritten sets.Set[version]
	again                         time.Duration
}

func (r *reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	defer r.workloads.Finish(req.NamespacedName)
	fleet, err := inventory.Get(ctx, r.client, req.NamespacedName)
	if err != nil {
		r.overwritten.Delete(req.NamespacedName)
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	cluster := fleet.Clusters[0]
	if cluster.DeletionTimestamp != nil || r.watchFilter != "" && !labels.HasWatchLabel(cluster, r.watchFilter) {
		return ctrl.Result{}, nil
	}

	rollouts := cluster.Assess(r.engine.Clock.Now())
	c := &clusterCheck{
		reconciler:    r,
		cluster:       cluster,
		workload:      r.workloads.Connect(ctx, req.NamespacedName),
		leaving:       leavingNodes(cluster, rollouts),
		rolloutBegan:  earliestStart(rollouts),
		isOverwritten: sets.New[version](),
	}
	c.connecting = c.workload.Live == nil && r.workloads.Untried(ctx, req.NamespacedName)
	if last, ok := r.overwritten.Swap(req.NamespacedName, c.isOverwritten); ok {
		c.wasOverwritten = last.(sets.Set[version])
	}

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

func earliestStart(rollouts []gate.Rollout) (earliest time.Time) {
	for _, rollout := range rollouts {
		c := meta.FindStatusCondition(rollout.Record.Status.Conditions, v1alpha1.RollingOutCondition)
		if c != nil && c.Status == metav1.ConditionTrue && (earliest.IsZero() || c.LastTransitionTime.Time.Before(earliest)) {
			earliest = c.LastTransitionTime.Time
		}
	}
	return earliest
}

func leavingNodes(cluster *inventory.Cluster, rollouts []gate.Rollout) sets.Set[string] {
	leaving := sets.New[string]()
	for _, rollout := range rollouts {
		for _, m := range rollout.Owner.Machines {
			if rollout.Leaving(m) {
				leaving.Insert(m.Node)
			}
		}
	}
	for _, m := range cluster.Others {
		if m.DeletionTimestamp != nil {
			leaving.Insert(m.Status.NodeRef.Name)
		}
	}
	return leaving.Delete("")
}
