// Package wave decides in which order the Clusters of a FleetGate roll out. It takes plain values and a time, and has no client.
//
// Follow keeps each owner's turn, from that owner's objects alone. Decide takes the turns of the whole fleet, and says which may go.
package wave

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// DefaultHeadStart is a FleetGate's headStart unless it says otherwise.
const DefaultHeadStart = 2 * time.Minute

// Plan is a FleetGate at one moment, and what must be written for it.
type Plan struct {
	Fleet     *v1alpha1.FleetGate
	HeadStart time.Duration
	Waves     []*Wave
	// Record must be stored, by compare-and-swap, before any of the Edits is made. It has the places that they rest on.
	Record v1alpha1.FleetRolloutSpec
	// Edits are those that start or stop a rollout first, and then those that only change a message or end a watch.
	Edits []Edit
	// Next is when time alone may change the plan, or zero.
	Next time.Time

	stored v1alpha1.FleetRolloutSpec
	now    time.Time
}

// Decide works out who may roll out. The members must be sorted by name, and the plan points into them.
// exists says whether a Cluster exists, in a wave or not.
func Decide(fleet *v1alpha1.FleetGate, record v1alpha1.FleetRolloutSpec, members []Member, exists func(name string) bool, now time.Time) Plan {
	p := Plan{Fleet: fleet, Record: *record.DeepCopy(), stored: record, now: now}
	p.HeadStart = ptr.Deref(fleet.Spec.HeadStart, metav1.Duration{Duration: DefaultHeadStart}).Duration
	p.group(members)

	for i, w := range p.Waves {
		last := i == len(p.Waves)-1
		if last {
			w.Ledger = v1alpha1.WaveLedger{Name: w.Spec.Name, Places: w.Ledger.Places, Starting: w.Ledger.Starting, Revised: w.Ledger.Revised} // No wave goes by the rest.
		} else {
			w.noteGone(exists, p.skippedAfter(i))
		}
		w.assess()
		w.noteRevision(p.changesFrom(i))
		if !last {
			w.revoke()
			p.wakeAt(w.earn(p.changesFrom(i + 1))...)
		}
		p.decideWave(i)
	}

	p.Record.Waves = nil
	for _, w := range p.Waves {
		if !equality.Semantic.DeepEqual(w.Ledger, v1alpha1.WaveLedger{Name: w.Spec.Name}) {
			p.Record.Waves = append(p.Record.Waves, w.Ledger)
		}
	}
	p.chronicle()
	// A grant that names its change may be given before that has come.
	p.Record.Grants = slices.DeleteFunc(p.Record.Grants, func(g v1alpha1.Grant) bool { return len(g.Changes) == 0 && !p.inUse(g) && !p.frozen() })
	p.planEdits()
	return p
}

func (p *Plan) group(members []Member) {
	for _, spec := range p.Fleet.Spec.Waves {
		w := &Wave{Spec: spec, Ledger: v1alpha1.WaveLedger{Name: spec.Name}, headStart: p.HeadStart, now: p.now, held: map[identity]Cause{}, stopped: map[identity]Cause{}}
		if i := slices.IndexFunc(p.Record.Waves, func(l v1alpha1.WaveLedger) bool { return l.Name == spec.Name }); i >= 0 {
			w.Ledger = p.Record.Waves[i]
		}
		for i := range members {
			if members[i].Wave == spec.Name {
				s := standingOf(&members[i], w.soak(), p.HeadStart, p.now)
				w.Clusters, w.Changes = append(w.Clusters, s), append(w.Changes, s.Changes...)
				if w.changedAt = latest(w.changedAt, s.changedAt()); s.changing() {
					p.wakeAt(s.SoakUntil, s.changedAt().Add(p.HeadStart))
				}
			}
		}
		p.Waves = append(p.Waves, w)
	}
}

func (p *Plan) decideWave(i int) {
	w := p.Waves[i]
	var failing Cause
	if w.count(failed) > w.scaled(w.Spec.MaxFailing, false) {
		failing = causeAmong(w.Spec.Name, w.Clusters, failed)
	}
	for _, c := range w.Changes {
		allowed := p.allowanceOf(i, c)
		switch {
		case c.exempt() && (p.Enforced() || c.Owner.Turn.Exempt != v1alpha1.ExemptUpgrade):
		case c.going && p.Enforced():
			c.Cause = p.stop(i, c, allowed)
		default:
			if c.Cause = p.wait(i, c, allowed); !c.Waits() && !allowed.forced {
				c.Cause = p.waitInOwnWave(i, c, allowed, failing)
			}
		}
		if c.Owner == nil && !allowed.forced && !c.renames() {
			c.Cause = cmp.Or(c.Cause, c.Cluster.waitOfOwners())
		}
		p.wakeAt(c.Cause.Until)
	}
	if p.Enforced() {
		w.share(func(c *Change) bool { return p.allowanceOf(i, c).forced })
	} else {
		w.auditRoom()
	}
	w.noteStarts()
}

