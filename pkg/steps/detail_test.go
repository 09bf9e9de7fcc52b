package steps

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

func TestAVerdictNamesThePodOnlyOnceItFails(t *testing.T) {
	pod := daemonPod("agent", "new", false)
	pod.Status.ContainerStatuses = nil
	s := newScene(t, "startupTimeout: 1h, afterCreate: [{name: d, daemonSets: {names: ["+pod.Namespace+"/agent]}}]", daemon("agent"), pod)
	if verdict := s.want("False d: …").Verdict; verdict.Step.Pod != nil {
		t.Fatalf("a Pod that may be starting is blamed: %+v", verdict.Step.Pod)
	}

	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Name: "c", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3}},
	}}
	s.put(pod)
	blamed := s.want("False d: " + pod.Namespace + "/agent keeps crashing (CrashLoopBackOff)").Verdict.Step.Pod
	wantEqual(t, blamed.Name+" "+blamed.Container, pod.Namespace+"/"+pod.Name+" c")
	wantEqual(t, *blamed.ExitCode, 3)
}

func TestAVerdictNamesItsJobAlsoAfterThatHasFailed(t *testing.T) {
	s := jobScene(t, "")
	job := s.startJob()
	wantEqual(t, s.want(jobRuns).Verdict.Step.Job, "kube-system/"+job.Name)
	s.endJob(job, batchv1.JobFailed)
	for range 2 {
		wantEqual(t, s.want(jobRuns).Verdict.Step.Job, "kube-system/"+job.Name)
	}
}
