package steps

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// cordonProof is a kind that looks, and whose result the server's own cordon can't change. It reads only the Node, which it
// sees without that cordon, and Pods that are bound already or tolerate a cordon, as those of a DaemonSet do.
// Any other kind may wait for a Pod to be scheduled, or may ask someone who sees the cordon.
type cordonProof interface {
	ignoresCordon()
}

func (comparison) ignoresCordon()    {}
func (daemonSets) ignoresCordon()    {}
func (csi) ignoresCordon()           {}
func (resources) ignoresCordon()     {}
func (kubeletConfig) ignoresCordon() {}
func (expression) ignoresCordon()    {}

// NeedsOpenNode reports whether a cordon could keep a Machine from getting past the step that its verdict is about.
// The steps before that one count too. One of them could fail by the cordon and pass without it, over and over.
func NeedsOpenNode(list []Step, verdict *v1alpha1.StepDetail, memory *Memory) bool {
	if verdict == nil {
		return false
	}
	// A taint keeps Pods off already. The Pod that is to lift that taint tolerates it, but may not tolerate a cordon.
	if slices.ContainsFunc(verdict.Differences, func(d v1alpha1.Difference) bool {
		return strings.HasPrefix(string(d), string(v1alpha1.DifferenceTaint)+"/")
	}) {
		return true
	}
	for _, step := range inPhase(list, AfterCreate) {
		switch {
		case step.Counts && !step.Acts() && !is[cordonProof](step):
			return true
		case step.Name == verdict.Name:
			return step.Acts() && !memory.FailedForGood(step)
		}
	}
	return false
}

// HasOurCordon reports whether a Node is cordoned, and by the server.
func HasOurCordon(node *corev1.Node) bool {
	return node.Spec.Unschedulable && node.Annotations[v1alpha1.CordonAnnotation] == string(v1alpha1.CordonSet)
}

// hideOurCordon makes a Node look as it would without the server's cordon. The node controller
// adds and removes the taint a moment after the field, so only the field counts.
func hideOurCordon(node *corev1.Node) {
	if node.Spec.Unschedulable && !HasOurCordon(node) {
		return
	}
	node.Spec.Unschedulable = false
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable })
}

// applyCordon changes a Node as was decided. It never claims or lifts another's cordon, and never undoes a person's uncordon.
func applyCordon(node *corev1.Node, want gate.Cordon) {
	noted := metav1.HasAnnotation(node.ObjectMeta, v1alpha1.CordonAnnotation)
	switch {
	case want == gate.LiftCordon:
		node.Spec.Unschedulable = node.Spec.Unschedulable && !HasOurCordon(node)
		delete(node.Annotations, v1alpha1.CordonAnnotation)
	case node.Spec.Unschedulable:
	case noted:
		node.Annotations[v1alpha1.CordonAnnotation] = string(v1alpha1.CordonUndone)
	case want == gate.SetCordon:
		node.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.CordonAnnotation, string(v1alpha1.CordonSet))
	}
}
