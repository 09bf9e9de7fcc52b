package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// replicated is a Deployment or a StatefulSet.
type replicated struct {
	metav1.Object
	kind     string
	selector *metav1.LabelSelector
	replicas int
	minReady time.Duration
	// givenUp is true when its own controller says that it can't make its Pods.
	givenUp bool
	// ordered is true when one broken Pod keeps the next from being made.
	ordered bool
}

// toReplicas names the Deployments and StatefulSets that would lose a Ready Pod while others of theirs are missing.
func (h harm) toReplicas(ctx context.Context, evicted []*corev1.Pod) ([]string, error) {
	var problems []string
	seen := sets.New[string]()
	for _, pod := range evicted {
		if !podstate.Ready(pod) {
			continue
		}
		app, err := h.replicatedOf(ctx, pod)
		if baseline.IgnoreAbsent(err) != nil {
			return nil, err
		}
		if app == nil || h.excepts(app) || app.GetDeletionTimestamp() != nil || app.givenUp && !h.waitsForStuck() {
			continue
		}
		// An add-on's copy for the old version runs out of Nodes by design. The new version's takes over.
		if app.GetLabels()[v1alpha1.AddonVersionLabel] != "" {
			continue
		}
		name := fmt.Sprintf("%s %s", app.kind, nameOf(app))
		if seen.Has(name) {
			continue
		}
		seen.Insert(name)
		available, wanted, err := h.availability(ctx, app)
		if err != nil {
			return nil, err
		}
		if available < wanted {
			problems = append(problems, fmt.Sprintf("%s has %d Pods available on the Nodes that stay, want %d", name, available, wanted))
		}
	}
	return problems, nil
}

// availability wants every replica that isn't on this Node to be available on one that stays.
func (h harm) availability(ctx context.Context, app *replicated) (available, wanted int, err error) {
	all, err := h.activePods(ctx, app.GetNamespace(), app.selector)
	if err != nil {
		return 0, 0, err
	}
	elsewhere := slices.DeleteFunc(slices.Clone(all), func(pod *corev1.Pod) bool { return pod.Spec.NodeName == h.run.node.Name })
	for _, pod := range elsewhere {
		settled := app.minReady == 0 || h.run.now.Sub(podstate.Since(pod)) >= app.minReady
		if podstate.Ready(pod) && settled && h.run.staying(pod.Spec.NodeName) {
			available++
		}
	}
	broken, err := h.countBroken(ctx, elsewhere)
	wanted = app.replicas - (len(all) - len(elsewhere))
	if broken > 0 && app.ordered {
		wanted = min(wanted, len(elsewhere))
	}
	if h.waitsForStuck() && app.replicas > 0 {
		wanted = max(wanted, 1)
	}
	return available, wanted - broken, err
}

// replicatedOf returns nil for a Pod of anything else.
func (h harm) replicatedOf(ctx context.Context, pod *corev1.Pod) (*replicated, error) {
	workload := h.run.Workload.Cached
	if key, ok := podstate.ControllerOf(pod, "StatefulSet"); ok {
		set := &appsv1.StatefulSet{}
		if err := workload.Get(ctx, key, set); err != nil {
			return nil, err
		}
		return &replicated{
			Object: set, kind: "StatefulSet", selector: set.Spec.Selector, replicas: int(ptr.Deref(set.Spec.Replicas, 1)),
			minReady: time.Duration(set.Spec.MinReadySeconds) * time.Second,
			ordered:  set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement,
		}, nil
	}

	key, ok := podstate.ControllerOf(pod, "ReplicaSet")
	if !ok {
		return nil, nil
	}
	set := &appsv1.ReplicaSet{}
	if err := workload.Get(ctx, key, set); err != nil {
		return nil, err
	}
	if key, ok = podstate.ControllerOf(set, "Deployment"); !ok {
		return nil, nil
	}
	deployment := &appsv1.Deployment{}
	if err := workload.Get(ctx, key, deployment); err != nil {
		return nil, err
	}
	return &replicated{
		Object: deployment, kind: "Deployment", selector: deployment.Spec.Selector, replicas: int(ptr.Deref(deployment.Spec.Replicas, 1)),
		minReady: time.Duration(deployment.Spec.MinReadySeconds) * time.Second,
		// The progress deadline runs only in the Deployment's own rollouts, never for an evicted Pod.
		// A ReplicaFailure may be the drain's doing, as when it took the Pods of an admission webhook.
		givenUp: slices.ContainsFunc(deployment.Status.Conditions, func(c appsv1.DeploymentCondition) bool {
			return c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse ||
				c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue && c.LastTransitionTime.Time.Before(h.rolloutBegan())
		}),
	}, nil
}
