package gate

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Place is the generation and group of an InfraMachine or a Machine that is being created.
type Place struct {
	Generation v1alpha1.Generation
	// First is true when the generation gets its group now.
	First bool
	// Shared is true when it does, and none of the gate's groups was free.
	Shared bool
	// Claimed is true when the group was only just picked from the gate's groups. Another owner may be picking
	// it in the same moment, so store Record, read the Cluster and ask again: at least one of them sees the other.
	Claimed bool
	// Record must be stored before the object is.
	Record v1alpha1.MachineRolloutSpec
}

// Placement returns the rule by which the owner's generations get their groups.
func (r Rollout) Placement() placement.Rule { return placement.For(r.Owner, r.AllGates) }

// Place decides for an object that is being created, in the given MachineSet if it is a worker's.
func (r Rollout) Place(set string) Place { return r.place(set, false) }

// Adopt is Place for a Machine that a move or a restore brings. A generation that it starts is one from before the gate.
func (r Rollout) Adopt(set string) Place { return r.place(set, true) }

func (r Rollout) place(set string, adopted bool) Place {
	number, ledger := r.ledger.Add(set, r.now)
	rule, g := r.Placement(), ledger.Generation(number)

	p := Place{First: g.PlacementMode == ""}
	if p.First {
		choice := rule.Choose(number, r.occupancy)
		beaten := r.occupancy[g.PlacementGroup] > 0 && r.occupancy[choice] == 0
		if beaten || !rule.Gives(number, g.PlacementGroup) {
			g.PlacementGroup, p.Claimed = choice, rule.Pooled()
		}
		p.Shared = r.occupancy[g.PlacementGroup] > 0
	}
	if adopted && p.First && !p.Claimed {
		g.PlacementMode = v1alpha1.PlacementHint
	}
	switch {
	case p.Claimed:
	case rule.Applies(g):
		g.PlacementMode = v1alpha1.PlacementApply
	default:
		g.PlacementMode = cmp.Or(g.PlacementMode, v1alpha1.PlacementHint)
	}
	p.Generation, p.Record = g, *r.Record.Spec.DeepCopy()
	ledger.WithGroup(number, g.PlacementGroup, g.PlacementMode).Store(&p.Record)
	return p
}

// JudgePlacement returns the outcome for a Machine that has none, from its InfraMachine.
func (r Rollout) JudgePlacement(m model.Machine, infra model.InfraMachine) model.Placement {
	return r.Placement().Judge(r.ledger.Generation(m.Generation), m, infra)
}

// WithPlacement returns the verdict of a Machine whose afterCreate steps have the given one, which may be nil.
func (r Rollout) WithPlacement(m model.Machine, steps *v1alpha1.StepsVerdict) *v1alpha1.StepsVerdict {
	rule := r.Placement()
	verdict := rule.Verdict(r.ledger.Generation(m.Generation), m)
	switch {
	case verdict == nil:
		return steps
	case policy.Enforces(rule.Gate) || !r.AllGates.Enforcing():
		return verdict
	case steps == nil || steps.Reason != v1alpha1.PassedReason:
		return steps
	default:
		// An auditing gate beside an enforcing one only reports, as its steps do.
		verdict.Step.AuditReason = verdict.Reason
		return &v1alpha1.StepsVerdict{Status: metav1.ConditionTrue, Reason: v1alpha1.AuditFailedReason, Message: verdict.Message, Step: verdict.Step}
	}
}

// withGroups gives a group to each generation that has Machines and none, as when they missed the webhook.
func withGroups(rollouts []Rollout) []Rollout {
	rules := make([]placement.Rule, len(rollouts))
	for i, r := range rollouts {
		rules[i] = r.Placement()
	}
	occupancy := func(i int) placement.Occupancy {
		if !rules[i].Pooled() {
			return nil
		}
		return occupancyFor(rollouts, i)
	}
	for i := range rollouts {
		r := &rollouts[i]
		for _, g := range r.ledger.Generations() {
			if g.PlacementGroup != "" {
				continue
			}
			members := r.ledger.Members(g.Number)
			if len(members) == 0 {
				continue
			}
			group := placement.ChosenFor(members)
			if !rules[i].Gives(g.Number, group) {
				group = rules[i].Choose(g.Number, occupancy(i))
			}
			r.ledger = r.ledger.WithGroup(g.Number, group, rules[i].ModeFor(members))
		}
		for j, m := range r.ledger.Machines() {
			r.Owner.Machines[j].Group = m.Group
		}
	}
	for i := range rollouts {
		rollouts[i].occupancy = occupancy(i)
	}
	return rollouts
}

// occupancyFor counts the Cluster's Machines. A group that another owner keeps for its next Machine counts as one.
func occupancyFor(rollouts []Rollout, chooser int) placement.Occupancy {
	occupancy := placement.Occupancy{}
	for i, r := range rollouts {
		for _, g := range r.ledger.Generations() {
			occupancy.Count(r.ledger.Members(g.Number))
		}
		if i != chooser {
			for _, g := range r.ledger.Awaited() {
				occupancy[g.PlacementGroup]++
			}
		}
	}
	delete(occupancy, "")
	return occupancy
}
