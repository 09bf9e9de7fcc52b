package steps

import (
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

type daemonSets struct{ *v1alpha1.DaemonSetsStep }

func (d daemonSets) comparesWithBaseline() bool { return len(d.Names) == 0 && d.Selector == nil }

func (d daemonSets) claims() claim {
	return claim{checked: named(v1alpha1.DifferenceDaemonSet, d.Names), excepted: named(v1alpha1.DifferenceDaemonSet, d.Except)}
}

func (d daemonSets) validate(phase Phase, path *field.Path) field.ErrorList {
	return slices.Concat(onlyIn(phase, path, AfterCreate), validateSelector(d.Selector, path.Child("selector")), validateExcept(d.Except, d.Names, "names", path))
}

// lists reports whether the step names or selects a DaemonSet.
func (d daemonSets) lists(set *appsv1.DaemonSet) bool {
	return (among(d.Names, set) || selects(d.Selector, set)) && !among(d.Except, set)
}

// daemonView is a workload cluster's DaemonSets, as they concern one Node.
type daemonView struct {
	*run
	existing map[v1alpha1.NamespacedName]*appsv1.DaemonSet
	onNode   []*corev1.Pod
	// version is the Node's version label, and labelled is the Node with it. In the seconds before
	// Cluster API copies it there, no DaemonSet that selects on it would be waited for.
	version  string
	labelled *corev1.Node
	// old is nil if the step's gate has turned default-daemons off.
	old *baseline.Baseline
}

func (d daemonSets) check(ctx context.Context, r *run) result {
	view, err := d.view(ctx, r)
	if err != nil {
		return errored(err)
	}
	var found []result
	for _, name := range sets.List(d.wanted(view)) {
		var res result
		switch set := view.existing[name]; {
		case set == nil:
			res = failed("DaemonSet %s doesn't exist", name)
		case versionOf(set) == "" || versionOf(set) == view.version:
			if res = view.judge(ctx, set); d.comparesWithBaseline() && len(res.differences) == 0 {
				res = res.about(v1alpha1.DifferenceDaemonSet.Named(string(baseName(set))))
			}
		case view.lacksSuccessor(ctx, set):
			res = r.absent("add-on %s has no DaemonSet for %s", set.Labels[v1alpha1.AddonLabel], r.Machine.Spec.Version)
		case slices.Contains(d.Names, baseName(set)) && !view.has(baseName(set)):
			res = r.absent("DaemonSet %s doesn't exist for %s", baseName(set), r.Machine.Spec.Version)
		default:
			continue
		}
		found = append(found, res)
	}
	return worst(found...)
}

func (d daemonSets) view(ctx context.Context, r *run) (view daemonView, err error) {
	var list appsv1.DaemonSetList
	if err := r.Workload.Cached.List(ctx, &list, client.UnsafeDisableDeepCopy); baseline.IgnoreAbsent(err) != nil {
		return view, err
	}
	view = daemonView{run: r, existing: map[v1alpha1.NamespacedName]*appsv1.DaemonSet{}, version: names.VersionLabel(r.Machine.Spec.Version)}
	view.labelled = withVersion(r.node, view.version)
	for i := range list.Items {
		if set := &list.Items[i]; set.DeletionTimestamp == nil {
			view.existing[nameOf(set)] = set
		}
	}
	if d.comparesWithBaseline() || policy.HasDefault(r.step.Gate, v1alpha1.DefaultDaemons) {
		if view.old, err = r.Baseline(); err != nil {
			return view, err
		}
	}
	view.onNode, err = podstate.On(ctx, r.Workload.Cached, r.node.Name)
	return view, err
}

func (d daemonSets) wanted(view daemonView) sets.Set[v1alpha1.NamespacedName] {
	wanted := sets.New(d.Names...)
	for name, set := range view.existing {
		if view.existing[baseName(set)] == nil {
			wanted.Delete(baseName(set)) // An add-on has taken that name's place.
		}
		// An add-on for the Node's version is wanted whatever the old Nodes ran in its place.
		addon := versionOf(set) != "" && versionOf(set) == view.version
		if d.lists(set) || d.comparesWithBaseline() && (addon || among(view.old.DaemonSets, set)) && !view.leftOut(set) {
			wanted.Insert(name)
		}
	}
	return wanted.Delete(d.Except...)
}

// leftOut reports whether this step ignores a DaemonSet of the baseline: it is excepted, accepted, or checked by a listed step.
func (v daemonView) leftOut(set *appsv1.DaemonSet) bool {
	selectedByAll := v.step.Default && !slices.ContainsFunc(v.step.gates, func(gate *v1alpha1.RolloutGate) bool {
		return !slices.ContainsFunc(gate.Spec.AfterCreate, func(s v1alpha1.Step) bool { return s.DaemonSets != nil && daemonSets{s.DaemonSets}.lists(set) })
	})
	return selectedByAll || slices.ContainsFunc(named(v1alpha1.DifferenceDaemonSet, []v1alpha1.NamespacedName{nameOf(set), baseName(set)}), v.leavesOut)
}

func (v daemonView) judge(ctx context.Context, set *appsv1.DaemonSet) result {
	name := nameOf(set)
	foreign := func(pod *corev1.Pod) bool { return podstate.DaemonSetOf(pod) != name }
	own := slices.DeleteFunc(slices.Clone(v.onNode), foreign)
	if !runsOn(ctx, set, v.labelled, len(own) > 0) {
		return v.keptOff(ctx, set)
	}
	if len(own) == 0 {
		unbound, err := podstate.BoundFor(ctx, v.Workload.Cached, v.node.Name)
		if err != nil {
			return errored(err)
		}
		own = slices.DeleteFunc(unbound, foreign)
	}
	switch {
	case len(own) == 0 && v.labelled != v.node && !runsOn(ctx, set, v.node, false):
		return v.absent("%s has no Pod on the Node, which doesn't have its version label yet", name)
	case len(own) == 0:
		return v.absent("%s has no Pod on the Node", name)
	}
	// While a DaemonSet replaces its Pod there may be two, and the better one counts.
	var each []result
	for _, pod := range own {
		each = append(each, v.judgePod(string(name), pod, time.Duration(set.Spec.MinReadySeconds)*time.Second))
	}
	return slices.MinFunc(each, bySeverity)
}

// temporaryTaints never excuse a missing daemon. The DaemonSet controller itself tolerates the first
// kind. The second kind is on a Node that is starting, which would otherwise pass before any daemon had come.
var temporaryTaints = sets.New(
	corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable,

	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
	clusterv1.NodeUninitializedTaint.Key, "node.cloudprovider.kubernetes.io/uninitialized",
)

// runsOn asks what the DaemonSet controller does.
func runsOn(ctx context.Context, set *appsv1.DaemonSet, node *corev1.Node, hasPod bool) bool {
	return baseline.Selects(set, node) && len(untolerated(ctx, set, node, hasPod)) == 0
}

// untolerated returns the taints that keep a daemon off a Node. A Pod that is there already stays despite NoSchedule.
func untolerated(ctx context.Context, set *appsv1.DaemonSet, node *corev1.Node, hasPod bool) []corev1.Taint {
	return slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t corev1.Taint) bool {
		bars := t.Effect == corev1.TaintEffectNoExecute || t.Effect == corev1.TaintEffectNoSchedule && !hasPod
		return !bars || temporaryTaints.Has(t.Key) || tolerates(ctx, set, t)
	})
}

