package steps

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// comparison is the kind of a default step: it compares the Node with one part of the baseline.
type comparison func(context.Context, *run, *baseline.Baseline) result

func (comparison) validate(Phase, *field.Path) field.ErrorList { return nil }

func (comparison) comparesWithBaseline() bool { return true }

func (c comparison) check(ctx context.Context, r *run) result {
	b, err := r.Baseline()
	if err != nil {
		return errored(err)
	}
	return c(ctx, r, b)
}

func compareCSI(ctx context.Context, r *run, b *baseline.Baseline) result {
	return r.differing(b.MissingCSIDrivers(ctx, r.node))
}

func compareResources(ctx context.Context, r *run, b *baseline.Baseline) result {
	return r.differing(b.MissingResources(ctx, r.node))
}

func compareDevices(ctx context.Context, r *run, b *baseline.Baseline) result {
	return r.differing(b.MissingDevices(ctx, r.node))
}

func compareNode(_ context.Context, r *run, b *baseline.Baseline) result {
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

func compareStaticPods(ctx context.Context, r *run, b *baseline.Baseline) result {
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

// differing is absent for each difference from the baseline that the step doesn't leave out.
func (r *run) differing(differences []baseline.Difference, err error) result {
	if err != nil {
		return errored(err)
	}
	var found []result
	for _, d := range differences {
		if !r.leavesOut(d.Name) {
			found = append(found, r.absent("%s", d.Text).about(d.Name))
		}
	}
	return worst(found...)
}

// leavesOut reports whether a difference is accepted, excepted, or another step's.
func (r *run) leavesOut(d v1alpha1.Difference) bool {
	return r.step.leavesOut.Has(d) || r.Accepted.Has(string(d))
}
