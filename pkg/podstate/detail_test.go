package podstate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

func wantDetail(t *testing.T, when string, pod *corev1.Pod, want v1alpha1.PodDetail) {
	t.Helper()
	pod.Namespace, pod.Name = "ns", "p"
	if diff := cmp.Diff(want, podstate.DetailOf(pod, noon, 2*time.Minute)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", when, diff)
	}
}

func TestDetailIsTheSameInEveryPartOfACrashLoop(t *testing.T) {
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled", Message: "at 12:00:01"}}
	runs := running(time.Second, 0, 0).State
	for when, c := range map[string]corev1.ContainerStatus{
		"backing off":               {RestartCount: 1, State: waitingFor("CrashLoopBackOff"), LastTerminationState: killed},
		"running":                   {RestartCount: 2, State: runs, LastTerminationState: killed},
		"Ready between two crashes": {RestartCount: 2, Ready: true, State: runs, LastTerminationState: killed},
		"just exited":               {RestartCount: 3, State: killed},
	} {
		c.Name = "agent"
		// The container before it only waits for the one that crashes.
		pod := podWith(corev1.ContainerStatus{Name: "sidecar", State: runs})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, c)
		wantDetail(t, when, pod, v1alpha1.PodDetail{Name: "ns/p", Container: "agent", ExitCode: new(int32(137)), Message: "OOMKilled"})
	}
}

func TestDetailHasTheKubeletsWordsWithoutWhatEachTryChanges(t *testing.T) {
	for _, c := range []struct{ reason, words, want string }{
		{"ErrImagePull", "dial tcp 10.0.0.7:443: timeout", `failed to pull image "agent:2"`},
		{"ImagePullBackOff", "Back-off pulling image", `failed to pull image "agent:2"`},
		{"CreateContainerConfigError", `secret "token" not found`, `secret "token" not found`},
		{"CreateContainerError", "name is reserved for " + strings.Repeat("3f", 32), "CreateContainerError"},
		{"RunContainerError", `exec: "app --token=hunter2": executable file not found`, "RunContainerError"},
	} {
		state := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: c.reason, Message: c.words}}
		pod := podWith(corev1.ContainerStatus{Name: "agent", Image: "agent:2", State: state})
		wantDetail(t, c.reason, pod, v1alpha1.PodDetail{Name: "ns/p", Container: "agent", Message: c.want})
	}
}

func TestDetailOfAPodThatDoesNotRun(t *testing.T) {
	unscheduled := corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/3 nodes are available: 1 Insufficient cpu. preemption: no"}
	wantDetail(t, "unscheduled", &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{unscheduled}}},
		v1alpha1.PodDetail{Name: "ns/p", Message: "0/3 nodes are available: 1 Insufficient cpu"})

	evicted := &corev1.Pod{Status: corev1.PodStatus{Phase: corev1.PodFailed, Message: "The node was low on resource: memory. Available: 51Mi."}}
	wantDetail(t, "evicted", evicted, v1alpha1.PodDetail{Name: "ns/p", Message: "The node was low on resource: memory"})
	evicted.OwnerReferences = []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", Controller: new(true)}}
	wantDetail(t, "a daemon, whose next Pod has another name", evicted, v1alpha1.PodDetail{Message: "The node was low on resource: memory"})
}

func TestACrashLoopKeepsItsFirstExit(t *testing.T) {
	exited := func(pod string, code int32) *v1alpha1.StepDetail {
		return &v1alpha1.StepDetail{Pod: &v1alpha1.PodDetail{Name: pod, Container: "app", ExitCode: &code}}
	}
	for last, want := range map[*v1alpha1.StepDetail]int32{exited("a", 137): 137, exited("b", 137): 1, {}: 1, nil: 1} {
		next := exited("a", 1)
		if podstate.KeepExit(next, last); *next.Pod.ExitCode != want {
			t.Errorf("after %+v the exit code is %d, want %d", last, *next.Pod.ExitCode, want)
		}
	}
}
