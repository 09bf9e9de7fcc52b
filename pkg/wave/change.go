package wave

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// PlaceKept is how long a Cluster keeps its place for a version that a write has asked for.
const PlaceKept = time.Minute

// Change is an owner's change that hasn't finished, or a requested version.
type Change struct {
	// Cluster is the one that has it.
	Cluster *Standing
	// Owner is nil for a requested version.
	Owner *Owner
	// Since is when it was first seen.
	Since time.Time
	// Version and ID are its identity. With neither, only the order applies.
	Version, ID string
	// Cause is what it waits for, or in Audit mode would wait for. It is zero if the change may go.
	Cause Cause

	// going is true if it has its turn, and begun also if it had one and was stopped.
	going, begun bool
	// claims is false for a version that no write waits for. That takes no place in its wave.
	claims bool
	// further is true if it came in mid-rollout or while another change waited, and has yet to start. Its version may then be that of the change before it.
	further bool
}

func changeOf(s *Standing, o *Owner, now time.Time) *Change {
	t := o.Turn
	return &Change{
		Cluster: s, Owner: o, Since: cmp.Or(t.Since, stamp(now)).Time, Version: o.Version, ID: s.ID,
		going: t.State == v1alpha1.TurnGoing, begun: t.State != v1alpha1.TurnWaiting, claims: true,
		further: (t.Begun || t.Amends) && t.State == v1alpha1.TurnWaiting,
	}
}

func requestOf(s *Standing, now time.Time) *Change {
	r := s.Request
	asked := r.Turn.AskedAt != nil && now.Before(r.Turn.AskedAt.Add(PlaceKept))
	going := asked && r.Turn.State == v1alpha1.UpgradeTurnGoing
	return &Change{Cluster: s, Since: r.Since, Version: r.Version, ID: ptr.Deref(r.ID, s.ID), going: going, begun: going, claims: asked}
}

// Name is what a person approves or skips the change by. It is empty if the change has only its time to tell it from others.
func (c *Change) Name() string {
	if c.further {
		return c.freshID()
	}
	return cmp.Or(c.freshID(), c.Version)
}

// Waits reports whether the change is kept from rolling out.
func (c *Change) Waits() bool { return c.Cause.Reason != "" }

// freshID is empty if the Cluster has finished a rollout under this ID before. What was allowed then doesn't count again.
func (c *Change) freshID() string {
	owners := c.Cluster.Owners
	under := func(o Owner) bool { return lastFinished(o.Turn).ID == c.ID }
	if c.Owner != nil && under(*c.Owner) || c.Owner == nil && len(owners) > 0 && under(owners[0]) {
		return ""
	}
	// An upgrade goes from one owner to the next, so another owner's end just now is part of the same change.
	var earlier, justNow bool
	for _, o := range owners {
		if end := o.Turn.SoakSince; end != nil && under(o) {
			earlier = earlier || end.Add(c.Cluster.headStart).Before(c.Since)
			justNow = justNow || c.Version != "" && end.Sub(c.Since).Abs() <= c.Cluster.headStart
		}
	}
	if earlier && !justNow {
		return ""
	}
	return c.ID
}

// anonymous reports whether the order applies to the change. A version or an ID that it shares with an earlier change applies as well.
func (c *Change) anonymous() bool { return c.Name() == "" }

func (c *Change) identity() identity { return identity{c.Version, c.ID, c.anonymous()} }

// renames reports whether the change is a version whose write gives the Cluster a new ID. That ID then stands for the owners' waiting changes too.
func (c *Change) renames() bool { return c.ID != c.Cluster.ID && c.freshID() != "" }

// prepared reports whether the change is a version that nobody has tried to write. No wave is busy with that.
func (c *Change) prepared() bool { return c.Owner == nil && c.Cluster.Request.Prepared }

func (c *Change) exempt() bool { return c.Owner != nil && c.Owner.Turn.Exempt != "" }

func (c *Change) revises() bool { return c.Owner != nil && revises(c.Owner.Turn) }

func (c *Change) coveredBy(g v1alpha1.Grant) bool {
	if c.anonymous() {
		return g.UpTo != nil && !c.Since.After(g.UpTo.Time)
	}
	return slices.Contains(g.Changes, c.Name()) || c.Version != "" && !c.further && slices.Contains(g.Changes, c.Version)
}
