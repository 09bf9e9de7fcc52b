package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// passingTaints keep no daemon from being waited for. The DaemonSet controller tolerates the first
// kind itself. The second kind is on a Node that is starting: were they heeded, it would pass before
// any daemon had come.
var passingTaints = sets.New(
	corev1.TaintNodeDiskPressure, corev1.TaintNodeMemoryPressure, corev1.TaintNodePIDPressure, corev1.TaintNodeUnschedulable,

	corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable, corev1.TaintNodeNetworkUnavailable,
	clusterv1.NodeUninitializedTaint.Key, "node.cloudprovider.kubernetes.io/uninitialized",
)

type daemonSets struct{ *v1alpha1.DaemonSetsStep }

func (d daemonSets) likeOldNodes() bool { return len(d.Names) == 0 && d.Selector == nil }

func (d daemonSets) validate(phase Phase, path *field.Path) field.ErrorList {
	errs := append(onlyIn(phase, path, AfterCreate), validateSelector(d.Selector, path.Child("selector"))...)
	for i, name := range d.Except {
		if slices.Contains(d.Names, name) {
			errs = append(errs, field.Invalid(path.Child("except").Index(i), name, "is also in names"))
		}
	}
	return errs
}

// daemonView is a workload cluster's DaemonSets, as they concern one Node.
type daemonView struct {
	existing map[v1alpha1.NamespacedName]*appsv1.DaemonSet
	// version is the Node's version label, and node has it already. In the seconds before
	// Cluster API copies it there, no DaemonSet that selects on it would be waited for.
	version string
	node    *corev1.Node
}

func (d daemonSets) check(ctx context.Context, r *run) result {
	var list appsv1.DaemonSetList
	if err := r.Workload.Cached.List(ctx, &list); ignoreAbsent(err) != nil {
		return errored(err)
	}
	view := daemonView{existing: map[v1alpha1.NamespacedName]*appsv1.DaemonSet{}, version: names.VersionLabel(r.Machine.Spec.Version)}
	view.node = withVersion(r.node, view.version)
	for i, set := range list.Items {
		if set.DeletionTimestamp == nil {
			view.existing[nameOf(&list.Items[i])] = &list.Items[i]
		}
	}
	wanted, err := d.wanted(r, view)
	if err != nil {
		return errored(err)
	}
	onNode, err := podsOn(ctx, r.Workload.Cached, r.node.Name)
	if err != nil {
		return errored(err)
	}

	var problems []string
	var since time.Time
	for _, name := range sets.List(wanted) {
		own := slices.DeleteFunc(slices.Clone(onNode), func(pod corev1.Pod) bool { return daemonSetOf(&pod) != name })
		ready := slices.IndexFunc(own, podReady)
		switch set := view.existing[name]; {
		case set == nil:
			problems = append(problems, fmt.Sprintf("DaemonSet %s doesn't exist", name))
		case versionOf(set) != "" && versionOf(set) != view.version:
			if view.lacksSuccessor(ctx, set) {
				problems = append(problems, fmt.Sprintf("add-on %s has no DaemonSet for %s", set.Labels[v1alpha1.AddonLabel], r.Machine.Spec.Version))
			} else if slices.Contains(d.Names, baseName(set)) && !view.has(baseName(set)) {
				problems = append(problems, fmt.Sprintf("DaemonSet %s doesn't exist for %s", baseName(set), r.Machine.Spec.Version))
			}
		case !runsOn(ctx, set, view.node, len(own) > 0):
		case ready >= 0:
			since = latest(since, readySince(own[ready]))
		case len(own) == 0 && view.node != r.node && !runsOn(ctx, set, r.node, false):
			problems = append(problems, fmt.Sprintf("%s has no Pod on the Node, which has yet to get its version label", name))
		case len(own) == 0:
			problems = append(problems, fmt.Sprintf("%s has no Pod on the Node", name))
		default:
			problems = append(problems, fmt.Sprintf("%s is not Ready (%s)", name, whyNotReady(own)))
		}
	}
	res := failedIfAny(slices.Compact(problems))
	res.since = since
	return res
}

func (d daemonSets) wanted(r *run, view daemonView) (sets.Set[v1alpha1.NamespacedName], error) {
	selector, err := metav1.LabelSelectorAsSelector(d.Selector)
	if err != nil {
		return nil, err
	}
	var old v1alpha1.OldNodes
	if d.likeOldNodes() {
		if old, err = r.OldNodes(); err != nil {
			return nil, err
		}
	}
	wanted := sets.New(d.Names...)
	for name, set := range view.existing {
		if view.existing[baseName(set)] == nil {
			wanted.Delete(baseName(set)) // An add-on has taken that name's place.
		}
		// An add-on for the Node's version is wanted whatever the old Nodes ran in its place.
		asked := among(d.Names, set) || selector.Matches(labels.Set(set.Labels)) || among(old.DaemonSets, set) ||
			d.likeOldNodes() && versionOf(set) != "" && versionOf(set) == view.version
		if asked && !among(d.Except, set) {
			wanted.Insert(name)
		}
	}
	return wanted.Delete(d.Except...), nil
}

// runsOn asks what the DaemonSet controller does. A Pod that is there already stays despite NoSchedule.
func runsOn(ctx context.Context, set *appsv1.DaemonSet, node *corev1.Node, hasPod bool) bool {
	pod := &corev1.Pod{Spec: set.Spec.Template.Spec}
	if pod.Spec.NodeName != "" && pod.Spec.NodeName != node.Name {
		return false
	}
	// The controller takes an affinity that can't be parsed for one that doesn't match.
	if matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node); !matches {
		return false
	}
	_, keptOff := scheduling.FindMatchingUntoleratedTaint(log.FromContext(ctx), node.Spec.Taints, pod.Spec.Tolerations, func(t *corev1.Taint) bool {
		return !passingTaints.Has(t.Key) && (t.Effect == corev1.TaintEffectNoExecute || t.Effect == corev1.TaintEffectNoSchedule && !hasPod)
	}, true)
	return !keptOff
}

// daemonSetOf names the DaemonSet that controls a Pod, if one does.
func daemonSetOf(pod *corev1.Pod) v1alpha1.NamespacedName {
	key, ok := controllerOf(pod, "DaemonSet")
	if !ok {
		return ""
	}
	return namespacedName(key.Namespace, key.Name)
}
