// Package podstate tells whether a Pod works. A Pod with no readiness probe is Ready in every run of a crash loop,
// so the Ready condition alone can't.
package podstate

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// shortRun is the kubelet's own limit: a container that ran for longer starts its back-off afresh.
const shortRun = 10 * time.Minute

// Active reports whether a Pod has neither ended nor begun to.
func Active(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

// Ready reports whether a Pod is Ready, and isn't being deleted.
func Ready(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// Since is when a Pod last turned Ready or unready, or was created. A restart between two reports
// of the kubelet leaves the Ready condition as it was, so restarts count too.
func Since(pod *corev1.Pod) time.Time {
	times := []time.Time{pod.CreationTimestamp.Time, condition(pod, corev1.PodReady).LastTransitionTime.Time}
	for _, c := range containers(pod) {
		if c.RestartCount > 0 && c.State.Running != nil {
			times = append(times, c.State.Running.StartedAt.Time)
		}
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// RecoversAt returns when a Ready Pod's restarts stop counting against it, or zero if it had none. A container
// that died after 3 minutes must outlast those 3 minutes by stableFor, or it would pass in each of its runs.
func RecoversAt(pod *corev1.Pod, stableFor time.Duration) time.Time {
	var last time.Time
	for _, c := range containers(pod) {
		if at := recoversAt(c, stableFor); at.After(last) {
			last = at
		}
	}
	return last
}

func recoversAt(c corev1.ContainerStatus, stableFor time.Duration) time.Time {
	if c.RestartCount == 0 || c.State.Running == nil || stableFor == 0 {
		return time.Time{}
	}
	if run := lastRun(c); run < shortRun {
		stableFor += run
	}
	return c.State.Running.StartedAt.Add(stableFor)
}

// Crashing reports whether a container of the Pod is in a crash loop, in whichever part of the loop it is now.
func Crashing(pod *corev1.Pod, now time.Time, stableFor time.Duration) bool {
	return slices.ContainsFunc(containers(pod), func(c corev1.ContainerStatus) bool { return crashing(c, now, stableFor) })
}

func crashing(c corev1.ContainerStatus, now time.Time, stableFor time.Duration) bool {
	if c.State.Waiting != nil && c.State.Waiting.Reason == crashLoop {
		return true
	}
	return c.RestartCount > 1 && !completed(c) && !rebooted(c) && lastRun(c) < shortRun && (!c.Ready || now.Before(recoversAt(c, stableFor)))
}

// Works reports whether a Pod is Ready, and not just between two crashes.
func Works(pod *corev1.Pod, now time.Time, stableFor time.Duration) bool {
	return Ready(pod) && !Crashing(pod, now, stableFor)
}

func containers(pod *corev1.Pod) []corev1.ContainerStatus {
	if len(pod.Status.InitContainerStatuses) == 0 {
		return pod.Status.ContainerStatuses
	}
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// completed is true for an init container that has done its work, however many tries that took.
func completed(c corev1.ContainerStatus) bool { return c.Ready && c.State.Terminated != nil }

// rebooted is true for a container that runs again after its runtime lost it. The restarts before that are
// from the Node's earlier life, as on a reused Node, or on one that reboots twice while it is set up.
func rebooted(c corev1.ContainerStatus) bool {
	last := c.LastTerminationState.Terminated
	return c.State.Running != nil && last != nil && last.Reason == "Unknown"
}

func lastRun(c corev1.ContainerStatus) time.Duration {
	last := c.LastTerminationState.Terminated
	// A container that couldn't be started reports 1970 as its start time.
	if last == nil || last.StartedAt.Unix() <= 0 {
		return 0
	}
	return max(last.FinishedAt.Sub(last.StartedAt.Time), 0)
}

func condition(pod *corev1.Pod, name corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == name {
			return c
		}
	}
	return corev1.PodCondition{}
}
