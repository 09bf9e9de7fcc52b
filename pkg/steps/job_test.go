package steps

import (
	"context"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
)

const jobRuns = "False smoke: Job kube-system/rollout-gate-smoke-…"

func jobScene(t *testing.T, fields string) *scene {
	t.Helper()
	return newScene(t, "afterCreate: [{name: smoke, job: {"+fields+" spec: {template: {spec: {containers: [{name: c, image: busybox}]}}}}}]")
}

// begin takes an action to where its start is written down.
func (s *scene) begin(step string) {
	s.t.Helper()
	s.want("Unknown " + step + ": starting")
	s.clock.Step(time.Second)
}

func (s *scene) wantJobs(n int) []batchv1.Job {
	s.t.Helper()
	var list batchv1.JobList
	s.must(s.api.List(s.t.Context(), &list))
	wantEqual(s.t, len(list.Items), n)
	return list.Items
}

func (s *scene) startJob() *batchv1.Job {
	s.t.Helper()
	s.begin("smoke")
	s.wantJobs(0)
	s.want(jobRuns)
	return &s.wantJobs(1)[0]
}

func (s *scene) endJob(job *batchv1.Job, how batchv1.JobConditionType) {
	s.t.Helper()
	job.Status.Conditions = []batchv1.JobCondition{{Type: how, Status: corev1.ConditionTrue, Reason: "BackoffLimitExceeded", Message: "too often"}}
	s.put(job)
}

func (s *scene) retry() {
	s.t.Helper()
	_, err := Retry(s.list(), s.target.Machine, "")
	s.must(err)
}

func TestJobIsMadeOnceAndCleanedUp(t *testing.T) {
	s := jobScene(t, "")
	s.begin("smoke")
	unwritten := s.target.Machine.DeepCopy()
	s.want(jobRuns)
	s.target.Machine = unwritten // The server crashed before it wrote that it had made the Job.
	s.target.Machine.UID = "moved"
	s.want(jobRuns)

	s.endJob(&s.wantJobs(1)[0], batchv1.JobComplete)
	s.want("True")
	s.want("True")
	s.wantJobs(0)
}

func TestJobRunsOnTheNodeIfAsked(t *testing.T) {
	anywhere := jobScene(t, "").startJob().Spec.Template.Spec
	wantEqual(t, anywhere.NodeName, "")
	wantEqual(t, len(anywhere.Tolerations), 0)

	pod := jobScene(t, "runOn: Node,").startJob().Spec.Template.Spec
	wantEqual(t, pod.NodeName, "new")
	wantEqual(t, pod.Tolerations[0].Operator, corev1.TolerationOpExists)
	wantEqual(t, pod.RestartPolicy, corev1.RestartPolicyNever)
	wantEqual(t, slices.Contains(pod.Containers[0].Env, corev1.EnvVar{Name: "ROLLOUT_GATE_MACHINE", Value: "m"}), true)
}

func TestJobSaysWhyItFailedUntilARetry(t *testing.T) {
	for name, c := range map[string]struct {
		status corev1.PodStatus
		want   string
	}{
		"in its own words": {corev1.PodStatus{}, "too often"},
		"in its container's": {corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: "c", State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Message: "no \x1b[2Jdisk\n"}},
		}}}, "c exited with 3: no [2Jdisk"},
		"in its kubelet's": {corev1.PodStatus{Phase: corev1.PodFailed, Message: "out of memory"}, "out of memory"},
	} {
		t.Run(name, func(t *testing.T) {
			s := jobScene(t, "")
			first := s.startJob()
			s.put(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: first.Namespace, Name: "p", Labels: map[string]string{batchv1.JobNameLabel: first.Name}}, Status: c.status})
			s.endJob(first, batchv1.JobFailed)
			for range 2 {
				s.want("False smoke: Job kube-system/" + first.Name + " failed (BackoffLimitExceeded): " + c.want)
				s.wantJobs(1)
			}

			s.retry()
			second := s.startJob()
			wantEqual(t, second.Name == first.Name, false)
			s.endJob(second, batchv1.JobComplete)
			s.want("True")
		})
	}
}

func TestJobThatIsDeletedIsNotMadeAgain(t *testing.T) {
	s := jobScene(t, "")
	job := s.startJob()
	s.failReads(func(into metav1.Common) error {
		if _, ok := into.(*batchv1.Job); ok {
			return apierrors.NewNotFound(batchv1.Resource("jobs"), job.Name)
		}
		return nil
	})
	s.want("False smoke: Job kube-system/" + job.Name + " hasn't completed") // Only the cache lacks it.

	s.must(s.api.Delete(t.Context(), job))
	s.want("False smoke: Job kube-system/" + job.Name + " was deleted before it ended")
	s.wantJobs(0)
}

func TestJobThatIsRefusedIsUnknownAndTriedAgain(t *testing.T) {
	s := jobScene(t, "")
	s.begin("smoke")
	s.target.Workload.Live = interceptor.NewClient(s.api, interceptor.Funcs{
		Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return apierrors.NewBadRequest("no")
		},
	})
	s.want("Unknown smoke: can't create Job…")
	s.target.Workload.Live = s.api
	s.want(jobRuns)

	s.gates[0].Spec.AfterCreate = nil
	s.want("True")
	s.wantJobs(0)
}
