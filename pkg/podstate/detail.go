package podstate

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// DetailOf says why a Pod doesn't work. The result stays the same through a back-off, or every turn would be a write.
func DetailOf(pod *corev1.Pod, now time.Time, stableFor time.Duration) v1alpha1.PodDetail {
	detail := v1alpha1.PodDetail{Name: pod.Namespace + "/" + pod.Name}
	switch c, found := Culprit(pod, now, stableFor); {
	case pod.Status.Phase == corev1.PodFailed && (!found || DaemonSetOf(pod) != ""):
		// After its first sentence, an eviction's message has the readings of that moment.
		detail.Message, _, _ = strings.Cut(cmp.Or(pod.Status.Message, pod.Status.Reason, string(corev1.PodFailed)), ". ")
		if DaemonSetOf(pod) != "" {
			detail.Name = ""
		}
	case !found:
		detail.Message = unschedulable(pod)
	case !crashing(c, now, stableFor) && whyNoStart(c) != "":
		detail.Container, detail.Message = c.Name, whyNoStart(c)
	default:
		detail.Container = c.Name
		if exit := lastExit(c); exit != nil {
			detail.ExitCode, detail.Message = new(exit.ExitCode), exit.Reason
		}
	}
	detail.Message = wording.OneLine(detail.Message)
	return detail
}

// KeepExit leaves the exit that was last stored in a new detail of the same container.
// A crash loop may take turns between two exits, such as OOMKilled and Error, and each turn would be a write.
func KeepExit(next, last *v1alpha1.StepDetail) {
	crashed := func(d *v1alpha1.StepDetail) bool { return d != nil && d.Pod != nil && d.Pod.ExitCode != nil }
	if crashed(next) && crashed(last) && next.Pod.Name == last.Pod.Name && next.Pod.Container == last.Pod.Container {
		next.Pod = last.Pod
	}
}

// Culprit returns the container that is in a crash loop, or else one that has failed or can't start.
func Culprit(pod *corev1.Pod, now time.Time, stableFor time.Duration) (corev1.ContainerStatus, bool) {
	all := containers(pod)
	i := slices.IndexFunc(all, func(c corev1.ContainerStatus) bool { return crashing(c, now, stableFor) })
	if i < 0 {
		i = slices.IndexFunc(all, func(c corev1.ContainerStatus) bool {
			return !c.Ready && (whyNoStart(c) != "" || lastExit(c) != nil && lastExit(c).ExitCode != 0 && !rebooted(c))
		})
	}
	if i < 0 {
		return corev1.ContainerStatus{}, false
	}
	return all[i], true
}

// FirstUnready names the first container that isn't Ready, if there is one.
func FirstUnready(pod *corev1.Pod) string {
	for _, c := range containers(pod) {
		if !c.Ready {
			return c.Name
		}
	}
	return ""
}

// lastExit returns how a container's last run ended, or nil if none has.
func lastExit(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

// whyNoStart returns the kubelet's words for a container that it has tried to start, and couldn't.
func whyNoStart(c corev1.ContainerStatus) string {
	switch waiting := c.State.Waiting; {
	case waiting == nil:
		return ""
	case waiting.Reason == pullBackOff || waiting.Reason == "ErrImagePull":
		// The kubelet's own words alternate between the error and the back-off.
		return fmt.Sprintf("failed to pull image %q", c.Image)
	case waiting.Reason == "CreateContainerError" || waiting.Reason == "RunContainerError":
		// The runtime's words may quote a command with a Secret's value in it, and they differ with each try.
		return waiting.Reason
	case slices.Contains(cantStart, waiting.Reason):
		return cmp.Or(waiting.Message, waiting.Reason)
	default:
		return ""
	}
}
