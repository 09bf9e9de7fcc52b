package verdict

import (
	"context"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/lru"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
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
		// The images tell an operator's revisions apart, and the affinity names an unbound daemon's Node.
		images := make([]corev1.Container, len(o.Spec.Containers))
		for i, c := range o.Spec.Containers {
			images[i].Image = c.Image
		}
		stripPod(&o.Spec)
		if o.Spec.Containers, o.Spec.Tolerations = images, nil; o.Spec.NodeName != "" {
			o.Spec.Affinity = nil
		}
	case *appsv1.DaemonSet:
		stripPod(&o.Spec.Template.Spec)
	case *appsv1.Deployment:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *appsv1.ReplicaSet:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *batchv1.Job:
		o.Spec.Template.Spec = corev1.PodSpec{}
	case *resourcev1.ResourceSlice:
		o.Spec.Devices, o.Spec.SharedCounters = make([]resourcev1.Device, min(len(o.Spec.Devices), 1)), nil
	case *appsv1.StatefulSet:
		o.Spec.Template.Spec = corev1.PodSpec{}
	}
}

func stripPod(spec *corev1.PodSpec) {
	spec.Containers, spec.InitContainers, spec.EphemeralContainers, spec.Volumes = nil, nil, nil, nil
}

// wholeMachines reads what the server's cache has trimmed, once for each version of a Machine that is being checked.
func wholeMachines(live client.Reader) func(context.Context, *clusterv1.Machine) (*clusterv1.Machine, error) {
	recent := lru.New(256)
	return func(ctx context.Context, trimmed *clusterv1.Machine) (*clusterv1.Machine, error) {
		if known, ok := recent.Get(trimmed.UID); ok && known.(*clusterv1.Machine).ResourceVersion == trimmed.ResourceVersion {
			return known.(*clusterv1.Machine), nil
		}
		whole := &clusterv1.Machine{}
		if err := live.Get(ctx, client.ObjectKeyFromObject(trimmed), whole); err != nil {
			return nil, err
		}
		whole.ManagedFields = nil
		recent.Add(trimmed.UID, whole)
		return whole, nil
	}
}
