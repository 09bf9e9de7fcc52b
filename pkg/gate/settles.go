package gate

import (
	"time"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Settles reports whether a decision that was made from a cache may stand without a live read. The cache must
// show the Machine as the request does, and an admission must still be reserved by compare-and-swap.
func (r Rollout) Settles(m model.Machine, d Decision) bool {
	if !r.allLabelled() {
		return false
	}
	request, asked := r.Request(m)
	held := asked && request.State == v1alpha1.RequestHeld
	if !d.Allowed() {
		// The controller releases what is on record as held. After a wake, the cached record may be behind.
		return held && m.ReleasedAt.Before(request.Time.Time) && equality.Semantic.DeepEqual(r.Note(m, d), r.Record.Status)
	}
	// A deletion from before the rollout has no reservation. A cache that shows a Machine born since shows that too.
	caughtUp := r.has(func(other model.Machine) bool { return other.Role == v1alpha1.RoleReplacement && !other.Outdated })
	// The record may say that the Machines were checked again before the cache shows one that failed.
	if recheck := r.Record.Status.Recheck; recheck != nil && r.has(func(other model.Machine) bool {
		return other.Role == v1alpha1.RoleReplacement && !other.VerdictSince.After(recheck.Time.Add(time.Second)) // Both are rounded down.
	}) {
		return false
	}
	// With a reservation of its own there may be nothing to write, and so no swap to fail on a stale record.
	return d.Reason == Admitted && m.Outdated && caughtUp && !held && !r.reserved[m.UID] && !r.SharesBudget() && r.Audit(m).Allowed()
}

// Joins returns the generation on record that a new object may be given from a cache, if there is one. A control plane
// calls its Machines outdated in the moment before it makes the next, so they must have been read afresh: but see Follows.
func (r Rollout) Joins(set string) (number int64, ok bool) {
	// One write may change a MachineSet's template and have it make a Machine. An old MachineSet's Machine
	// is an incumbent, unless a rollback has just made that set current.
	if !r.allLabelled() || !r.Owner.RollsOut() || r.Owner.Set(set).Outdated || r.MayHideARollout() {
		return 0, false
	}
	p := r.Place(set)
	// For a control plane's generation with no Machine, the spec decides, and the cache's may be old.
	return p.Generation.Number, !p.First && !generation.IsFirst(r.Owner, p.Generation.Number) && equality.Semantic.DeepEqual(p.Record, r.Record.Spec)
}

// Follows reports whether a control-plane Machine may be labelled from a cache alone, after its InfraMachine got a generation.
// None of that generation was outdated then, so if there is no other, no rollout had begun that the cache doesn't show.
func (r Rollout) Follows(infraGeneration int64) bool {
	number, ok := r.Joins("")
	return ok && number == infraGeneration && (r.inRollout || !r.has(func(m model.Machine) bool { return m.Generation != number }))
}

// allLabelled reports whether no Machine's generation has to be worked out, which takes further reads.
func (r Rollout) allLabelled() bool {
	return !r.has(func(m model.Machine) bool { return m.Unlabelled })
}
