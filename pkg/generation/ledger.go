// Package generation decides which generation each of an owner's Machines belongs to.
package generation

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Ledger is an owner's generations, with every Machine in one.
type Ledger struct {
	owner       model.Owner
	last        int64
	generations []v1alpha1.Generation
}

// Assign gives a generation to each Machine that has none. The record may be empty or behind
// the labels: the plugin has none, and a restore may bring an old one.
func Assign(owner model.Owner, record v1alpha1.MachineRolloutSpec) Ledger {
	owner.Machines = slices.Clone(owner.Machines)
	l := Ledger{owner: owner, last: record.LastGeneration, generations: record.DeepCopy().Generations}
	for _, g := range l.generations {
		l.last = max(l.last, g.Number)
	}
	for i := range owner.Machines {
		m := &owner.Machines[i]
		if m.Generation = cmp.Or(m.Generation, l.givenTo(*m)); m.Generation != 0 {
			l.note(*m)
		}
	}

	// A MachineSet's Machines may all be younger than the next one's, so number the sets by their own age.
	ofSet := map[string]int64{}
	for _, set := range owner.Sets {
		if owner.SetPerTemplate && slices.ContainsFunc(owner.Machines, func(m model.Machine) bool { return m.Set == set.Name }) {
			ofSet[set.Name] = l.choose(model.Machine{Set: set.Name})
		}
	}
	for i := range owner.Machines {
		if m := &owner.Machines[i]; m.Generation == 0 {
			if m.Generation = ofSet[m.Set]; m.Generation == 0 {
				m.Generation = l.choose(*m)
			}
			l.note(*m)
		}
	}
	if owner.JudgesMachines {
		l.refreshSources()
		l.noteUnlabelled()
	}
	l.noteGroups()
	return l
}

// Machines returns the owner's Machines, each with its generation.
func (l Ledger) Machines() []model.Machine { return l.owner.Machines }

// Add returns the generation of a Machine that is being created, in the given MachineSet
// if it is a worker, and the ledger that must be stored before it is.
func (l Ledger) Add(set string, now time.Time) (int64, Ledger) {
	l.generations = slices.Clone(l.generations)
	number := l.choose(model.Machine{Set: set, Build: l.owner.Source, Created: now})
	return number, l
}

// Prune forgets the generations that have no Machine and will get none.
func (l Ledger) Prune() Ledger {
	l.generations = slices.DeleteFunc(slices.Clone(l.generations), func(g v1alpha1.Generation) bool {
		if l.hasMembers(g.Number) {
			return false
		}
		if l.owner.SetPerTemplate {
			return l.owner.Set(g.Source).Name == ""
		}
		return !l.awaitsMachine(g)
	})
	return l
}

// Store writes the ledger into a record.
func (l Ledger) Store(record *v1alpha1.MachineRolloutSpec) {
	record.LastGeneration = l.last
	record.Generations = l.Generations()
}

func (l *Ledger) choose(m model.Machine) int64 {
	source, fits := m.Build, func(g v1alpha1.Generation) bool { return g.Source == m.Build }
	switch {
	case l.owner.SetPerTemplate:
		source = m.Set
		fits = func(g v1alpha1.Generation) bool {
			return g.Source == m.Set || slices.ContainsFunc(l.Members(g.Number), func(other model.Machine) bool { return other.Set == m.Set })
		}
	case l.owner.JudgesMachines:
		source = l.owner.Source
		fits = func(g v1alpha1.Generation) bool { return l.takesControlPlaneMachine(g, m) }
	}

	for _, g := range slices.Backward(l.Generations()) {
		if fits(g) {
			return g.Number
		}
	}
	l.last++
	l.generations = append(l.generations, v1alpha1.Generation{Number: l.last, Source: source, Revision: l.owner.Revision})
	return l.last
}

// note makes sure that the ledger knows a Machine's generation, and whether its certificates expired.
func (l *Ledger) note(m model.Machine) {
	l.last = max(l.last, m.Generation)
	i := l.index(m.Generation)
	if i < 0 {
		var source string
		switch {
		case l.owner.SetPerTemplate:
			source = m.Set
		case !l.owner.JudgesMachines: // refreshSources finds a control plane's.
			source = m.Build
		}
		i, l.generations = len(l.generations), append(l.generations, v1alpha1.Generation{Number: m.Generation, Source: source})
	}

	g := &l.generations[i]
	switch listed := slices.Contains(g.Expired, m.Name); {
	case m.ExpiredSince != nil && !listed:
		g.Expired = append(g.Expired, m.Name)
	case listed && !m.Outdated && !m.Unjudged && !m.Deleting:
		// Its certificates were renewed, or rollout.before was taken back.
		g.Expired = slices.DeleteFunc(g.Expired, func(name string) bool { return name == m.Name })
	}
}

// Members returns the Machines of a generation, deleting ones included.
func (l Ledger) Members(number int64) []model.Machine {
	var members []model.Machine
	for _, m := range l.owner.Machines {
		if m.Generation == number {
			members = append(members, m)
		}
	}
	return members
}

func (l Ledger) hasMembers(number int64) bool {
	return slices.ContainsFunc(l.owner.Machines, func(m model.Machine) bool { return m.Generation == number })
}

// awaitsMachine reports whether a generation with no Machine is still the one that the owner would
// make: its first create failed, or its only Machine is being remediated.
func (l Ledger) awaitsMachine(g v1alpha1.Generation) bool {
	return g.Number == l.last && g.Source == l.owner.Source && len(g.Expired) == 0
}

func byNumber(a, b v1alpha1.Generation) int { return cmp.Compare(a.Number, b.Number) }
