package generation

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// takesControlPlaneMachine reports whether g was up to date for m when m was made. A control
// plane has no MachineSets, so for a Machine that missed the webhook this is worked out afterwards.
func (l Ledger) takesControlPlaneMachine(g v1alpha1.Generation, m model.Machine) bool {
	members := l.witnesses(g.Number)
	switch {
	case len(members) == 0:
		// At another revision, the spec may have changed and changed back since m was begun.
		return !differs(m) && l.awaitsMachine(g) && g.Revision == l.owner.Revision
	case differs(m):
		return slices.ContainsFunc(members, func(other model.Machine) bool { return differs(other) && other.Build == m.Build })
	case slices.ContainsFunc(members, differs):
		return false
	}
	for _, name := range g.Expired {
		i := slices.IndexFunc(members, func(other model.Machine) bool { return other.Name == name })
		if i < 0 || members[i].ExpiredSince == nil || !members[i].ExpiredSince.After(m.Created) {
			return false
		}
	}
	return true
}

// noteUnlabelled records which Machines have a number but not its label. While the write of the label fails,
// nothing else ties such a Machine to its generation, and each try would take the next number.
func (l Ledger) noteUnlabelled() {
	for i := range l.generations {
		g := &l.generations[i]
		g.Unlabelled = nil
		for _, m := range l.Members(g.Number) {
			if m.Unlabelled {
				g.Unlabelled = append(g.Unlabelled, m.Name)
			}
		}
	}
}

// givenTo returns the number that the record has for an unlabelled Machine, or zero.
func (l Ledger) givenTo(m model.Machine) int64 {
	for _, g := range l.generations {
		if slices.Contains(g.Unlabelled, m.Name) {
			return g.Number
		}
	}
	return 0
}

// refreshSources follows edits that outdate no Machine, so that a generation is still known to be up to date
// after its only Machine has gone. A generation with no source takes no Machine once it is empty.
func (l Ledger) refreshSources() {
	for i := range l.generations {
		g := &l.generations[i]
		members := l.witnesses(g.Number)
		judged := slices.ContainsFunc(members, func(m model.Machine) bool { return !m.Unjudged })
		switch {
		case slices.ContainsFunc(members, func(m model.Machine) bool { return differs(m) || m.Unlabelled }):
			g.Source, g.Revision = "", 0 // The source of a Machine that missed the webhook was never confirmed.
		case !l.owner.Observed:
		case g.Source == l.owner.Source:
			g.Revision = l.owner.Revision
		case !judged:
		case g.Revision == l.owner.Revision:
			g.Source = l.owner.Source
		default:
			// The Machines are read before the spec, so they may have been judged by an earlier one. They are
			// read after the record, so once that has this revision, the next read settles it.
			g.Source, g.Revision = "", l.owner.Revision
		}
	}
}

// IsFirst reports whether a new control-plane Machine would be the only Machine of its generation.
// The source on record is then only a guess: see ConfirmSource.
func IsFirst(owner model.Owner, number int64) bool {
	return owner.JudgesMachines && len(Ledger{owner: owner}.witnesses(number)) == 0
}

// ConfirmSource checks a generation's first Machine against the spec, which may have changed since Cluster API read it.
// source is what the Machine is really made from, or empty if that is unknown. The result must be stored before the Machine is.
func ConfirmSource(record v1alpha1.MachineRolloutSpec, number int64, source string) v1alpha1.MachineRolloutSpec {
	record = *record.DeepCopy()
	record.LastGeneration = max(record.LastGeneration, number) // If the record is too old to know the number, this forces a write, which then conflicts.
	for i := range record.Generations {
		if g := &record.Generations[i]; g.Number == number && g.Source != source {
			g.Source, g.Revision = "", 0
		}
	}
	return record
}

// witnesses are the Machines that tell whether a generation is up to date. Cluster API calls a
// deleting Machine up to date once its InfraMachine is gone, since nothing is left to compare.
func (l Ledger) witnesses(number int64) []model.Machine {
	return slices.DeleteFunc(l.Members(number), func(m model.Machine) bool { return m.Deleting && !m.Outdated })
}

// differs reports whether a Machine is outdated by more than its certificates.
func differs(m model.Machine) bool { return m.Outdated && m.ExpiredSince == nil }
