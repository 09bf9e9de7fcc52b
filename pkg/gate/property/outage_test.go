package property_test

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// failsClosed is the matchCondition that divides the deletions between the two webhooks.
func (m *machine) failsClosed() bool {
	return m.inOutage == v1alpha1.InOutageHold || m.inOutage != v1alpha1.InOutageAllow && m.showsOutdated()
}

// showsOutdated is the Machine's UpToDate condition.
func (m *machine) showsOutdated() bool { return m.Outdated || m.judgedOutdated }

// judgeWorkers is the Machine controller, which sets a worker's UpToDate condition in its own time.
func (w *world) judgeWorkers(a *actor, o *owner) {
	for _, m := range o.machines {
		if outdated := m.outdated(); m.judgedOutdated != outdated {
			m.judgedOutdated = outdated
			w.written(m)
			a.pause()
		}
	}
}

// mayResize is the webhook on a MachineSet's update, which needs only to be answered.
func (w *world) mayResize(o *owner, set *machineSet, replicas, desired int) bool {
	if replicas >= min(set.replicas, desired) || set.inOutage == v1alpha1.InOutageAllow || w.server != nil {
		return true
	}
	if replicas >= set.available {
		o.outage.fromRest = false // The set may pick a Machine that works, and not the one that is unavailable.
		return true
	}
	w.logf("  lowering %s gets no answer", set.name)
	w.reached["an outage: a MachineSet isn't lowered"] = true
	return false
}

// labelSets and wakeDeployment follow package rollouts.
func (w *world) labelSets(a *actor, o *owner, p plan) {
	for _, set := range o.sets {
		if slices.Contains(p.mislabelled, set.name) {
			a.pause()
			set.inOutage = p.rollout.SetsInOutage()
			w.setWritten(o, set)
		}
	}
}

func (w *world) wakeDeployment(a *actor, o *owner, p plan) {
	name, _ := p.rollout.UnheardSet()
	for _, set := range where(o.sets, func(set *machineSet) bool { return set.name == name }) {
		a.pause()
		w.setWritten(o, set)
	}
}

func (w *world) setWritten(o *owner, set *machineSet) {
	set.version++
	o.statusWrites++
	w.specWrites++
}

// throughAnOutage has an owner grow or shrink, get a bad change and maybe lose it again, all with no server.
func (w *world) throughAnOutage(o *owner) {
	w.unstall()
	w.run(500)
	w.stopServer()
	if w.dice.IntN(2) == 0 {
		w.rescale(o)
		w.run(300)
	}
	w.change(o, true)
	if o.judge != nil {
		o.judge.stalled = w.dice.IntN(2) == 0
	}
	w.run(200)
	if w.unstall(); w.dice.IntN(2) == 0 {
		w.rollBack(o)
		w.run(200)
	}
	if w.dice.IntN(4) > 0 {
		w.startServer()
	}
}

// refuseLabels has a Machine made in an outage, and then fails each write of its labels for a while.
func (w *world) refuseLabels(o *owner) {
	w.unstall()
	w.stopServer()
	w.change(o, false)
	unlabelled := func(m *machine) bool { return m.Generation == 0 }
	w.runUntil(func() bool { return slices.ContainsFunc(o.machines, unlabelled) })
	w.unwritable = where(o.machines, unlabelled)
	w.startServer()
	w.run(400)
	w.unwritable = nil
}

// storeGatesWithAChange is one commit, which Cluster API acts on before the server has labelled anything.
func (w *world) storeGatesWithAChange() {
	w.logf("the gates come with a bad change")
	w.applyRules()
	o := w.owners[len(w.owners)-1]
	w.change(o, true)
	w.server.rollouts.stalled = true
	w.deleteByHand(o)
	w.run(300)
}

// outage is what the oracle remembers of an owner.
type outage struct {
	// undisturbed is true while there has been no rollout since the server last had nothing left to do.
	undisturbed bool
	// fromRest is true if the owner was at rest, with no Machine too many, in this outage. A scale-down ends that.
	fromRest bool
	replicas int
}

func (o *oracle) observeOutage(owner *owner) {
	past, resting := &owner.outage, o.lastRest[owner] == o.step
	shrunk := owner.replicas < past.replicas
	past.replicas, past.undisturbed = owner.replicas, past.undisturbed && resting && owner.observed == owner.template
	switch {
	case o.server != nil || shrunk:
		past.fromRest = false
	case resting && !past.fromRest:
		past.fromRest = len(owner.machines) == owner.replicas && !slices.ContainsFunc(owner.machines, func(m *machine) bool {
			return m.Deleting || m.set != nil && m.set.replicas != owner.replicas
		})
	}
}

// unanswered is called when a deletion is refused because no server answers.
func (o *oracle) unanswered(d *deletion) {
	if d.victim.owner.outage.undisturbed {
		o.failf("%s is in no rollout, yet its deletion waits for the server", d.victim.Name)
	}
}

// unheard judges a deletion that went through with no answer from a server.
func (o *oracle) unheard(d *deletion) {
	m := d.victim
	byHand := slices.ContainsFunc(o.people, func(p *person) bool { return p.actor == d.caller })
	switch {
	case !d.guarded:
		o.reached["an outage: a deletion at rest"] = o.reached["an outage: a deletion at rest"] || m.owner.outage.undisturbed && !m.marked()
	case !d.serving || m.inOutage == v1alpha1.InOutageAllow: // The server stopped before it had seen the gate.
	case m.showsOutdated():
		o.failf("%s is outdated, and is lost in an outage", m.Name)
	case m.owner.outage.fromRest && !byHand && !m.Chosen:
		o.failf("a rollout began with no server, and %s is lost in an outage", m.Name)
	}
}

// readyForAnOutage is called when the server has nothing left to do.
func (o *oracle) readyForAnOutage(owner *owner) {
	resting := o.lastRest[owner] == o.step
	owner.outage.undisturbed = resting
	for _, m := range owner.machines {
		if want := !resting && len(o.gates) > 0; m.failsClosed() != want {
			o.failf("in an outage the deletion of %s would wait: %t, want %t", m.Name, !want, want)
		}
	}
}

// recorded is called after each write of a record.
func (o *oracle) recorded(owner *owner) {
	if last := owner.record.Spec.LastGeneration; last > int64(o.names) {
		o.failf("%s has come to generation %d, with fewer Machines than that ever begun", owner.name, last)
	}
	o.identified(owner)
}
