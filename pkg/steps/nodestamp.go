package steps

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// keepAnnotations keep the cluster autoscaler and Karpenter from removing a Node.
var keepAnnotations = []string{"cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"}

// NodeStamp is what the server keeps on a Machine's Node.
type NodeStamp struct {
	// Labels tell outside agents what the Node waits for.
	Labels map[string]string
	// Kept is true for a replacement that doesn't pass. Its Node is empty, so a scaler would remove that Node first.
	Kept bool
	// Cordon keeps Pods off a replacement that fails.
	Cordon gate.Cordon
}

// Any reports whether the stamp has anything in it.
func (m NodeStamp) Any() bool { return m.Kept || len(m.Labels) > 0 || m.Cordon != gate.LiftCordon }

// On returns a copy of a Node with exactly this stamp, and whether that differs from the Node.
// An annotation that someone else has set stays as it is.
func (m NodeStamp) On(node *corev1.Node) (*corev1.Node, bool) {
	marked := node.DeepCopy()
	maps.DeleteFunc(marked.Labels, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.WaitingLabelPrefix) })
	for key, value := range m.Labels {
		metav1.SetMetaDataLabel(&marked.ObjectMeta, key, value)
	}

	var ours []string
	for _, key := range keepAnnotations {
		if strings.Contains(node.Annotations[v1alpha1.KeptFromScalersAnnotation], key) {
			delete(marked.Annotations, key)
		}
		if m.Kept && !metav1.HasAnnotation(marked.ObjectMeta, key) {
			metav1.SetMetaDataAnnotation(&marked.ObjectMeta, key, "true")
			ours = append(ours, key)
		}
	}
	if delete(marked.Annotations, v1alpha1.KeptFromScalersAnnotation); len(ours) > 0 {
		marked.Annotations[v1alpha1.KeptFromScalersAnnotation] = strings.Join(ours, ",")
	}
	applyCordon(marked, m.Cordon) // The field changes only together with its annotation.
	return marked, !maps.Equal(node.Labels, marked.Labels) || !maps.Equal(node.Annotations, marked.Annotations)
}
