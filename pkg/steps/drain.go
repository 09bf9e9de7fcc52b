package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// drain is what Cluster API would do with a Node's running Pods, each list sorted by name.
// Its own filters page through a live client, which a check that runs on every change can't afford.
type drain struct {
	evicted []*corev1.Pod
	// awaited are left to complete.
	awaited []*corev1.Pod
}

func planDrain(ctx context.Context, r *run, machine *clusterv1.Machine, node string) (drain, error) {
	var plan drain
	if _, excluded := machine.Annotations[clusterv1.ExcludeNodeDrainingAnnotation]; excluded {
		return plan, nil
	}
	pods, err := podstate.On(ctx, r.Workload.Cached, node)
	if err != nil {
		return plan, err
	}
	rules, err := drainRules(ctx, r, machine)
	if err != nil {
		return plan, err
	}
	for _, pod := range pods {
		switch behavior, err := drainBehavior(ctx, r.Workload.Cached, pod, rules); {
		case err != nil:
			return plan, err
		case behavior == clusterv1.MachineDrainRuleDrainBehaviorDrain:
			plan.evicted = append(plan.evicted, pod)
		case behavior == clusterv1.MachineDrainRuleDrainBehaviorWaitCompleted:
			plan.awaited = append(plan.awaited, pod)
		}
	}
	return plan, nil
}

// drainRules returns the Machine's MachineDrainRules, in the order in which they are tried.
func drainRules(ctx context.Context, r *run, machine *clusterv1.Machine) ([]clusterv1.MachineDrainRule, error) {
	var list clusterv1.MachineDrainRuleList
	if err := r.engine.Management.List(ctx, &list, client.InNamespace(machine.Namespace)); err != nil {
		return nil, fmt.Errorf("can't read MachineDrainRules: %w", err)
	}
	rules := slices.DeleteFunc(list.Items, func(rule clusterv1.MachineDrainRule) bool {
		return len(rule.Spec.Machines) > 0 && !slices.ContainsFunc(rule.Spec.Machines, func(s clusterv1.MachineDrainRuleMachineSelector) bool {
			return admits(s.Selector, machine) && admits(s.ClusterSelector, r.Cluster)
		})
	})
	slices.SortFunc(rules, func(a, b clusterv1.MachineDrainRule) int { return cmp.Compare(a.Name, b.Name) })
	return rules, nil
}

func drainBehavior(ctx context.Context, workload client.Reader, pod *corev1.Pod, rules []clusterv1.MachineDrainRule) (clusterv1.MachineDrainRuleDrainBehavior, error) {
	const skip, wait = clusterv1.MachineDrainRuleDrainBehaviorSkip, clusterv1.MachineDrainRuleDrainBehaviorWaitCompleted
	// The drain does remove a Pod that has ended or is ending, but that hurts nothing.
	if _, static := pod.Annotations[corev1.MirrorPodAnnotationKey]; static || !podstate.Active(pod) {
		return skip, nil
	}
	if owner := metav1.GetControllerOf(pod); owner != nil && owner.Kind == "DaemonSet" {
		// An orphan is evicted.
		if err := workload.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: owner.Name}, &appsv1.DaemonSet{}); err == nil || baseline.IgnoreAbsent(err) != nil {
			return skip, err
		}
	}
	switch label := pod.Labels[clusterv1.PodDrainLabel]; {
	case strings.EqualFold(label, string(skip)):
		return skip, nil
	case strings.EqualFold(strings.Replace(label, "-", "", 1), string(wait)):
		return wait, nil
	case len(rules) == 0:
		return clusterv1.MachineDrainRuleDrainBehaviorDrain, nil
	}

	namespace := &corev1.Namespace{}
	if err := workload.Get(ctx, client.ObjectKey{Name: pod.Namespace}, namespace); baseline.IgnoreAbsent(err) != nil {
		return "", err
	}
	for _, rule := range rules {
		if len(rule.Spec.Pods) == 0 || slices.ContainsFunc(rule.Spec.Pods, func(s clusterv1.MachineDrainRulePodSelector) bool {
			return admits(s.Selector, pod) && admits(s.NamespaceSelector, namespace)
		}) {
			return rule.Spec.Drain.Behavior, nil
		}
	}
	return clusterv1.MachineDrainRuleDrainBehaviorDrain, nil
}
