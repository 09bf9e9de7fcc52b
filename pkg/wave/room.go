package wave

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/internal/compare"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// share hands out the wave's places to the changes that wait for nothing else. forced are those that a person has let go ahead.
func (w *Wave) share(forced func(*Change) bool) {
	before, places := sets.New(w.Ledger.Places...), sets.New[string]()
	if w.Ledger.Places = nil; w.Spec.MaxConcurrent == nil {
		return
	}
	var queue []*Change
	for _, s := range w.Clusters {
		// An upgrade goes from the control plane to each pool, with a moment in between in which no owner has a change.
		if before.Has(s.Name) && s.Unsettled != "" && !troubled(s) {
			places.Insert(s.Name)
		}
		for _, c := range s.Changes {
			switch {
			case c.going: // A change that is being stopped keeps its place until its record says so.
				places.Insert(s.Name)
			case c.Waits():
				// Another replica may be about to write the turn. That fails once the record has the new message.
				if before.Has(s.Name) && c.Owner != nil && !s.Frozen && c.Owner.Turn.Message != c.message(w.Spec.Name) {
					places.Insert(s.Name)
				}
			case !c.claims:
			case forced(c) || before.Has(s.Name):
				places.Insert(s.Name)
			default:
				queue = append(queue, c)
			}
		}
	}

	// What has begun goes on first, unless it may have given up its place: a stopped rollout no longer shows as stalled.
	yields := w.tolerated() > 0
	slices.SortStableFunc(queue, func(a, b *Change) int {
		return cmp.Or(compare.TrueLast(troubled(a.Cluster), troubled(b.Cluster)), compare.TrueLast(a.begun == yields, b.begun == yields), a.Since.Compare(b.Since))
	})
	var left []*Change
	limit := w.limit()
	for _, c := range queue {
		if places.Has(c.Cluster.Name) || places.Len() < limit {
			places.Insert(c.Cluster.Name)
		} else {
			left = append(left, c)
		}
	}
	if places.Len() == 0 {
		return
	}
	w.Ledger.Places = sets.List(places)
	full := Cause{Reason: NoRoom, Wave: w.Spec.Name, Cluster: w.Ledger.Places[0], Count: places.Len()}
	for _, c := range left {
		c.Cause = full
	}
	if w.Tolerant {
		w.yield(left, full, forced)
	}
}

// yield stops the troubled Clusters whose place another one needs. With maxConcurrent 1 and maxFailing 1, a Cluster that fails would
// otherwise keep the only place for ever. Such a Cluster leaves the ledger at once, and counts for as long as its record says Going.
func (w *Wave) yield(left []*Change, full Cause, forced func(*Change) bool) {
	needed := slices.ContainsFunc(left, func(c *Change) bool { return !troubled(c.Cluster) })
	// Two stalled Clusters would take the place from each other for ever.
	neededToBegin := slices.ContainsFunc(left, func(c *Change) bool { return !troubled(c.Cluster) && !c.begun })
	yielding := sets.New[string]()
	for _, s := range w.Clusters {
		if !needed || !troubled(s) || s.State == Stalled && !neededToBegin || s.Frozen ||
			!slices.ContainsFunc(s.Changes, func(c *Change) bool { return c.going }) ||
			slices.ContainsFunc(s.Changes, func(c *Change) bool { return c.exempt() || forced(c) }) {
			continue
		}
		yielding.Insert(s.Name)
		for _, c := range s.Changes {
			c.Cause = cmp.Or(c.Cause, full)
		}
	}
	w.Ledger.Places = slices.DeleteFunc(w.Ledger.Places, yielding.Has)
}

// noteStarts makes the record change before each start. Otherwise one replica could start a Cluster's next change
// on its old place, while another replica, which has just seen that Cluster done, gives the place away.
func (w *Wave) noteStarts() {
	var starts []byte
	for _, c := range w.Changes {
		if !c.going && !c.Waits() && c.claims && (c.Owner == nil || c.Owner.Recorded) {
			starts = fmt.Appendln(starts, c.Cluster.Name, c.Since.Unix(), c.Version, cmp.Or(c.Owner, &Owner{}).Ref)
		}
	}
	if len(w.Ledger.Places) == 0 {
		w.Ledger.Starting = ""
	} else if starts != nil {
		w.Ledger.Starting = fmt.Sprintf("%.8x", sha256.Sum256(starts))
	}
}

// auditRoom reports the newest change if more Clusters roll out than maxConcurrent allows.
func (w *Wave) auditRoom() {
	w.Ledger.Places = nil
	if rolling := w.count(func(s *Standing) bool { return s.State == Rolling }); w.Spec.MaxConcurrent != nil && rolling > w.limit() {
		last := slices.MaxFunc(w.Changes, func(a, b *Change) int { return a.Since.Compare(b.Since) })
		last.Cause = cmp.Or(last.Cause, Cause{Reason: NoRoom, Wave: w.Spec.Name, Cluster: last.Cluster.Name, Count: rolling})
	}
}

func (w *Wave) limit() int { return max(w.scaled(w.Spec.MaxConcurrent, true), 1) }

// Unconfirmed returns the Clusters whose place the plan frees, or notes because they seem to be rolling out. No compare-and-swap
// guards either, so a caller with a cache must read those Clusters again, and decide again, before it stores the record.
func (p Plan) Unconfirmed() sets.Set[string] {
	placesOf := func(record v1alpha1.FleetRolloutSpec) sets.Set[string] {
		places := sets.New[string]()
		for _, w := range record.Waves {
			places.Insert(w.Places...)
		}
		return places
	}
	before, after := placesOf(p.stored), placesOf(p.Record)
	names := before.Difference(after)
	for _, c := range p.changesFrom(0) {
		if name := c.Cluster.Name; c.going && after.Has(name) && !before.Has(name) {
			names.Insert(name)
		}
	}
	return names
}
