package generation

import (
	"cmp"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Generations returns the generations that the ledger knows, lowest first.
func (l Ledger) Generations() []v1alpha1.Generation {
	return slices.SortedFunc(slices.Values(l.generations), byNumber)
}

// Generation returns one generation. If the ledger doesn't know it, that has only its number.
func (l Ledger) Generation(number int64) v1alpha1.Generation {
	if i := l.index(number); i >= 0 {
		return l.generations[i]
	}
	return v1alpha1.Generation{Number: number}
}

// Awaited returns the generations that have no Machine, but would get the owner's next.
func (l Ledger) Awaited() []v1alpha1.Generation {
	return slices.DeleteFunc(l.Prune().generations, func(g v1alpha1.Generation) bool {
		return l.hasMembers(g.Number) || l.owner.Set(g.Source).Outdated
	})
}

// WithGroup returns the ledger in which a generation that it knows has a group, as have those of its Machines that had none.
func (l Ledger) WithGroup(number int64, group string, mode v1alpha1.PlacementMode) Ledger {
	l.generations, l.owner.Machines = slices.Clone(l.generations), slices.Clone(l.owner.Machines)
	g := &l.generations[l.index(number)]
	g.PlacementGroup, g.PlacementMode = group, mode
	l.shareGroup(*g)
	return l
}

// noteGroups takes each generation's group from its Machines, whose labels outlast a lost or restored record.
func (l Ledger) noteGroups() {
	for i := range l.generations {
		g := &l.generations[i]
		members := l.Members(g.Number)
		if i := slices.IndexFunc(members, func(m model.Machine) bool { return m.Group != "" }); i >= 0 && members[i].Group != g.PlacementGroup {
			g.PlacementGroup, g.PlacementMode = members[i].Group, ""
		}
		if slices.ContainsFunc(members, bornUnderApply) {
			g.PlacementMode = v1alpha1.PlacementApply
		}
		if len(members) > 0 && g.PlacementGroup != "" {
			g.PlacementMode = cmp.Or(g.PlacementMode, v1alpha1.PlacementHint)
			l.shareGroup(*g)
		}
	}
}

func bornUnderApply(m model.Machine) bool {
	return m.Placement.Outcome == v1alpha1.PlacementApplied || m.Placement.Outcome == v1alpha1.PlacementMissed
}

func (l Ledger) shareGroup(g v1alpha1.Generation) {
	for i := range l.owner.Machines {
		if m := &l.owner.Machines[i]; m.Generation == g.Number {
			m.Group = cmp.Or(m.Group, g.PlacementGroup)
		}
	}
}

func (l Ledger) index(number int64) int {
	return slices.IndexFunc(l.generations, func(g v1alpha1.Generation) bool { return g.Number == number })
}
