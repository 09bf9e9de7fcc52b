package steps

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// toBudgets names the PodDisruptionBudgets that would refuse the eviction of one of the Pods.
func (h harm) toBudgets(ctx context.Context, evicted []*corev1.Pod) ([]string, error) {
	budgets, err := budgetsOver(ctx, h.run, evicted)
	if err != nil {
		return nil, err
	}
	var problems []string
	for _, budget := range budgets {
		if h.excepts(&budget) {
			continue
		}
		why, err := h.toBudget(ctx, budget)
		if err != nil {
			return nil, err
		}
		if why != "" {
			problems = append(problems, fmt.Sprintf("PodDisruptionBudget %s %s", nameOf(&budget), why))
		}
	}
	slices.Sort(problems)
	return problems, nil
}

// budgetsOver returns the PodDisruptionBudgets that have a say in the eviction of one of the Pods.
func budgetsOver(ctx context.Context, r *run, evicted []*corev1.Pod) ([]policyv1.PodDisruptionBudget, error) {
	if len(evicted) == 0 {
		return nil, nil
	}
	var budgets policyv1.PodDisruptionBudgetList
	err := r.Workload.Cached.List(ctx, &budgets)
	return slices.DeleteFunc(budgets.Items, func(budget policyv1.PodDisruptionBudget) bool {
		return !slices.ContainsFunc(evicted, func(pod *corev1.Pod) bool { return guards(budget, pod) })
	}), baseline.IgnoreAbsent(err)
}

// guards reports whether the API server would charge a Pod's eviction to a budget.
func guards(budget policyv1.PodDisruptionBudget, pod *corev1.Pod) bool {
	if budget.Namespace != pod.Namespace || pod.Status.Phase == corev1.PodPending || !selects(budget.Spec.Selector, pod) {
		return false
	}
	intact := budget.Status.DesiredHealthy > 0 && budget.Status.CurrentHealthy >= budget.Status.DesiredHealthy
	return podstate.Ready(pod) || !intact && ptr.Deref(budget.Spec.UnhealthyPodEvictionPolicy, "") != policyv1.AlwaysAllow
}

func (h harm) toBudget(ctx context.Context, budget policyv1.PodDisruptionBudget) (string, error) {
	status := budget.Status
	allowed := meta.FindStatusCondition(status.Conditions, policyv1.DisruptionAllowedCondition)
	switch {
	case allowed != nil && allowed.Reason == policyv1.SyncFailedReason:
		if h.waitsForStuck() {
			return "allows no disruption: " + allowed.Message, nil
		}
		return "", nil
	case status.ObservedGeneration < budget.Generation:
		return "allows no disruption until its controller has seen it", nil
	case status.DisruptionsAllowed == 0 && status.DesiredHealthy >= status.ExpectedPods && !h.waitsForStuck():
		// It never will, unless an operator moves the Pod, and those wait for the drain's cordon.
		return "", nil
	}

	pods, err := h.activePods(ctx, budget.Namespace, budget.Spec.Selector)
	if err != nil {
		return "", err
	}
	// The budget still counts the Pods that another Node's drain is about to evict.
	var doomed int32
	for _, pod := range pods {
		_, charged := status.DisruptedPods[pod.Name]
		if podstate.Ready(pod) && !charged && pod.Spec.NodeName != h.run.node.Name && h.run.Leaving.Has(pod.Spec.NodeName) {
			doomed++
		}
	}
	if status.DisruptionsAllowed > doomed {
		return "", nil
	}
	broken, err := h.countBroken(ctx, pods)
	if err != nil || broken > 0 && status.ExpectedPods-int32(broken) <= status.DesiredHealthy {
		return "", err // Even with all its other Pods healthy, it would allow none.
	}
	return fmt.Sprintf("allows no disruption: %d Pods are healthy, want %d", max(status.CurrentHealthy-doomed, 0), status.DesiredHealthy+1), nil
}
