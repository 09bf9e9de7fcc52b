package property_test

import (
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// oracle holds the gate to the rule as docs/how-it-works.md words it. It sees the world as it is at
// every step, and calls nothing in pkg. What no server could know goes in the gate's favour: a
// deletion is judged by what was true during all of its request, and a Node that fails meanwhile still counts.
type oracle struct {
	*world
	step int
	// lastRest is the last step at which each owner was in no rollout.
	lastRest  map[*owner]int
	everyone  []*machine
	deletions []*deletion
	// records has each owner's spec as it was last stored.
	records map[*owner]v1alpha1.MachineRolloutSpec
}

// past is what the oracle remembers of a Machine.
type past struct {
	// conceived and lastServed are steps.
	conceived, lastServed int
	// born is false for the Machines that were there before the server.
	born bool
	// incumbent is true once the server must have seen it outside a rollout.
	incumbent bool
	// rebuilt is true if it may pass for one that the incumbents' MachineSet rebuilt.
	rebuilt bool
	// brokeUnwatched is true if its steps have failed since before the server started.
	brokeUnwatched bool
	// drainable is true once its beforeDelete step has passed.
	drainable     bool
	outdatedSince time.Time
	generation    int64
	// traceless is true if nothing told what it was made from when it got its generation.
	traceless bool
	// spent and delayed say that its deletion fell under the rule's first and second half.
	spent, delayed bool
	// picked is true if a scaler lowered the replicas for it, overridden if the server has seen its override in a rollout.
	picked, overridden bool
	// admitted is true if the webhook allowed its deletion, for whatever reason, unless a rollout overtook that.
	admitted bool
}

// deletion is a DELETE under way.
type deletion struct {
	victim *machine
	caller *actor
	// admitted is true if the webhook was asked, and allowed it.
	admitted bool
	// unguarded is true if that was outside a rollout, where nothing is reserved.
	unguarded bool
	// These have been true ever since it was sent.
	guarded, serving, served, sick, paused, frozen bool
	// beyondSurge is true if it was a scale-down at any time since, floor is the lowest since, and
	// counted are the others that may have served since.
	beyondSurge     bool
	floor           int
	counted         []*machine
	deletingAtFirst []*machine
	// atWork and passesOver have been true ever since too, and working are the others that may have been at work since.
	atWork, passesOver bool
	working            []*machine
}

func (o *oracle) observe() {
	o.step++
	for _, owner := range o.owners {
		if !slices.ContainsFunc(owner.machines, (*machine).outdated) {
			o.lastRest[owner] = o.step
		}
		o.observeOutage(owner)
		for _, m := range owner.machines {
			if m.past.brokeUnwatched = m.past.brokeUnwatched && !m.works; o.mayServe(m) {
				m.past.lastServed = o.step
			}
		}
	}
	for _, d := range o.deletions {
		o.follow(d)
	}
}

func (o *oracle) follow(d *deletion) {
	m, owner := d.victim, d.victim.owner
	d.guarded = d.guarded && slices.ContainsFunc(owner.machines, (*machine).outdated) && !m.Overridden && !m.marked()
	d.serving = d.serving && o.mustServe(m)
	d.served = d.served && m.node == ready && !m.tainted && (m.Served || d.serving)
	d.sick = d.sick && m.node != ready
	d.atWork, d.passesOver = d.atWork && o.mustBeAtWork(m), d.passesOver && passesOver(m)
	d.paused, d.frozen = d.paused && owner.paused, d.frozen && o.rules.frozen && o.now.Before(thaw)
	d.beyondSurge = d.beyondSurge || owner.replicas == 0 || count(owner.machines, (*machine).staying) > owner.replicas+owner.surge
	d.floor = min(d.floor, o.floor(owner))
	for _, other := range owner.machines {
		if other != m && o.mayServe(other) && !slices.Contains(d.counted, other) {
			d.counted = append(d.counted, other)
		}
		if other != m && o.mayBeAtWork(other) && !slices.Contains(d.working, other) {
			d.working = append(d.working, other)
		}
	}
}

func (o *oracle) floor(owner *owner) int {
	floor := 0
	for _, g := range o.rules.gates {
		switch {
		case g.audits:
		case g.percent > 0:
			floor = max(floor, owner.replicas*g.percent/100)
		case g.minServing > 0:
			floor = max(floor, min(g.minServing, owner.replicas))
		default:
			floor = max(floor, owner.replicas-owner.unavailable)
		}
	}
	return floor
}

// mayServe and mustServe differ where the server may have missed the end of a rollout, or a Node's last change.
func (o *oracle) mayServe(m *machine) bool {
	passing := m.Verdict.Result == model.Passed && !m.past.brokeUnwatched
	return m.node == ready && m.staying() && (o.mayBeIncumbent(m) || passing)
}

func (o *oracle) mustServe(m *machine) bool {
	incumbent := m.past.incumbent || m.Role == v1alpha1.RoleIncumbent
	return m.node == ready && !m.tainted && m.staying() && (incumbent || m.Verdict.Result == model.Passed)
}

func (o *oracle) mayBeIncumbent(m *machine) bool {
	return m.past.conceived <= o.lastRest[m.owner] || m.past.rebuilt
}

func (o *oracle) conceived(m *machine) {
	m.past.conceived, m.past.rebuilt = o.step, m.set != nil && m.outdated()
}

func (o *oracle) born(m *machine) {
	m.past.born = true
	// Of one that missed the webhook, nothing tells whether it was outdated when it was made.
	m.past.rebuilt = (m.past.rebuilt || m.outdated() || m.Generation == 0) && slices.ContainsFunc(o.everyone, func(other *machine) bool {
		return other.owner == m.owner && other.template == m.template && o.mayBeIncumbent(other)
	})
	// With no incumbent on record, as in a pool that was empty, the oldest unlabelled ones are taken for them.
	m.past.rebuilt = m.past.rebuilt || m.Generation == 0 && len(m.owner.record.Spec.IncumbentGenerations) == 0
	o.everyone = append(o.everyone, m)
	o.labelled(m)
}

func (o *oracle) serverStarted() {
	for _, m := range o.everyone {
		m.past.brokeUnwatched = !m.works
	}
}

func (o *oracle) asked(a *actor, m *machine) *deletion {
	d := &deletion{victim: m, caller: a, guarded: true, atWork: true, passesOver: true, serving: true, served: true, sick: true, paused: true, frozen: true, floor: o.floor(m.owner)}
	d.deletingAtFirst = where(o.everyone, func(other *machine) bool { return other.Deleting })
	o.deletions = append(o.deletions, d)
	o.follow(d)
	return d
}

func (o *oracle) forget(d *deletion) {
	o.deletions = where(o.deletions, func(other *deletion) bool { return other != d })
}

func (o *oracle) denied(d *deletion, why string) {
	if d.sick {
		o.failf("%s isn't healthy, yet its deletion was denied: %s", d.victim.Name, why)
	}
}

func (o *oracle) deleted(d *deletion) {
	m := d.victim
	if !d.admitted {
		o.unheard(d)
	}
	overtaken := d.unguarded && !d.guarded && slices.ContainsFunc(m.owner.machines, (*machine).outdated)
	if m.past.admitted = d.admitted && !overtaken; !d.admitted || !d.guarded {
		return
	}
	if left := len(d.working); d.atWork && !d.serving && left < d.floor {
		o.failf("deleting %s, which isn't known to fail, breaks the floor: %d are left at work, %d needed", m.Name, left, d.floor)
	}
	if d.atWork && d.passesOver {
		o.failf("%s was deleted in place of a Machine that a scaler picked", m.Name)
	}
	if m.past.spent = d.serving; d.serving {
		left := count(d.counted, func(other *machine) bool { return !other.past.spent })
		if left < d.floor {
			o.failf("deleting %s breaks the floor: %d are left serving, %d needed", m.Name, left, d.floor)
		}
		o.reached["a deletion down to the floor"] = o.reached["a deletion down to the floor"] || left == d.floor
		o.reached["parallel deletions"] = o.reached["parallel deletions"] || left < len(d.counted)
	}
	if m.past.delayed = d.served && !d.beyondSurge; !m.past.delayed {
		return
	}
	deleting := 0
	for _, owner := range o.owners {
		deleting += count(owner.machines, func(other *machine) bool {
			return other.Deleting && (other.past.delayed || slices.Contains(d.deletingAtFirst, other))
		})
	}
	switch limit := o.rules.maxDeleting; {
	case d.paused || d.frozen:
		o.failf("%s has served, and was deleted in a pause or outside the windows", m.Name)
	case limit > 0 && deleting >= limit:
		o.failf("%s was deleted beside %d others, with maxDeleting %d", m.Name, deleting, limit)
	case o.rules.beforeDelete && !m.past.drainable:
		o.failf("%s was deleted, though its beforeDelete step has never passed", m.Name)
	}
}

// labelled checks a Machine's generation against all that its owner has ever had.
func (o *oracle) labelled(m *machine) {
	if m.past.generation != 0 && m.past.generation != m.Generation {
		o.failf("the generation of %s changed from %d to %d", m.Name, m.past.generation, m.Generation)
	}
	if m.past.generation == m.Generation {
		return
	}
	// docs/generations.md has this limit.
	m.past.generation, m.past.traceless = m.Generation, m.owner.controlPlane && m.dismantled && !m.Outdated
	for _, other := range o.everyone {
		if other == m || other.owner != m.owner || other.Generation == 0 || m.past.traceless || other.past.traceless {
			continue
		}
		switch shared, alike := other.Generation == m.Generation, other.template == m.template && other.set == m.set; {
		case shared && !alike:
			o.failf("generation %d is reused: %s is of template %d, and %s of %d", m.Generation, other.Name, other.template, m.Name, m.template)
		case !shared && alike && m.set != nil:
			o.failf("%s and %s of %s have the generations %d and %d", other.Name, m.Name, m.Set, other.Generation, m.Generation)
		}
	}
}

// settled is called when the server is up and nothing is left to do, in a hold or not.
func (o *oracle) settled() {
	if o.stuck != nil {
		o.stuckIsReported()
		return // Cluster API itself waits for that Machine, so nothing else is owed.
	}
	for _, owner := range o.owners {
		o.readyForAnOutage(owner)
		o.refilled(owner)
		o.listed(owner)
		for _, m := range owner.machines {
			resting := o.lastRest[owner] == o.step
			if m.past.overridden = m.Overridden && (m.past.overridden || m.OverrideSeen != ""); resting && (m.past.overridden || m.ChosenByUs && o.mustServe(m)) {
				o.failf("%s keeps an override or our delete-machine after its rollout", m.Name)
			}
			m.past.incumbent = m.past.incumbent || o.lastRest[owner] == o.step
			if m.Generation == 0 || m.guarded != (len(o.gates) > 0) {
				o.failf("%s is never labelled", m.Name)
			}
			if m.marked() && !owner.controlPlane && !owner.onDelete && o.holdsUp(owner) {
				o.failf("%s failed its MachineHealthCheck, and the hold keeps it from being repaired", m.Name)
			}
		}
	}
}

// holdsUp reports whether the gate keeps a MachineDeployment from going on. To deny only a person doesn't.
func (o *oracle) holdsUp(owner *owner) bool {
	return owner.record.Status.Phase != v1alpha1.PhaseProgressing && slices.ContainsFunc(owner.machines, func(m *machine) bool {
		unwanted := count(owner.machines, func(other *machine) bool { return other.set == m.set }) > m.set.replicas
		return unwanted || !m.outdated() && m.Role != v1alpha1.RoleIncumbent && !o.mustServe(m)
	})
}

// ended is called when nothing is left to do, and every up-to-date Node works.
func (o *oracle) ended() {
	for _, owner := range o.owners {
		status := owner.record.Status
		outdated, available := count(owner.machines, (*machine).outdated), count(owner.machines, (*machine).available)
		if outdated > 0 || available != owner.replicas || len(owner.machines) != owner.replicas || status.Phase != v1alpha1.PhaseIdle {
			o.failf("the rollout of %s doesn't end: it has %d Machines of %d, %d outdated and %d available. It is %s: %s",
				owner.name, len(owner.machines), owner.replicas, outdated, available, status.Phase, status.Message)
		}
	}
}
