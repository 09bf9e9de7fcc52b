package steps

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func namespacedName(namespace, name string) v1alpha1.NamespacedName {
	return v1alpha1.NamespacedName(namespace + "/" + name)
}

func nameOf(object metav1.Object) v1alpha1.NamespacedName {
	return namespacedName(object.GetNamespace(), object.GetName())
}

func controllerOf(object metav1.Object, kind string) (types.NamespacedName, bool) {
	owner := metav1.GetControllerOf(object)
	if owner == nil || owner.Kind != kind || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return types.NamespacedName{}, false
	}
	return types.NamespacedName{Namespace: object.GetNamespace(), Name: owner.Name}, true
}

// selects reports whether a selector matches an object. A missing or invalid one matches nothing.
func selects(selector *metav1.LabelSelector, object metav1.Object) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(object.GetLabels()))
}

// admits is selects for a selector whose absence means all.
func admits(selector *metav1.LabelSelector, object metav1.Object) bool {
	return selector == nil || selects(selector, object)
}

// ignoreAbsent drops the errors that mean there is no such object, or no such kind.
func ignoreAbsent(err error) error {
	if meta.IsNoMatchError(err) {
		return nil
	}
	return client.IgnoreNotFound(err)
}

func podsOn(ctx context.Context, workload client.Reader, node string) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := workload.List(ctx, &list, client.MatchingFields{PodNodeField: node})
	return list.Items, err
}
