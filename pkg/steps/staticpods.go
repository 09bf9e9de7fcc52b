package steps

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// staticPods is the step default-static-pods.
type staticPods struct{ onlyDefault }

func (staticPods) baselineList() v1alpha1.DifferenceKind { return v1alpha1.DifferenceStaticPod }

func (staticPods) check(ctx context.Context, r *run) result {
	b, err := r.Baseline()
	if err != nil {
		return errored(err)
	}
	if len(b.StaticPods) == 0 {
		return passes()
	}
	onNode, err := podstate.On(ctx, r.Workload.Cached, r.node.Name)
	if err != nil {
		return errored(err)
	}
	var found []result
	for _, name := range b.StaticPods {
		difference := v1alpha1.DifferenceStaticPod.Named(string(name))
		switch i := slices.IndexFunc(onNode, func(pod *corev1.Pod) bool { return podstate.StaticName(pod) == name }); {
		case r.leavesOut(difference):
		case i < 0:
			found = append(found, r.absent("static Pod %s is not on the Node", name).about(difference))
		default:
			found = append(found, r.judgePod("static Pod "+string(name), onNode[i], 0).about(difference))
		}
	}
	return worst(found...)
}