func tolerates(ctx context.Context, set *appsv1.DaemonSet, t corev1.Taint) bool {
	return scheduling.TolerationsTolerateTaint(log.FromContext(ctx), set.Spec.Template.Spec.Tolerations, &t, true)
}

// keptOff is the result for a daemon that isn't to run on the Node. A daemon of the baseline is still missed, unless it is plainly for other Nodes.
func (v daemonView) keptOff(ctx context.Context, set *appsv1.DaemonSet) result {
	if v.old == nil || v.closed || !among(v.old.DaemonSets, set) || v.leftOut(set) {
		return passes()
	}
	taints := untolerated(ctx, set, v.labelled, false)
	if slices.ContainsFunc(taints, func(t corev1.Taint) bool {
		return v.old.Bars(t, func(old corev1.Taint) bool { return tolerates(ctx, set, old) }) || v.leavesOut(v1alpha1.DifferenceTaint.Named(t.Key))
	}) {
		return passes()
	}
	if baseline.Selects(set, v.labelled) {
		return v.absent("%s is kept off the Node by the taint %s", nameOf(set), taints[0].ToString()).about(v1alpha1.DifferenceTaint.Named(taints[0].Key))
	}
	if why := v.old.Unselected(set, v.labelled); why != "" {
		return v.absent("%s doesn't select the Node, since %s", nameOf(set), why).about(v1alpha1.DifferenceDaemonSet.Named(string(baseName(set))))
	}
	return passes()
}
