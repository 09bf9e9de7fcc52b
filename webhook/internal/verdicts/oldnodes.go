package verdicts

import (
	"context"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// rememberOldNodes keeps in the record, for as long as a rollout runs, what worked on its incumbents.
func (o *ownerCheck) rememberOldNodes(ctx context.Context) error {
	if o.owner.Record == nil {
		return nil
	}
	spec := *o.owner.Record.Spec.DeepCopy()
	switch {
	case !o.inRollout || !slices.ContainsFunc(o.steps, steps.Step.LikeOldNodes):
		if spec.OldNodes == nil || o.arriving() {
			return nil
		}
		spec.OldNodes = nil
	case o.remembered() != nil, slices.ContainsFunc(o.incumbents(), func(m model.Machine) bool { return m.Node == "" && m.Healthy() }):
		return nil
	default:
		old, ok := o.inferFromIncumbents(ctx)
		if !ok {
			o.checkAgainIn(retrySoon)
			return nil
		}
		spec.OldNodes = &old
	}
	return o.owner.StoreSpec(ctx, o.client, spec)
}

func (o *ownerCheck) inferFromIncumbents(ctx context.Context) (v1alpha1.OldNodes, bool) {
	old, err := steps.Infer(ctx, o.workload().Cached, nodesOf(o.incumbents()))
	old.Generations = sets.List(generationsOf(o.incumbents()))
	return old, err == nil
}

// remembered returns what the record holds, unless that is from an earlier rollout whose end we missed.
func (o *ownerCheck) remembered() *v1alpha1.OldNodes {
	old := o.owner.Recorded().Spec.OldNodes
	if old == nil || !sets.New(old.Generations...).IsSuperset(generationsOf(o.incumbents())) {
		return nil
	}
	return old
}

// likeOldNodes is what was remembered or, outside a rollout, what works on the proven Machines now.
func (o *ownerCheck) likeOldNodes(ctx context.Context) (v1alpha1.OldNodes, error) {
	if old := o.remembered(); old != nil {
		return *old, nil
	}
	if o.inRollout {
		return v1alpha1.OldNodes{}, errors.New("what works on the old Nodes isn't recorded yet")
	}
	return steps.Infer(ctx, o.workload().Cached, nodesOf(slices.DeleteFunc(o.incumbents(), func(m model.Machine) bool {
		memory := steps.Recall(o.owner.Machine(m.Name))
		o.meetGates(m, memory)
		return !memory.Proven()
	})))
}

func (o *ownerCheck) incumbents() []model.Machine {
	return slices.DeleteFunc(slices.Clone(o.rollout.Owner.Machines), func(m model.Machine) bool { return m.Role != v1alpha1.RoleIncumbent })
}

func nodesOf(machines []model.Machine) []string {
	var nodes []string
	for _, m := range machines {
		if m.Node != "" {
			nodes = append(nodes, m.Node)
		}
	}
	return nodes
}

func generationsOf(machines []model.Machine) sets.Set[int64] {
	generations := sets.New[int64]()
	for _, m := range machines {
		generations.Insert(m.Generation)
	}
	return generations
}
