package podstate

import (
	"cmp"
	"context"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// NodeField is the one field selector that a reader of Pods must serve.
const NodeField = "spec.nodeName"

// List returns Pods sorted by name. They may be a cache's own, so nothing in them may be changed.
func List(ctx context.Context, workload client.Reader, options ...client.ListOption) ([]*corev1.Pod, error) {
	var list corev1.PodList
	if err := workload.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return nil, err
	}
	pods := make([]*corev1.Pod, len(list.Items))
	for i := range list.Items {
		pods[i] = &list.Items[i]
	}
	slices.SortFunc(pods, func(a, b *corev1.Pod) int {
		return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return pods, nil
}

// On lists the Pods that are bound to a Node.
func On(ctx context.Context, workload client.Reader, node string) ([]*corev1.Pod, error) {
	return List(ctx, workload, client.MatchingFields{NodeField: node})
}

// BoundFor lists the Pods that are meant for a Node and have yet to be bound to it. Only its affinity names a daemon's Node.
func BoundFor(ctx context.Context, workload client.Reader, node string) ([]*corev1.Pod, error) {
	unbound, err := On(ctx, workload, "")
	return slices.DeleteFunc(unbound, func(pod *corev1.Pod) bool {
		affinity := pod.Spec.Affinity
		if affinity == nil || affinity.NodeAffinity == nil || affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
			return true
		}
		return !slices.ContainsFunc(affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms, func(term corev1.NodeSelectorTerm) bool {
			return slices.ContainsFunc(term.MatchFields, func(field corev1.NodeSelectorRequirement) bool {
				return field.Operator == corev1.NodeSelectorOpIn && slices.Contains(field.Values, node)
			})
		})
	}), err
}

// ControllerOf returns an object's controller, if that is of a kind of the group apps.
func ControllerOf(object metav1.Object, kind string) (types.NamespacedName, bool) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || owner.Kind != kind || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: owner.Name}, true
}

// DaemonSetOf names the DaemonSet that controls a Pod, if one does.
func DaemonSetOf(pod *corev1.Pod) v1alpha1.NamespacedName {
	key, ok := ControllerOf(pod, "DaemonSet")
	if !ok {
		return ""
	}
	return v1alpha1.NamespacedName(key.String())
}

// StaticName names a static Pod without the Node's name, which the kubelet adds. It is empty for any other Pod.
func StaticName(pod *corev1.Pod) v1alpha1.NamespacedName {
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; !static {
		return ""
	}
	return v1alpha1.NamespacedName(pod.Namespace + "/" + strings.TrimSuffix(pod.Name, "-"+strings.ToLower(pod.Spec.NodeName)))
}