// stop returns the failure that stops a change which has its turn.
func (p *Plan) stop(i int, c *Change, allowed allowance) (cause Cause) {
	if allowed.forced {
		return Cause{}
	}
	for _, earlier := range p.Waves[max(allowed.from, 0):i] {
		cause = cmp.Or(cause, earlier.stops(c))
	}
	return cause
}

// wait returns what a change must wait for before its own wave has a say.
func (p *Plan) wait(i int, c *Change, allowed allowance) Cause {
	w := p.Waves[i]
	switch {
	case p.Paused():
		return Cause{Reason: FleetPaused, Wave: w.Spec.Name}
	case c.Cluster.Frozen || c.Owner != nil && c.Owner.Paused:
		return Cause{Reason: OwnPause, Wave: w.Spec.Name}
	case allowed.forced:
		return Cause{}
	}
	var headStart Cause
	since := c.Since
	if c.Owner != nil && c.ID != "" {
		since = latest(since, c.Cluster.IDSince) // A name that has soaked mustn't start the change that it is about to replace.
	}
	if until := since.Add(p.HeadStart); i > max(allowed.from, 0) && until.After(p.now) && !c.continuesUpgrade() {
		headStart = Cause{Reason: HeadStart, Wave: w.Spec.Name, Until: until}
		p.wakeAt(until)
	}
	for _, earlier := range p.Waves[max(allowed.from, 0):i] {
		// In the head start, it is no fault that an earlier wave doesn't have the change yet.
		switch cause := earlier.holds(c); {
		case cause.Reason == ChangeMissing:
			return cmp.Or(headStart, cause)
		case cause.Reason != "":
			return cause
		}
	}
	return headStart
}

// waitOfOwners is what a version must wait for too, since an upgrade makes its Machines from the templates that wait.
func (s *Standing) waitOfOwners() Cause {
	for _, c := range s.Changes {
		if c.Owner != nil && c.Waits() && c.Cause.Reason != OwnPause {
			return c.Cause
		}
	}
	return Cause{}
}

// continuesUpgrade reports whether a pool gets the version that its control plane has just had a turn for.
func (c *Change) continuesUpgrade() bool {
	return c.Owner != nil && c.Version != "" && !c.further && slices.ContainsFunc(c.Cluster.Owners, func(o Owner) bool {
		return o.Turn.Exempt == v1alpha1.ExemptUpgrade && o.Ref != c.Owner.Ref
	})
}

// waitInOwnWave returns what a change must wait for once the earlier waves have let it through, apart from room.
// failing is zero unless more Clusters of the wave fail than it tolerates.
func (p *Plan) waitInOwnWave(i int, c *Change, allowed allowance, failing Cause) Cause {
	w := p.Waves[i]
	if c.begun && p.Enforced() {
		return Cause{}
	}
	// A Cluster's control plane and pools get one commit moments apart. Once one of them rolls, the Cluster has begun.
	starts := allowed.from < i && !slices.ContainsFunc(c.Cluster.Changes, func(other *Change) bool { return other.going && other != c })
	switch {
	case starts && failing.Reason != "" && !failed(c.Cluster): // The change may be what fixes its own Cluster.
		return failing
	case starts && w.bars(c):
		return Cause{Reason: Revised, Wave: w.Spec.Name}
	case w.Spec.Approval != nil && !allowed.approved:
		return Cause{Reason: Approval, Wave: w.Spec.Name}
	default:
		return Cause{}
	}
}

// Enforced is false in Audit mode. Every change then goes, and its Cause is only reported.
func (p Plan) Enforced() bool { return policy.FleetEnforces(p.Fleet) }

// Paused reports whether a person has paused the FleetGate.
func (p Plan) Paused() bool {
	return metav1.HasAnnotation(p.Fleet.ObjectMeta, v1alpha1.PausedAnnotation)
}

// frozen reports whether some Cluster may be in a move, and show fewer changes than it has.
func (p Plan) frozen() bool {
	return slices.ContainsFunc(p.Waves, func(w *Wave) bool {
		return len(w.Ledger.Gone) > 0 || slices.ContainsFunc(w.Clusters, func(s *Standing) bool { return s.Frozen })
	})
}

// changesFrom returns the changes of a wave and of those after it.
func (p Plan) changesFrom(wave int) []*Change {
	var changes []*Change
	for _, w := range p.Waves[wave:] {
		changes = append(changes, w.Changes...)
	}
	return changes
}

func (p *Plan) wakeAt(times ...time.Time) {
	for _, t := range times {
		if t.After(p.now) && (p.Next.IsZero() || t.Before(p.Next)) {
			p.Next = t
		}
	}
}
