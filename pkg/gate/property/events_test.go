package property_test

import (
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// event is something that people, Nodes or the server do to an owner.
type event struct {
	name   string
	weight int
	happen func(w *world, o *owner)
}

var events = []event{
	{"time passes", 5, func(w *world, _ *owner) {
		d := pick(w, time.Second, 5*time.Second, 8*time.Second, 25*time.Second, time.Minute, 6*time.Minute)
		w.logf("by %s", d)
		w.pass(d)
	}},
	{"a good change", 4, func(w *world, o *owner) { w.change(o, false) }},
	{"a bad change", 4, func(w *world, o *owner) { w.change(o, true) }},
	{"a change to Nodes that take no Pod", 2, func(w *world, o *owner) {
		w.change(o, false)
		o.cramped[o.template] = true
	}},
	{"a rollback", 3, (*world).rollBack},
	{"scaling", 3, (*world).rescale},
	{"steps fail", 5, toMachine(func(m *machine) bool { return m.Role != v1alpha1.RoleIncumbent }, func(w *world, m *machine) { w.setWorks(m, false) })},
	{"steps pass", 3, toMachine(func(m *machine) bool { return !m.works }, func(w *world, m *machine) { w.setWorks(m, true) })},
	{"a Node fails", 3, toMachine(func(m *machine) bool { return m.node == ready }, func(w *world, m *machine) { w.setNode(m, pick(w, notReady, silent)) })},
	{"a Node recovers", 3, toMachine(down, func(w *world, m *machine) { w.setNode(m, ready) })},
	{"a MachineHealthCheck marks", 3, toMachine(func(m *machine) bool { return down(m) && !m.marked() }, func(w *world, m *machine) {
		m.Remediation = model.Remediating
		w.written(m)
	})},
	{"certificates expire", 1, toMachine(func(m *machine) bool { return m.owner.controlPlane }, func(w *world, m *machine) {
		m.expiring = true
		w.written(m)
	})},
	{"someone annotates delete-machine", 2, toMachine((*machine).staying, func(w *world, m *machine) {
		m.Chosen, m.ChosenByUs = true, false
		w.written(m)
	})},
	{"someone overrides", 1, toMachine((*machine).staying, func(w *world, m *machine) {
		m.Overridden = true
		w.written(m)
	})},
	{"a scaler picks a Machine", 3, (*world).scaleDown},
	{"the gate gains an approval", 2, func(w *world, o *owner) {
		for _, m := range o.machines {
			m.unapproved = m.Role == v1alpha1.RoleReplacement
		}
		w.nodeWrites++
	}},
	{"people delete Machines", 4, (*world).deleteByHand},
	// Chance alone would seldom bring a deletion into just these moments.
	{"an admitted DELETE is slow", 3, func(w *world, o *owner) {
		if d := w.awaitAdmission(o); d != nil {
			d.caller.stalled = true
			w.pass(pick(w, 0, 8*time.Second, 25*time.Second))
			w.deleteByHand(d.victim.owner)
			w.run(100)
		}
	}},
	{"the cache misses a deletion", 3, func(w *world, o *owner) {
		if d := w.awaitAdmission(o); d != nil && w.server != nil {
			w.server.leader.ofMachines.resume()
			w.server.leader.ofMachines.stalled, w.provider.stalled = true, true // The drain takes its time.
			w.run(150)
			w.deleteByHand(d.victim.owner)
			w.run(100)
		}
	}},
	{"a drain never ends", 1, (*world).stickADrain},
	{"a change overtakes a member, which comes and goes unseen", 1, (*world).overtake},
	{"Cluster API's backoff ends", 1, (*world).edited},
	{"the pause turns", 1, func(w *world, o *owner) {
		o.paused = !o.paused
		w.specWrites++
	}},
	{"the freeze turns", 1, func(w *world, _ *owner) {
		w.rules.frozen = !w.rules.frozen
		w.applyRules()
	}},
	{"the beforeDelete step turns", 1, func(w *world, _ *owner) {
		w.undrainable = !w.undrainable
		w.nodeWrites++
	}},
	{"the connection turns", 1, func(w *world, _ *owner) {
		w.unreachable = !w.unreachable
		w.nodeWrites++
	}},
	{"the server stops", 1, func(w *world, _ *owner) { w.stopServer() }},
	{"a whole rollout meets an outage", 2, (*world).throughAnOutage},
	{"the labels of a Machine made in an outage can't be written", 1, (*world).refuseLabels},
	{"the server restarts", 3, func(w *world, _ *owner) {
		w.stopServer()
		w.startServer()
	}},
	{"steps fail during a restart", 2, func(w *world, o *owner) {
		passing := func(m *machine) bool { return m.Role == v1alpha1.RoleReplacement && m.Verdict.Result == model.Passed }
		w.runUntil(func() bool { return slices.ContainsFunc(o.machines, passing) })
		w.stopServer()
		toMachine(passing, func(w *world, m *machine) { w.setWorks(m, false) })(w, o)
		w.startServer()
		w.server.verdicts.stalled = true
		w.deleteByHand(o)
		w.run(60)
	}},
}

func pick[T any](w *world, values ...T) T { return values[w.dice.IntN(len(values))] }

func down(m *machine) bool { return m.node == notReady || m.node == silent }

func toMachine(match func(*machine) bool, happen func(*world, *machine)) func(*world, *owner) {
	return func(w *world, o *owner) {
		if matching := where(o.machines, match); len(matching) > 0 {
			m := pick(w, matching...)
			w.logf("to %s", m.Name)
			happen(w, m)
		}
	}
}

func (w *world) rescale(o *owner) {
	switch {
	case !o.controlPlane:
		o.replicas = w.dice.IntN(6)
	case o.surge == 0:
		o.replicas = pick(w, 3, 5)
	default:
		o.replicas = pick(w, 1, 3, 5)
	}
	w.logf("%s to %d", o.name, o.replicas)
	w.edited(o)
}

func (w *world) deleteByHand(o *owner) {
	// A control plane with no member left is beyond Cluster API's help.
	spare := func(m *machine) bool { return m.staying() && (m.outdated() || !m.owner.controlPlane) }
	for _, p := range w.people[:1+w.dice.IntN(len(w.people))] {
		toMachine(spare, func(_ *world, m *machine) { p.victims = append(p.victims, m) })(w, pick(w, o, pick(w, w.owners...)))
	}
}

// overtake changes a control plane while it makes the first Machine of a generation, and has that one deleted while the controller lags.
func (w *world) overtake(o *owner) {
	if !o.controlPlane || w.server == nil {
		return
	}
	w.unstall()
	w.change(o, false)
	names, template := w.names, o.template
	w.runUntil(func() bool { return w.names > names })
	w.change(o, false)
	w.server.rollouts.stalled = true
	overtaken := func(m *machine) bool { return m.template == template }
	w.runUntil(func() bool { return slices.ContainsFunc(o.machines, overtaken) })
	w.people[0].victims = append(w.people[0].victims, where(o.machines, overtaken)...)
	w.run(300)
}

// awaitAdmission starts a rollout if there is none, and runs until the DELETE of a serving Machine is
// admitted and has yet to take effect. It returns nil if that doesn't come about.
func (w *world) awaitAdmission(o *owner) *deletion {
	if w.unstall(); !slices.ContainsFunc(o.machines, (*machine).outdated) {
		w.change(o, false)
	}
	admitted := func(d *deletion) bool { return d.admitted && d.serving }
	if !w.runUntil(func() bool { return slices.ContainsFunc(w.oracle.deletions, admitted) }) {
		return nil
	}
	return where(w.oracle.deletions, admitted)[0]
}

func (w *world) change(o *owner, broken bool) {
	w.reached["a fix"] = w.reached["a fix"] || !broken && o.held()
	o.templates++
	o.template, o.broken[o.templates] = o.templates, broken
	w.logf("%s to template %d", o.name, o.template)
	w.edited(o)
}

// rollBack goes back to a template that some Machine still has.
func (w *world) rollBack(o *owner) {
	toMachine(func(m *machine) bool { return m.template != o.template }, func(w *world, m *machine) {
		w.reached["a rollback of a hold"] = w.reached["a rollback of a hold"] || o.held()
		o.template = m.template
		w.edited(o)
	})(w, o)
}

func (o *owner) held() bool {
	return o.record.Status.Phase == v1alpha1.PhaseHeld || o.record.Status.Phase == v1alpha1.PhaseStalled
}

// finish ends the faults, and then gives each rollout what the promise says that it needs: up-to-date
// Nodes that work. Outdated ones go on failing their steps, and outdated workers that are dead stay so.
func (w *world) finish(cure string) {
	w.logf("the faults end")
	w.flaky, w.unreachable, w.undrainable = false, false, false
	w.nodeWrites++
	if w.server == nil {
		w.startServer()
	}
	w.settle()

	w.logf("the cure: %s", cure)
	for _, o := range w.owners {
		switch cure {
		case "a fix":
			w.change(o, false)
		case "a rollback":
			w.rollBack(o)
		}
		o.paused, o.broken[o.template], o.cramped[o.template] = false, false, false
		w.nodeWrites++
		w.specWrites++
		for _, m := range o.machines {
			if m.template == o.template {
				m.unapproved = false
				w.setWorks(m, true)
			}
			if m.template == o.template || o.controlPlane {
				w.setNode(m, ready)
			}
		}
		if w.oracle.floor(o) >= o.replicas+o.surge && o.replicas > 0 {
			w.logf("the floor is out of reach, and is lowered")
			w.rules.gates = []floorRule{{}}
			w.applyRules()
		}
	}
	w.settle()
	for _, o := range where(w.owners, func(o *owner) bool { return o.onDelete }) {
		w.replaceByHand(o)
	}
	w.oracle.ended()
}

// replaceByHand deletes outdated Machines for as long as one goes, each again once the server has answered.
func (w *world) replaceByHand(o *owner) {
	w.pass(max(thaw.Sub(w.now), 0))
	for before := []*machine(nil); !slices.Equal(before, o.machines); {
		before = o.machines
		for _, m := range where(before, (*machine).outdated) {
			for range 3 {
				w.people[0].victims = append(w.people[0].victims, m)
				w.run(50_000)
			}
			w.settle()
		}
	}
}
