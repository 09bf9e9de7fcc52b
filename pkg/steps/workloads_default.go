package steps

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// applications is the half of default-workloads that is about one Machine. Owner.Drains is the other.
// It never waits: Pods come and go on a Node all the time, and the Machine serves meanwhile.
type applications struct{ comparison }

func workloadOf(revision podstate.Revision) v1alpha1.Difference {
	return v1alpha1.DifferenceWorkload.Named(revision.Workload())
}

func (a applications) check(ctx context.Context, r *run) result {
	if !r.Replacing {
		return passes()
	}
	return a.comparison.check(ctx, r)
}

func compareApplications(ctx context.Context, r *run, b *baseline.Baseline) result {
	onNode, err := podstate.On(ctx, r.Workload.Cached, r.node.Name)
	if err != nil {
		return errored(err)
	}
	var found []result
	for _, pod := range onNode {
		revision, ok := podstate.RevisionOf(pod)
		if !ok || !podstate.Active(pod) || podstate.Works(pod, r.now, r.step.stableFor()) {
			continue
		}
		// An application that has since broken on the old Nodes too says nothing about this one.
		brokenEverywhere := b.Broken.Has(revision) && !b.Working.Has(revision)
		if b.Worked(revision) && !brokenEverywhere && !r.leavesOut(workloadOf(revision)) {
			found = append(found, judgeApplication(ctx, r, b, revision, pod).about(workloadOf(revision)))
		}
	}
	return worst(found...)
}

func judgeApplication(ctx context.Context, r *run, b *baseline.Baseline, revision podstate.Revision, pod *corev1.Pod) result {
	res := r.judgeMoved(fmt.Sprintf("%s worked on the old Nodes, and its Pod %s", revision.Workload(), pod.Name), pod)
	if res.state == Waits {
		return passes().after(res.again)
	}
	if trouble, _ := podstate.TroubleOf(pod, r.now, r.step.stableFor()); trouble.Broken || pod.Status.Phase == corev1.PodPending {
		return res
	}
	// A standby runs and is never Ready. It is at fault only if fewer Pods work than did before.
	siblings, err := podstate.List(ctx, r.Workload.Cached, client.InNamespace(pod.Namespace))
	if err != nil {
		return errored(err)
	}
	working := slices.DeleteFunc(siblings, func(other *corev1.Pod) bool {
		its, _ := podstate.RevisionOf(other)
		return its != revision || !podstate.Works(other, r.now, r.step.stableFor())
	})
	if len(working) >= int(b.Workloads[revision.String()]) {
		return passes()
	}
	return res
}

// judgeMoved is the result for an application's Pod that doesn't work. Its start-up time is its own, and not its Node's.
func (r *run) judgeMoved(subject string, pod *corev1.Pod) result {
	trouble, _ := podstate.TroubleOf(pod, r.now, r.step.stableFor())
	if trouble.Broken {
		return r.blaming(pod, failed("%s %s", subject, trouble.Text).after(podstate.RecoversAt(pod, r.step.stableFor()).Sub(r.now)))
	}
	return r.blaming(pod, r.waitFrom(podstate.Since(pod), subject+" "+trouble.Text))
}
