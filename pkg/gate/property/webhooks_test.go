package property_test

import (
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
)

const (
	// webhookTimeout is the webhooks' timeoutSeconds, and requestTimeout what the API server gives a whole DELETE.
	webhookTimeout = 10 * time.Second
	requestTimeout = 34 * time.Second
	// longestBackoff is that of controller-runtime's rate limiter.
	longestBackoff = 1000 * time.Second
)

// create sends a new Machine through the mutating webhook. A control plane's InfraMachine goes first. A worker's
// does too, but gets what the Machine would.
func (w *world) create(a *actor, m *machine) bool {
	o := m.owner
	if o.controlPlane {
		w.mutate(a, m, func(rollout gate.Rollout, read *record) bool {
			place := rollout.Place(m.Set)
			stored := w.storeSpec(a, o, read, place.Record)
			if stored {
				m.infraGeneration = place.Generation.Number
			}
			return stored
		})
		a.pause()
	}
	w.mutate(a, m, func(rollout gate.Rollout, read *record) bool { return w.stamp(a, m, rollout, read) })
	if a.pause(); w.loses() || m.set != nil && m.set.gone {
		w.logf("  creating %s fails", m.Name)
		w.reached["a failed create"], a.again = true, true
		return false
	}
	m.Created = w.now
	o.machines = append(slices.Clone(o.machines), m)
	w.logf("  %s is created from template %d: generation %d, %s", m.Name, m.template, m.Generation, m.Role)
	w.written(m)
	w.oracle.born(m)
	return true
}

// mutate is a call of the mutating webhook, which fails open. It decides again for as long as that loses a race.
func (w *world) mutate(a *actor, m *machine, decide func(gate.Rollout, *record) bool) {
	i, server, began := slices.Index(w.owners, m.owner), w.server, w.now
	if server != nil && m.set != nil {
		s := w.readWithoutMachines(a)
		if rollouts, _ := w.assess(s); !rollouts[i].StampNeedsMachines(m.Set) {
			w.reached["a birth with no list of Machines"] = true
			if w.server == server && w.now.Sub(began) <= webhookTimeout && !decide(rollouts[i], &s.records[i]) {
				w.failf("%s needed a write after all", m.Name)
			}
			return
		}
	}
	for ; server != nil; w.reached["a birth that lost a race"] = true {
		s := w.readLive(a)
		rollouts, _ := w.assess(s)
		if w.server != server || w.now.Sub(began) > webhookTimeout || decide(rollouts[i], &s.records[i]) {
			return
		}
	}
}

// stamp follows the stamper's label.
func (w *world) stamp(a *actor, m *machine, rollout gate.Rollout, read *record) bool {
	o, number, spec := m.owner, m.infraGeneration, read.Spec
	if number == 0 {
		place := rollout.Place(m.Set)
		number, spec = place.Generation.Number, place.Record
	}
	if generation.IsFirst(rollout.Owner, number) {
		a.pause()
		source := sourceOf(o.template)
		if m.template != o.template {
			source, w.reached["a first Machine that a change overtook"] = "", true
		}
		spec = generation.ConfirmSource(spec, number, source)
	}
	if !w.storeSpec(a, o, read, spec) {
		return false
	}
	m.Generation = number
	m.stamp(rollout.BornWith(m.Set, number))
	return true
}

func (m *machine) stamp(s gate.Stamp) {
	m.guarded, m.Role, m.Served, m.HasReadinessGate = s.Guarded, s.Role, s.Served, s.HasReadinessGate
	m.inOutage = s.InOutage
	m.OverrideSeen, m.Overridden = s.Lapses.OverrideSeen, m.Overridden && !s.Lapses.Override
	if s.Lapses.Choice {
		m.Chosen, m.ChosenByUs, m.JamClearedAt = false, false, nil
	}
}

// delete is a DELETE as the API server handles it. It reports whether the Machine is deleting.
func (w *world) delete(a *actor, m *machine) bool {
	if m.Deleting {
		return true
	}
	began, deletion := w.now, w.oracle.asked(a, m)
	defer w.oracle.forget(deletion)

	// The matchConditions. If the Machine changes meanwhile, it is validated again.
	for version := -1; version != m.version && !m.Overridden && !m.marked() && !m.Deleting; a.pause() {
		version = m.version
		server, failsClosed := w.server, m.failsClosed()
		decision, answered := w.guard(a, m, server)
		switch {
		case !answered && !failsClosed:
			w.logf("  DELETE %s needs no answer", m.Name)
			continue
		case !answered:
			w.logf("  DELETE %s gets no answer", m.Name)
			w.oracle.unanswered(deletion)
			// A server that starts wakes Cluster API. One that was only slow leaves that to the backoff.
			a.again = a.again || server != nil && w.server == server
			if m.besideHeld() {
				a.wakeAt(w.now.Add(longestBackoff))
			}
			return false
		case !decision.Allowed():
			w.logf("  DELETE %s is denied: %s", m.Name, decision.Why)
			w.reached["a hold: "+string(decision.Reason)] = true
			w.reached["a denial before the labels"] = w.reached["a denial before the labels"] || m.inOutage == v1alpha1.InOutageAllow
			w.oracle.denied(deletion, decision.Why)
			return false
		}
		w.logf("  DELETE %s is allowed: %s", m.Name, decision.Reason)
		deletion.admitted, deletion.unguarded = true, decision.Reason == gate.Unguarded
	}
	if w.loses() || w.now.Sub(began) > requestTimeout {
		w.logf("  DELETE %s is lost", m.Name)
		w.reached["a reservation with no deletion"], a.again = true, true
		return false
	}
	if !m.Deleting {
		w.logf("  %s is deleting", m.Name)
		w.oracle.deleted(deletion)
		m.Deleting, m.owner.evicted = true, m.owner.evicted || m.outdated()
		w.written(m)
	}
	return true
}

// besideHeld reports whether its MachineSet or control plane has a denial on record. A server that starts
// takes that for the victim, and wakes nobody.
func (m *machine) besideHeld() bool {
	return slices.ContainsFunc(m.owner.record.Status.Requests, func(request v1alpha1.DeletionRequest) bool {
		other := m.owner.machine(request.Machine)
		return other != nil && other != m && other.set == m.set && request.State == v1alpha1.RequestHeld
	})
}

// person deletes Machines by hand, and doesn't try again.
type person struct {
	victims []*machine
	actor   *actor
}

func (w *world) addPerson() {
	p := &person{}
	w.people = append(w.people, p)
	p.actor = w.spawn(func() int { return len(p.victims) }, func(a *actor) {
		for len(p.victims) > 0 {
			victim := p.victims[0]
			p.victims = p.victims[1:]
			w.delete(a, victim)
			a.pause()
		}
		a.seen = 0
	})
}
