package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// firstLanding is how long the Pods of a rollout's first drain must stay Ready, unless stableFor is shorter.
// A Pod with no readiness probe is Ready until its first crash.
const firstLanding = 10 * time.Second

// census counts the Pods of the old Nodes' applications. No object ties an evicted Pod to the one
// that takes its place, so an application has landed when as many of its Pods work as did before.
type census struct {
	*run
	old *baseline.Baseline
	// machines are the owner's, by Node.
	machines map[string]model.Machine
	// since is when the drains began. It is zero if that isn't known, and then any Pod may be their doing.
	since time.Time
	// first is true until a drain has landed. Only then do doomed Pods, which a drain is about to evict, count as gone.
	first  bool
	doomed sets.Set[v1alpha1.NamespacedName]
	// needed are the Nodes that have a Pod of a workload that is waited for.
	needed sets.Set[string]
	// moved is true once a Pod was seen that came up since the drains began, and not on an old Node.
	moved bool
}

// take returns the result, and how many Pods of each revision must work from now on.
func (c *census) take(ctx context.Context, o *Owner, leaving []model.Machine) (result, map[string]int32) {
	for _, m := range leaving {
		if !c.first || m.Node == "" {
			continue
		}
		evicted, err := o.toBeEvicted(ctx, c.run, m)
		if err != nil {
			return errored(err), nil
		}
		for _, pod := range evicted {
			c.doomed.Insert(nameOf(pod))
		}
	}
	all, err := podstate.List(ctx, c.Workload.Cached)
	if err != nil {
		return errored(err), nil
	}
	byController := map[podstate.Revision][]*corev1.Pod{}
	for _, pod := range all {
		if revision, ok := podstate.RevisionOf(pod); ok {
			revision.Hash = ""
			byController[revision] = append(byController[revision], pod)
		}
	}

	var found []result
	counts := map[string]int32{}
	for _, text := range c.revisions() {
		revision, ok := podstate.ParseRevision(text)
		if !ok {
			continue
		}
		controller := revision
		controller.Hash = ""
		res, wanted := c.count(ctx, revision, byController[controller])
		if wanted > 0 && len(counts) < v1alpha1.MaxWorkloads {
			counts[text] = int32(wanted)
		}
		if res.passes() || c.leavesOut(workloadOf(revision)) {
			continue
		}
		if retiring, err := c.retires(ctx, byController[controller]); err != nil {
			return errored(err), nil
		} else if !retiring {
			found = append(found, res.about(workloadOf(revision)))
			for _, pod := range byController[controller] {
				c.needed.Insert(pod.Spec.NodeName)
			}
		}
	}
	return worst(found...), counts
}

// retires reports whether Pods are of an add-on's copy for another version, which runs out of Nodes by design.
func (c *census) retires(ctx context.Context, pods []*corev1.Pod) (bool, error) {
	if len(pods) == 0 {
		return false, nil
	}
	app, err := harm{workloads{&v1alpha1.WorkloadsStep{}}, c.run}.replicatedOf(ctx, pods[0])
	if app == nil {
		return false, baseline.IgnoreAbsent(err)
	}
	version := app.GetLabels()[v1alpha1.AddonVersionLabel]
	return version != "" && version != names.VersionLabel(c.Owner.Change.Version), nil
}

// revisions are those on record, and then those that work on the old Nodes now.
func (c *census) revisions() []string {
	recorded, working := sets.KeySet(c.old.Workloads), sets.New[string]()
	for revision := range c.old.Working {
		working.Insert(revision.String())
	}
	return append(sets.List(recorded), sets.List(working.Difference(recorded))...)
}

// count judges one revision by its controller's Pods, and returns how many of them must work.
func (c *census) count(ctx context.Context, revision podstate.Revision, pods []*corev1.Pod) (result, int) {
	room, err := c.replicas(ctx, revision, pods)
	if err != nil {
		return errored(err), 0
	}
	settling := min(c.step.stableFor(), firstLanding)
	var working, staying int
	var awaited []result
	for _, pod := range pods {
		m, ours := c.machines[pod.Spec.NodeName]
		its, _ := podstate.RevisionOf(pod)
		works, recent := podstate.Works(pod, c.now, c.step.stableFor()), !pod.CreationTimestamp.Time.Before(c.since)
		subject := fmt.Sprintf("%s was evicted, and its Pod %s", revision.Workload(), pod.Name)
		switch settled := podstate.Since(pod).Add(settling); {
		case !podstate.Active(pod):
		case its != revision, !works && !recent && m.Role != v1alpha1.RoleReplacement:
			room-- // A new revision, or a Pod that broke by itself, is no fault of the rollout's.
		case !works:
			awaited = append(awaited, c.judgeMoved(subject, pod))
		case c.doomed.Has(nameOf(pod)):
			working++
			awaited = append(awaited, waiting("the first drain has yet to move %s off %s", revision.Workload(), m.Name))
		case c.first && recent && !c.since.IsZero() && settled.After(c.now) && c.plausible(podstate.Since(pod)):
			awaited = append(awaited, soaking(settled, c.now, "%s must stay Ready for %s", subject, duration.HumanDuration(settling)))
		default:
			// A Pod that had no place before the rollout may have found one on a surge Node, which the pool won't keep.
			if staying++; m.Role != v1alpha1.RoleReplacement || !pod.CreationTimestamp.Time.Before(c.RolloutBegan) {
				working++
			}
			c.moved = c.moved || recent && !c.since.IsZero() && (!ours || !m.Outdated)
		}
	}

	wanted := min(max(int(c.old.Workloads[revision.String()]), working), room)
	switch {
	case staying >= wanted:
		return passes(), wanted
	case len(awaited) == 0:
		return c.waitFrom(c.since, fmt.Sprintf("%s was evicted, and has %d of its %d Pods", revision.Workload(), staying, wanted)), wanted
	default:
		return worst(awaited...), wanted
	}
}

// replicas is how many Pods a controller wants. For an operator's own kind, that is the Pods that it has, with those that a drain is ending.
func (c *census) replicas(ctx context.Context, revision podstate.Revision, pods []*corev1.Pod) (int, error) {
	key := client.ObjectKey{Namespace: revision.Namespace, Name: revision.Controller}
	var err error
	var controller client.Object
	var replicas *int32
	switch revision.Kind {
	case "ReplicaSet":
		set := &appsv1.ReplicaSet{}
		err = c.Workload.Cached.Get(ctx, key, set, client.UnsafeDisableDeepCopy)
		controller, replicas = set, set.Spec.Replicas
	case "StatefulSet":
		set := &appsv1.StatefulSet{}
		err = c.Workload.Cached.Get(ctx, key, set, client.UnsafeDisableDeepCopy)
		controller, replicas = set, set.Spec.Replicas
	}
	switch {
	case baseline.IgnoreAbsent(err) != nil:
		return 0, err
	case controller == nil, controller.GetName() == "": // Other groups have kinds of those names too.
		return len(slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !podstate.Active(pod) && !c.Leaving.Has(pod.Spec.NodeName) })), nil
	case controller.GetDeletionTimestamp() != nil:
		return 0, nil
	default:
		return int(ptr.Deref(replicas, 1)), nil
	}
}
