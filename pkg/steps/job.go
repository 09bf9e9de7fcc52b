package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// createInterval is the first wait after a Job was refused.
const createInterval = 5 * time.Second

type job struct{ *v1alpha1.JobStep }

func (job) acts() bool { return true }

func (j job) namespace() string { return cmp.Or(j.Namespace, metav1.NamespaceSystem) }

func (j job) check(ctx context.Context, r *run) result {
	begun := r.begun()
	if r.progress.Made == (made{}) {
		r.progress.Made = made{
			APIVersion: batchv1.SchemeGroupVersion.String(), Kind: "Job",
			Namespace: j.namespace(), Name: "rollout-gate-" + r.step.Spec.Name + "-" + r.attemptID()[:9],
		}
	}
	if !begun {
		return starting()
	}

	key, found := client.ObjectKey{Namespace: r.progress.Made.Namespace, Name: r.progress.Made.Name}, &batchv1.Job{}
	err := r.Workload.Cached.Get(ctx, key, found)
	if apierrors.IsNotFound(err) && r.progress.Created {
		err = Stable(r.Workload.Live.Get(ctx, key, found)) // The cache may lag.
	}
	switch {
	case apierrors.IsNotFound(err) && r.progress.Created:
		return r.failForGood(fmt.Sprintf("Job %s was deleted before it ended", key))
	case apierrors.IsNotFound(err):
		return j.create(ctx, r, key)
	case err != nil:
		return errored(err)
	}
	r.progress.Created = true
	return judgeJob(ctx, r, found)
}

func (j job) create(ctx context.Context, r *run, key client.ObjectKey) result {
	wanted, err := j.build(r, key)
	if err != nil {
		return errored(err)
	}
	res := r.poll(ctx, createInterval, func(ctx context.Context) result {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		if err := r.Workload.Live.Create(ctx, wanted); client.IgnoreAlreadyExists(err) != nil {
			return unknown("can't create Job %s: %v", key, Stable(err))
		}
		return passes()
	})
	if !res.passes() {
		return res
	}
	r.progress.Created = true
	return waiting("Job %s hasn't completed", key).after(errorRetry)
}

func judgeJob(ctx context.Context, r *run, job *batchv1.Job) result {
	for _, c := range job.Status.Conditions {
		switch {
		case c.Status != corev1.ConditionTrue:
		case c.Type == batchv1.JobComplete:
			return passes()
		// FailureTarget is final too, and comes while the Pods are still there.
		case c.Type == batchv1.JobFailed, c.Type == batchv1.JobFailureTarget:
			// The cache may not show yet how the last Pod ended.
			pods, err := podsOf(ctx, r.Workload.Live, job)
			if err != nil {
				return errored(fmt.Errorf("can't read why Job %s failed: %w", nameOf(job), Stable(err)))
			}
			return r.failForGood(fmt.Sprintf("Job %s failed (%s): %s", nameOf(job), c.Reason, cmp.Or(lastWords(pods), c.Message)))
		}
	}

	res := waiting("Job %s hasn't completed", nameOf(job))
	pods, err := podsOf(ctx, r.Workload.Cached, job)
	if err != nil {
		return errored(err)
	}
	if pods = slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return pod.Status.Phase != corev1.PodPending }); len(pods) > 0 {
		res.why += " (" + podstate.Cause(pods[0]) + ")"
	}
	return res
}

func (r *run) failForGood(why string) result {
	r.progress.Failure = wording.OneLine(why)
	return failed("%s", r.progress.Failure)
}

func podsOf(ctx context.Context, workload client.Reader, job *batchv1.Job) ([]*corev1.Pod, error) {
	return podstate.List(ctx, workload, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.JobNameLabel: job.Name})
}

// lastWords returns what the newest Pod that failed gave as the cause.
func lastWords(pods []*corev1.Pod) string {
	slices.SortStableFunc(pods, func(a, b *corev1.Pod) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	for _, pod := range pods {
		for _, c := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			ended := cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
			if ended == nil || ended.ExitCode == 0 {
				continue
			}
			return fmt.Sprintf("%s exited with %d: %s", c.Name, ended.ExitCode, tail(cmp.Or(ended.Message, ended.Reason, "no message")))
		}
		if pod.Status.Phase == corev1.PodFailed && pod.Status.Message != "" {
			return pod.Status.Message
		}
	}
	return ""
}

// tail keeps the end of a termination message: where that is a log, the cause comes last.
func tail(message string) string {
	const keep = 200
	if runes := []rune(message); len(runes) > keep {
		return "…" + string(runes[len(runes)-keep:])
	}
	return message
}
