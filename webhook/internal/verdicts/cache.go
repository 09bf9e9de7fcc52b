package verdicts

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// WorkloadCache returns the options of the workload clusters' caches. It names no kind and no index,
// since either would start a watch on every cluster, with a gate or not.
func WorkloadCache() clustercache.CacheOptions {
	return clustercache.CacheOptions{DefaultTransform: func(in any) (any, error) {
		if object, ok := in.(client.Object); ok {
			strip(object)
		}
		return in, nil
	}}
}

// strip drops the large fields that no step reads.
func strip(object client.Object) {
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch o := object.(type) {
	case *corev1.Node:
		o.Status.Images = nil
	case *corev1.Pod:
		stripPod(&o.Spec)
		o.Spec.Affinity, o.Spec.Tolerations = nil, nil
	case *appsv1.DaemonSet:
		stripPod(&o.Spec.Template.Spec)
	case *appsv1.Deployment:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *appsv1.ReplicaSet:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *batchv1.Job:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *appsv1.StatefulSet:
		o.Spec.Template.Spec = corev1.PodSpec{}
	}
}

func stripPod(spec *corev1.PodSpec) {
	spec.Containers, spec.InitContainers, spec.EphemeralContainers, spec.Volumes = nil, nil, nil, nil
}
