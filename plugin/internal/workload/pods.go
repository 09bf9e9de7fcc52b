package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
)

// Pod reads the Pod that is given as namespace/name.
func Pod(ctx context.Context, config *rest.Config, key string) (*corev1.Pod, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(key, "/")
	pod, err := core.Pods(namespace).Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("its Pod %s is gone", key)
	}
	return pod, err
}

// PodOfJob reads the newest Pod of the Job that is given as namespace/name.
func PodOfJob(ctx context.Context, config *rest.Config, key string) (*corev1.Pod, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	namespace, name, _ := strings.Cut(key, "/")
	pods, err := core.Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: labels.Set{batchv1.JobNameLabel: name}.String()})
	if err != nil {
		return nil, err
	}
	if len(pods.Items) == 0 {
		return nil, fmt.Errorf("its Job %s has no Pod", key)
	}
	return new(slices.MaxFunc(pods.Items, func(a, b corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })), nil
}
