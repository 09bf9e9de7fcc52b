package wave

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Seen is what an owner's objects show at one moment.
type Seen struct {
	Order model.Order
	// Source and Content are those of model.Change. ID is the Cluster's rollout-gate.io/change.
	Source, Content, ID string
	// Rolling is true while a change has outdated Machines. Resting is true once none is outdated, and that is known.
	// Both are false in a rollout for expiring certificates, and while Cluster API has yet to look at an edit.
	Rolling, Resting bool
	// Whole is true if all its replicas are healthy, and pass their steps unless they were rolled back to.
	Whole bool
	// Upgrading is true for a control plane that moves to a later version.
	Upgrading bool
	// Returning is true if the rollout goes back to a generation that still has Machines.
	Returning bool
	// Fails and Passes are about the new Machines. Both are false while a step waits or is unknown.
	Fails, Passes bool
	// NoStepFails is true unless a step fails on a Node that is Ready, for more than a cordon.
	NoStepFails bool
}

// Follow returns an owner's turn as it should be recorded now. It notes that a change has come or has finished,
// and whether its Machines fail. Whether the change may go is left to Decide, unless it waits for no wave.
func Follow(recorded *v1alpha1.Turn, s Seen, now time.Time) *v1alpha1.Turn {
	t := cmp.Or(recorded.DeepCopy(), &v1alpha1.Turn{State: v1alpha1.TurnDone})
	t.FleetGate, t.Wave = s.Order.FleetGate, s.Order.Wave
	switch edited := t.Source != s.Source; {
	case s.Rolling && (edited || !Pending(*t)):
		begin(t, s, now)
	case Pending(*t) && t.Since == nil:
		t.Since = stamp(now) // The record was edited by hand.
	case s.Resting && t.Begun && !s.Whole:
		// With maxUnavailable, the last old Machine goes before the last new one has shown that it works.
	case s.Resting && (edited || Pending(*t)):
		finish(t, s, now)
	}

	if Pending(*t) && t.State != v1alpha1.TurnGoing {
		switch {
		case s.Upgrading:
			t.Exempt = cmp.Or(t.Exempt, v1alpha1.ExemptUpgrade) // A fix in mid-upgrade is still a fix.
		case s.Returning && len(t.Finished) == 0: // The FleetGate came in mid-rollout, so it doesn't know what ran before.
			t.Exempt = v1alpha1.ExemptRollback
		}
		if t.Exempt != "" || !s.Order.Enforced {
			t.State, t.Message, t.Begun = v1alpha1.TurnGoing, "", true
		}
	}
	// One commit may reach the owner a moment before it reaches the Cluster.
	if Pending(*t) && t.Exempt != v1alpha1.ExemptRollback && t.Current.ID == lastFinished(*t).ID {
		t.Current.ID = s.ID
	}

	switch {
	case !Pending(*t) && !t.Watched:
		t.Failed = false
	case s.Fails:
		t.Failed = true
	case s.Passes && t.Failed:
		if t.Failed = false; !Pending(*t) {
			t.SoakSince = stamp(now)
		}
	}
	return t
}

// Pending reports whether an owner has a change that hasn't finished.
func Pending(t v1alpha1.Turn) bool { return t.State != v1alpha1.TurnDone }

func begin(t *v1alpha1.Turn, s Seen, now time.Time) {
	change := v1alpha1.OwnerChange{Content: cmp.Or(s.Content, s.Source), ID: s.ID}
	// A topology that is reverted before the owner has begun outdates its Machines all the same. That is no rollback, and in no hurry.
	switch back := indexOfContent(t.Finished, change.Content); {
	case back > 0, back == 0 && t.Begun:
		t.Exempt, change.ID = v1alpha1.ExemptRollback, t.Current.ID
	// One dead Node of a finished rollout holds no Cluster, so the next change is no fix, and keeps its order.
	case t.Failed && (Pending(*t) || !s.NoStepFails), Pending(*t) && t.Exempt == v1alpha1.ExemptFix:
		t.Exempt = v1alpha1.ExemptFix
	default:
		t.Exempt = ""
	}
	t.AfterFailure = t.Failed || Pending(*t) && t.AfterFailure
	t.Amends = t.State == v1alpha1.TurnWaiting && t.Message != ""
	t.State, t.Message, t.Source, t.Since, t.Current = v1alpha1.TurnWaiting, "", s.Source, stamp(now), change
	t.Failed = false
}

func finish(t *v1alpha1.Turn, s Seen, now time.Time) {
	change := v1alpha1.OwnerChange{Content: t.Current.Content, ID: s.ID}
	if t.Source != s.Source {
		change.Content = cmp.Or(s.Content, s.Source)
	}
	back := indexOfContent(t.Finished, change.Content)
	if back < 0 {
		t.Finished = slices.Insert(t.Finished[:min(len(t.Finished), v1alpha1.MaxFinished-1)], 0, change)
	} else {
		t.Finished = t.Finished[back:] // What was taken back is a new change if it comes again.
	}
	switch {
	case back >= 0 && t.Begun && (t.Exempt == v1alpha1.ExemptRollback || t.Source != s.Source):
		// The Machines are those from before, or like them, so there is nothing to soak.
		if t.Exempt != v1alpha1.ExemptRollback {
			t.Exempt, t.Since = v1alpha1.ExemptRollback, stamp(now) // It was over before it was seen.
		}
		// A soak that the change cut short still runs to its end.
		if t.Watched, change.ID = false, t.Current.ID; back > 0 {
			t.SoakSince = nil
		}
	case t.Begun:
		// The Cluster's ID may already be that of the commit which takes this change back.
		t.SoakSince, t.Watched, change.ID = stamp(now), true, t.Current.ID
	case Pending(*t):
		t.Exempt, t.AfterFailure, t.Since = "", false, stamp(now) // A rollback has reached the owner before the change had its turn.
	default:
		t.Exempt = ""
	}
	t.State, t.Message, t.Source, t.Current, t.Begun, t.Amends = v1alpha1.TurnDone, "", s.Source, change, false, false
}

func indexOfContent(changes []v1alpha1.OwnerChange, content string) int {
	return slices.IndexFunc(changes, func(c v1alpha1.OwnerChange) bool { return c.Content == content })
}

func lastFinished(t v1alpha1.Turn) v1alpha1.OwnerChange {
	if len(t.Finished) == 0 {
		return v1alpha1.OwnerChange{}
	}
	return t.Finished[0]
}

// stamp rounds up to the whole second that is stored, so that no wait is cut short.
func stamp(now time.Time) *metav1.Time {
	return &metav1.Time{Time: now.Add(time.Second - 1).Truncate(time.Second)}
}
