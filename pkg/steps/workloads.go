package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

const (
	defaultBrokenAfter = 5 * time.Minute
	// workloadsRecheck covers what no watch tells: a changed MachineDrainRule, and the passing of
	// brokenAfter or minReadySeconds.
	workloadsRecheck = 5 * time.Second
)

type workloads struct{ *v1alpha1.WorkloadsStep }

func (w workloads) claims() claim {
	return claim{excepted: named(v1alpha1.DifferenceWorkload, w.Except)}
}

func (w workloads) validate(phase Phase, path *field.Path) field.ErrorList {
	return slices.Concat(
		onlyIn(phase, path, BeforeDelete),
		validateSelector(w.BlockingPods, path.Child("blockingPods")),
		validatePositive(w.BrokenAfter, path.Child("brokenAfter")),
	)
}

func (w workloads) check(ctx context.Context, r *run) result {
	plan, err := planDrain(ctx, r, r.Machine, r.node.Name)
	if err != nil {
		return errored(err)
	}
	harm := harm{workloads: w, run: r}
	budgets, err := harm.toBudgets(ctx, plan.evicted)
	if err != nil {
		return errored(err)
	}
	replicas, err := harm.toReplicas(ctx, plan.evicted)
	if err != nil {
		return errored(err)
	}
	return worstOf(waiting, slices.Concat(w.podsToWaitFor(plan), budgets, replicas)).after(workloadsRecheck)
}

func (w workloads) podsToWaitFor(plan drain) []string {
	var problems []string
	for i, pod := range slices.Concat(plan.evicted, plan.awaited) {
		switch owner := metav1.GetControllerOf(pod); {
		case selects(w.BlockingPods, pod):
			problems = append(problems, fmt.Sprintf("Pod %s matches blockingPods, and must end or leave", nameOf(pod)))
		case i >= len(plan.evicted): // The drain itself waits for it.
		case owner == nil && w.BarePods == v1alpha1.WaitPolicyWait:
			problems = append(problems, fmt.Sprintf("Pod %s has no controller, and must end or leave", nameOf(pod)))
		case owner != nil && owner.Kind == "Job" && w.RunningJobs == v1alpha1.WaitPolicyWait:
			problems = append(problems, fmt.Sprintf("Job %s/%s is running on the Node, and must end", pod.Namespace, owner.Name))
		}
	}
	return slices.Compact(problems)
}

// harm works out what the drain of one Node would do to the rest of the cluster.
type harm struct {
	workloads
	run *run
}

func (h harm) waitsForStuck() bool { return h.StuckWorkloads == v1alpha1.WaitPolicyWait }

func (h harm) excepts(object metav1.Object) bool {
	return slices.Contains(h.Except, nameOf(object))
}

// activePods returns the Pods that a workload or a budget selects, less those that have ended or are ending
// and so make room for another.
func (h harm) activePods(ctx context.Context, namespace string, selector *metav1.LabelSelector) ([]*corev1.Pod, error) {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return nil, err
	}
	pods, err := podstate.List(ctx, h.run.Workload.Cached, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: parsed})
	return slices.DeleteFunc(pods, func(pod *corev1.Pod) bool { return !podstate.Active(pod) && !h.stuckTerminating(pod) }), err
}

// stuckTerminating reports whether a Pod has kept its StatefulSet from replacing it since before the rollout.
func (h harm) stuckTerminating(pod *corev1.Pod) bool {
	if _, stateful := podstate.ControllerOf(pod, "StatefulSet"); !stateful || pod.DeletionTimestamp == nil || h.waitsForStuck() {
		return false
	}
	since := pod.DeletionTimestamp.Time
	return since.Before(h.rolloutBegan()) && h.run.now.Sub(since) >= durationOr(h.BrokenAfter, defaultBrokenAfter)
}

// countBroken counts the Pods that have long been unready with no fault of the rollout's. A Pod that a
// drain left with no place, or that fails on a new Node, is never one of them: that is what the step is for.
func (h harm) countBroken(ctx context.Context, pods []*corev1.Pod) (int, error) {
	if h.waitsForStuck() {
		return 0, nil
	}
	began, broken := h.rolloutBegan(), 0
	for _, pod := range pods {
		since := podstate.Since(pod)
		switch {
		case h.stuckTerminating(pod):
			broken++
		case podstate.Ready(pod), h.run.now.Sub(since) < durationOr(h.BrokenAfter, defaultBrokenAfter):
		case since.Before(began):
			broken++
		case pod.Spec.NodeName != "" && !h.run.Leaving.Has(pod.Spec.NodeName):
			node := &corev1.Node{}
			err := h.run.Workload.Cached.Get(ctx, client.ObjectKey{Name: pod.Spec.NodeName}, node)
			if baseline.IgnoreAbsent(err) != nil {
				return 0, err
			}
			if err == nil && node.CreationTimestamp.Time.Before(began) && !h.onReplacement(pod) {
				broken++
			}
		}
	}
	return broken, nil
}

// onReplacement goes by the Machine, since a provider may reuse an old Node object.
func (h harm) onReplacement(pod *corev1.Pod) bool {
	return slices.ContainsFunc(h.run.Owner.Machines, func(m model.Machine) bool { return m.Node == pod.Spec.NodeName && m.Role == v1alpha1.RoleReplacement })
}

// rolloutBegan is a time before the rollout's first new Node and its first drain.
func (h harm) rolloutBegan() time.Time {
	began := h.run.now
	for _, m := range h.run.Owner.Machines {
		if m.Role == v1alpha1.RoleReplacement && m.Created.Before(began) {
			began = m.Created
		}
	}
	if h.run.Owner.MaxSurge == 0 || h.run.Owner.MaxUnavailable > 0 {
		// The first drain may come before the first replacement.
		began = began.Add(-durationOr(h.BrokenAfter, defaultBrokenAfter))
	}
	// The Machines alone would give too late a time after a fix, or when another owner began first.
	if recorded := h.run.RolloutBegan; !recorded.IsZero() && recorded.Before(began) {
		return recorded
	}
	return began
}
