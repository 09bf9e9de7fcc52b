package wave

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Member is a Cluster in a wave.
type Member struct {
	// Name is namespace/name.
	Name    string
	Wave    string
	Created time.Time
	// Version is the Kubernetes version that its control plane and at least one of its pools run. It is empty until it runs any.
	Version string
	// ID is its rollout-gate.io/change, and IDSince when the caller first saw that.
	ID      string
	IDSince time.Time

	Deleting bool
	// Frozen is true while Cluster API is paused for the whole Cluster, which then gets no change and shows none.
	Frozen bool
	// Unsettled says why a change may be on its way that no owner shows yet.
	Unsettled string

	Owners []Owner
	// Request is the Kubernetes version that waits to be written, or nil.
	Request *Request
}

// Owner is a control plane or a pool of a Member.
type Owner struct {
	Ref  v1alpha1.OwnerReference
	Turn v1alpha1.Turn
	// Recorded is false if Turn is ahead of the record. Nothing is decided for it until the record has caught up.
	Recorded bool
	// Version is the Kubernetes version that its change is to, if that is another one.
	Version string
	// Paused is true if a person keeps it from rolling out.
	Paused  bool
	Stalled bool
	// Doubted is true if a Node of its finished rollout isn't known to pass.
	Doubted bool
	// Detail says what its rollout waits for, or why a Node doesn't pass.
	Detail string
}

// Request is a Kubernetes version that waits to be written.
type Request struct {
	// Owner is the one whose record has the request.
	Owner   v1alpha1.OwnerReference
	Version string
	// ID is the one that the write would give the Cluster, or nil if the write keeps the Cluster's.
	ID    *string
	Since time.Time
	Turn  v1alpha1.UpgradeTurn
	// Prepared is true if only prepare-version has asked for it.
	Prepared bool
}

// State is how a Cluster stands in its wave. A later one says more than an earlier one.
type State int

// The states of a Cluster.
const (
	Done State = iota
	// Unknown means that it may have a change, or a failing Node, that doesn't show yet.
	Unknown
	Soaking
	Waiting
	Rolling
	// Recovering means that it rolls out a fix or a rollback.
	Recovering
	Deleting
	Paused
	Stalled
	Failing
)

func (s State) String() string {
	return [...]string{"Done", "Unknown", "Soaking", "Waiting", "Rolling", "Recovering", "Deleting", "Paused", "Stalled", "Failing"}[s]
}

// Troubled reports whether a Cluster counts against maxFailing.
func (s State) Troubled() bool { return s >= Recovering }

// Standing is a Member at one moment.
type Standing struct {
	*Member
	State State
	// Detail says more of the state, and may name Machines.
	Detail string
	// SoakUntil is when its soak ends or ended. It is zero if it has none.
	SoakUntil time.Time
	// Changes are those that haven't finished.
	Changes []*Change

	headStart time.Duration
}

func standingOf(m *Member, soak, headStart time.Duration, now time.Time) *Standing {
	s := &Standing{Member: m, headStart: headStart}
	is := func(state State, applies bool, detail string) {
		if applies && state > s.State {
			s.State, s.Detail = state, detail
		}
	}
	is(Unknown, m.Unsettled != "", m.Unsettled)
	is(Paused, m.Frozen, "Cluster API is paused")
	for i := range m.Owners {
		o := &m.Owners[i]
		t, pending := o.Turn, Pending(o.Turn)
		if t.SoakSince != nil {
			s.SoakUntil = latest(s.SoakUntil, t.SoakSince.Add(soak))
		}
		is(Unknown, o.Doubted || !o.Recorded, cmp.Or(o.Detail, "the server has yet to look at it"))
		is(Waiting, pending, "")
		is(Rolling, t.State == v1alpha1.TurnGoing, o.Detail)
		is(Recovering, pending && revises(t), o.Detail)
		is(Paused, pending && o.Paused, o.Detail)
		is(Stalled, pending && o.Stalled, o.Detail)
		is(Failing, t.Failed, o.Detail)
		if pending {
			s.Changes = append(s.Changes, changeOf(s, o, now))
		}
	}
	is(Soaking, s.SoakUntil.After(now), "")
	if m.Deleting {
		s.State, s.Detail, s.Changes = Deleting, "", nil
	} else if m.Request != nil {
		s.Changes = append(s.Changes, requestOf(s, now))
	}
	return s
}

func revises(t v1alpha1.Turn) bool {
	return t.Exempt == v1alpha1.ExemptFix || t.Exempt == v1alpha1.ExemptRollback
}

// runs returns the ID of the change that the Cluster has. That is none if it was rolled back and still carries the ID of what it took back.
func (m *Member) runs(headStart time.Duration) string {
	if slices.ContainsFunc(m.Owners, func(o Owner) bool { return m.tookBack(o, headStart) }) {
		return ""
	}
	return m.ID
}

// tookBack reports whether an owner was rolled back under the Cluster's ID: that of the change itself, or of a later commit which still had it.
// An ID that came within the head start before the rollback is the rollback's own.
func (m *Member) tookBack(o Owner, headStart time.Duration) bool {
	t := o.Turn
	older := !m.IDSince.IsZero() && t.Since != nil && m.IDSince.Add(headStart).Before(t.Since.Time)
	return t.Exempt == v1alpha1.ExemptRollback && lastFinished(t).ID != m.ID && (t.Current.ID == m.ID || older)
}

// changedAt is when the Cluster last got a change, or had one taken back.
func (m *Member) changedAt() (at time.Time) {
	for _, o := range m.Owners {
		if o.Turn.Since != nil {
			at = latest(at, o.Turn.Since.Time)
		}
	}
	return at
}

// revisedAt is when the Cluster got the last fix or rollback that an owner still has, or zero.
func (m *Member) revisedAt() (at time.Time) {
	for _, o := range m.Owners {
		if (revises(o.Turn) || o.Turn.AfterFailure) && o.Turn.Since != nil {
			at = latest(at, o.Turn.Since.Time)
		}
	}
	return at
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
