package steps

import (
	"context"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

// nodeBaseline is the step default-node.
type nodeBaseline struct{ onlyDefault }

func (nodeBaseline) baselineList() v1alpha1.DifferenceKind { return v1alpha1.DifferenceCondition }

func (nodeBaseline) check(_ context.Context, r *run) result {
	b, err := r.Baseline()
	if err != nil {
		return errored(err)
	}
	if b.Nodes == 0 {
		return passes()
	}
	// A condition comes first, since it is often the cause of a taint.
	if res := r.differing(append(b.ChangedConditions(r.node), b.NewTaints(r.node)...), nil); !res.passes() {
		return res
	}
	// This also gives a Node with no daemon the time to report a problem.
	ready := baseline.Condition(r.node, corev1.NodeReady)
	if r.OnTrial && r.step.stableFor() > 0 && ready.Status != corev1.ConditionTrue {
		return r.absent("the Node is not Ready")
	}
	return r.trial("the Node must stay Ready", ready.LastTransitionTime.Time, r.step.stableFor())
}
