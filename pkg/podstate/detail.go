package podstate

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// attemptID matches what a runtime puts in its errors and makes anew for each try, such as a container's ID.
var attemptID = regexp.MustCompile(`[0-9a-f]{32,}|[0-9]{6,}`)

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
	case slices.Contains(cantStart, waiting.Reason):
		return attemptID.ReplaceAllString(cmp.Or(waiting.Message, waiting.Reason), wording.Ellipsis)
	default:
		return ""
	}
}
