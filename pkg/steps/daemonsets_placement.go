package steps

import (
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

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
