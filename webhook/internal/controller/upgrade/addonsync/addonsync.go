// Package addonsync keeps a workload cluster's add-ons in place for each Kubernetes version that needs them.
package addonsync

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/announce"
)

// Both are read by name, so neither is listed or cached.
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusterclasses,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

const (
	// restInterval is how soon an object that someone changed or deleted is put back.
	restInterval = time.Minute
	// retryInterval is how soon what failed is tried again.
	retryInterval = 15 * time.Second
)

// Keeper applies and removes add-ons.
type Keeper struct {
	// management has no cache.
	management client.Reader
	recorder   events.EventRecorder
	clock      clock.PassiveClock
	// memos has a *memo for each Cluster with add-ons.
	memos sync.Map
}

// NewKeeper returns a Keeper that calls wake when a Cluster's add-ons need another look.
func NewKeeper(mgr ctrl.Manager, wake func(cluster client.ObjectKey)) (*Keeper, error) {
	k := &Keeper{management: mgr.GetAPIReader(), recorder: announce.Recorder(mgr), clock: clock.RealClock{}}
	return k, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) { k.noticeEdits(ctx, wake) }, editInterval)
		return nil
	}))
}

// Target is one Cluster whose add-ons are to be kept.
type Target struct {
	Cluster *inventory.Cluster
	// Gates are those that select the Cluster, of either mode. There may be none.
	Gates []*v1alpha1.RolloutGate
	// Requested are the versions that were asked for and aren't written yet.
	Requested []string
	Workload  steps.Workload
}

// Outcome is what came of keeping a Cluster's add-ons.
type Outcome struct {
	// Problems has, for each version whose add-ons aren't all applied, one stable line: "<add-on>: <why>".
	// It leaves out the add-ons of an auditing gate beside an enforcing one.
	Problems map[string]string
	// Again is when to look again, or zero if only a change calls for that.
	Again time.Duration
}

// inputs are what a pass depends on, except the ConfigMaps and the objects that it has made.
type inputs struct {
	cluster  types.UID
	addons   []addons.Listed
	versions addons.Versions
	paused   bool
	// unreachable says why the workload cluster can't be read, if it can't.
	unreachable string
}

// memo is the result of a Cluster's last pass. A Cluster changes often, and most changes need no new pass.
type memo struct {
	inputs inputs
	// configMaps is as in pass. edited is set once one of them has changed.
	configMaps map[string]string
	edited     atomic.Bool
	due        time.Time
	problems   map[string]string
	// failures has the error of each copy that wasn't applied.
	failures map[copyKey]error
}

type copyKey struct{ addon, version string }

// Keep applies the add-ons of the versions that run, are specified or are requested. It removes those of other versions.
// With nothing changed it writes nothing. Calls for one Cluster mustn't overlap.
func (k *Keeper) Keep(ctx context.Context, target Target) Outcome {
	cluster, key := target.Cluster.Cluster, client.ObjectKeyFromObject(target.Cluster)
	in := inputs{cluster: cluster.UID, addons: addons.List(target.Gates), paused: annotations.IsPaused(cluster, cluster)}
	if len(in.addons) == 0 || cluster.DeletionTimestamp != nil {
		k.memos.Delete(key)
		return Outcome{}
	}
	var nodes corev1.NodeList
	unreachable := steps.Stable(target.Workload.Cached.List(ctx, &nodes, client.UnsafeDisableDeepCopy))
	if unreachable != nil {
		in.unreachable = unreachable.Error()
	}
	in.versions = addons.VersionsOf(target.Cluster, nodes.Items, target.Requested)

	stored, _ := k.memos.LoadOrStore(key, &memo{due: k.clock.Now()})
	last := stored.(*memo)
	if !reflect.DeepEqual(in, last.inputs) || last.edited.Load() || !k.clock.Now().Before(last.due) {
		p := &pass{
			inputs: in, cluster: cluster, management: k.management, configMaps: map[string]string{},
			workload: &workload{client: target.Workload.Live, down: unreachable},
		}
		p.run(ctx)
		last = k.conclude(ctx, p, last)
		k.memos.Store(key, last)
	}
	return Outcome{Problems: last.problems, Again: max(last.due.Sub(k.clock.Now()), time.Second)}
}
