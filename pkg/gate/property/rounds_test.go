package property_test

import (
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// call is a request to the validating webhook.
type call struct {
	victim *machine
	began  time.Time

	needsMachines, readTwice bool
	// inRound is true from when a round takes it until that round ends.
	inRound, answered bool
	decision          gate.Decision
}

// guard follows the validating webhook and its queue. A call that no round has taken starts one, so rounds overlap as those of two replicas do.
func (w *world) guard(a *actor, m *machine, server *server) (gate.Decision, bool) {
	if server == nil {
		return gate.Decision{}, false
	}
	c := &call{victim: m, began: w.now, needsMachines: m.failsClosed()}
	server.calls = append(server.calls, c)
	defer func() { server.calls = where(server.calls, func(other *call) bool { return other != c }) }()
	for a.pause(); !c.answered && w.awaits(server, c); {
		if c.inRound {
			a.pause()
		} else {
			w.round(a, server, c)
		}
	}
	return c.decision, c.answered && w.awaits(server, c)
}

func (w *world) awaits(server *server, c *call) bool {
	return w.server == server && w.now.Sub(c.began) <= webhookTimeout
}

// round reads once for all the calls that wait about one MachineSet or control plane, decides on each, and writes once.
func (w *world) round(a *actor, server *server, first *call) {
	o := first.victim.owner
	batch := where(server.calls, func(c *call) bool {
		return !c.inRound && !c.answered && c.victim.owner == o && c.victim.set == first.victim.set
	})
	mark := func(inRound bool) {
		for _, c := range batch {
			c.inRound = inRound
		}
	}
	mark(true)
	defer mark(false)

	read, hasMachines := w.readWithoutMachines, slices.ContainsFunc(batch, func(c *call) bool { return c.needsMachines })
	if hasMachines {
		read = w.readLive
	}
	s, i := read(a), slices.Index(w.owners, o)
	stored, record := s.records[i], &s.records[i]
	var decided []*call
	for _, c := range where(batch, func(c *call) bool { return w.awaits(server, c) }) {
		rollouts, _ := w.assess(s)
		rollout := rollouts[i].WatchedSince(server.started)
		m, listed := rollout.Machine(c.victim.Name)
		switch {
		case !rollout.DeletionNeedsMachines():
			c.decision = gate.Decision{Reason: gate.Unguarded}
			w.reached["a deletion with no list of Machines"] = w.reached["a deletion with no list of Machines"] || !hasMachines && len(s.gates) > 0
		case !hasMachines:
			c.needsMachines = true
			continue
		case rollout.MayHideARollout() && !c.readTwice:
			c.readTwice = true
			continue
		case !listed:
			c.decision = gate.Decision{Reason: gate.Exempt}
		default:
			c.decision = rollout.Decide(m)
			record.Status = rollout.Note(m, c.decision)
			if c.decision.Reason == gate.Admitted && rollout.SharesBudget() && !same(&record.Status, &stored.Status) {
				continue
			}
		}
		decided = append(decided, c)
	}

	reserves := len(record.Status.Reservations) > len(stored.Status.Reservations)
	if !w.storeStatus(a, o, &stored, record.Status) {
		w.reached["an admission that lost a race"] = w.reached["an admission that lost a race"] || reserves
		return
	}
	w.reached["an admission in a shared round"] = w.reached["an admission in a shared round"] || reserves && len(batch) > 1
	for _, c := range decided {
		c.answered = true
	}
}
