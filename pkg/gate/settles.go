package gate

import (
	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Settles reports whether a decision that was made from a cache may stand without a live read. The cache must
// show the Machine as the request does, and an admission must still be reserved by compare-and-swap.
func (r Rollout) Settles(m model.Machine, d Decision) bool {
	request, asked := r.Request(m)
	held := asked && request.State == v1alpha1.RequestHeld
	if !d.Allowed() {
		// The controller releases what is on record as held. After a wake, the cached record may be behind.
		return held && m.ReleasedAt.Before(request.Time.Time) && equality.Semantic.DeepEqual(r.Note(m, d), r.Record.Status)
	}
	// A deletion from before the rollout has no reservation. A cache that shows a Machine born since shows that too.
	caughtUp := r.has(func(other model.Machine) bool { return other.Role == v1alpha1.RoleReplacement && !other.Outdated })
	// With a reservation of its own there may be nothing to write, and so no swap to fail on a stale record.
	return d.Reason == Admitted && m.Outdated && caughtUp && !held && !r.reserved[m.UID] && !r.SharesBudget() && r.Audit(m).Allowed()
}
