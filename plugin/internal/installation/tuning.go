package installation

import (
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
)

// keepTuning carries over what an administrator has raised among the fields that the manifests set:
// replicas, requests and tolerations. To take those back could leave the server with nowhere to run.
func keepTuning(shipped, live *unstructured.Unstructured) (err error) {
	var want, have appsv1.Deployment
	converter := runtime.DefaultUnstructuredConverter
	if err := errors.Join(converter.FromUnstructured(shipped.Object, &want), converter.FromUnstructured(live.Object, &have)); err != nil {
		return err
	}

	want.Spec.Replicas = new(max(ptr.Deref(want.Spec.Replicas, 1), ptr.Deref(have.Spec.Replicas, 1)))
	pod := &want.Spec.Template.Spec
	for _, toleration := range have.Spec.Template.Spec.Tolerations {
		if !slices.ContainsFunc(pod.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
			pod.Tolerations = append(pod.Tolerations, toleration)
		}
	}
	if server := Container(&have); server != nil {
		requests := Container(&want).Resources.Requests
		for name, quantity := range requests {
			// A limit is the administrator's too, and the request must stay within it.
			limit, limited := server.Resources.Limits[name]
			if set := server.Resources.Requests[name]; set.Cmp(quantity) > 0 || limited && limit.Cmp(quantity) < 0 {
				requests[name] = set
			}
		}
	}

	shipped.Object, err = converter.ToUnstructured(&want)
	delete(shipped.Object, "status")
	return err
}
