package steps

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

func podReady(pod corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && readyCondition(pod).Status == corev1.ConditionTrue
}

func readySince(pod corev1.Pod) time.Time { return readyCondition(pod).LastTransitionTime.Time }

func readyCondition(pod corev1.Pod) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodReady {
			return c
		}
	}
	return corev1.PodCondition{}
}

// whyNotReady gives the cause for the first of some Pods by name, in the words of `kubectl get pods`.
func whyNotReady(pods []corev1.Pod) string {
	pod := slices.MinFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.Name, b.Name) })
	if pod.DeletionTimestamp != nil {
		return "Terminating"
	}
	for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		// Each of these two alternates between states, which would rewrite the verdict at every turn.
		crashed := c.State.Terminated != nil && c.State.Terminated.ExitCode != 0
		switch waiting := c.State.Waiting; {
		case c.Ready:
		case waiting != nil && waiting.Reason == "ErrImagePull":
			return "ImagePullBackOff"
		case waiting != nil && waiting.Reason != "":
			return waiting.Reason
		case crashed, c.RestartCount > 1:
			return "CrashLoopBackOff"
		}
	}
	return cmp.Or(pod.Status.Reason, readyCondition(pod).Reason, string(pod.Status.Phase), string(corev1.PodPending))
}
