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
		return !differs(m) && l.awaitsMachine(g)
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

// refreshSources follows edits that outdate no Machine, so that a generation
// is still known to be up to date after its only Machine has gone.
func (l Ledger) refreshSources() {
	for i := range l.generations {
		members := l.witnesses(l.generations[i].Number)
		switch {
		case slices.ContainsFunc(members, differs):
			l.generations[i].Source = ""
		case l.owner.Observed && slices.ContainsFunc(members, func(m model.Machine) bool { return !m.Unjudged }):
			l.generations[i].Source = l.owner.Source
		}
	}
}

// witnesses are the Machines that tell whether a generation is up to date. Cluster API calls a
// deleting Machine up to date once its InfraMachine is gone, since nothing is left to compare.
func (l Ledger) witnesses(number int64) []model.Machine {
	return slices.DeleteFunc(l.Members(number), func(m model.Machine) bool { return m.Deleting && !m.Outdated })
}

// differs reports whether a Machine is outdated by more than its certificates.
func differs(m model.Machine) bool { return m.Outdated && m.ExpiredSince == nil }
