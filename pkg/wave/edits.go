package wave

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/compare"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Edit is a change to an owner's MachineRollout. It must be made by compare-and-swap on the record that the Member was made from.
type Edit struct {
	// Cluster is the Member's name.
	Cluster string
	Owner   v1alpha1.OwnerReference
	// Turn and Request replace spec.turn and spec.upgrade.turn. One that is nil stays as it is.
	Turn    *v1alpha1.Turn
	Request *v1alpha1.UpgradeTurn
	// Starts and Stops are true if the edit gives a turn or takes one back.
	Starts, Stops bool
	// Cause is why it stops.
	Cause Cause
}

func (p *Plan) planEdits() {
	for i, w := range p.Waves {
		// Later waves go by these Nodes for as long as they have a change to finish, so a fault that shows late still stops them.
		needed := slices.ContainsFunc(p.Waves[i:], (*Wave).mayHaveChanges)
		for _, s := range w.Clusters {
			if s.Frozen || s.Deleting {
				continue
			}
			var edits []Edit
			for _, c := range s.Changes {
				if c.Owner != nil {
					edits = p.editTurn(edits, w, c)
				}
			}
			if !needed {
				edits = p.endWatches(edits, w, s)
			}
			edits = p.noteTakenBack(edits, s)
			if s.Request != nil {
				edits = p.editRequest(edits, w, s.Changes[len(s.Changes)-1])
			}
			p.Edits = append(p.Edits, edits...)
		}
	}
	slices.SortStableFunc(p.Edits, func(a, b Edit) int { return compare.TrueLast(!a.Starts && !a.Stops, !b.Starts && !b.Stops) })
}

// mayHaveChanges includes the moment in an upgrade in which the control plane is done, and no pool has the version yet.
func (w *Wave) mayHaveChanges() bool {
	return len(w.Changes) > 0 || slices.ContainsFunc(w.Clusters, func(s *Standing) bool { return s.Unsettled != "" })
}

func (p *Plan) editTurn(edits []Edit, w *Wave, c *Change) []Edit {
	before := c.Owner.Turn
	state, message := before.State, c.message(w.Spec.Name)
	switch {
	case !p.Enforced():
		if before.Message != "" || c.Cause.Reason == HeadStart {
			message = before.Message // The first thing that it would have waited for stays.
		}
	case !c.Waits():
		state = v1alpha1.TurnGoing
	case c.going:
		state = v1alpha1.TurnStopped
	}
	if !c.Owner.Recorded || state == before.State && message == before.Message {
		return edits
	}
	turn := before.DeepCopy()
	turn.State, turn.Message, turn.Begun = state, message, before.Begun || state == v1alpha1.TurnGoing
	going := state == v1alpha1.TurnGoing
	return append(edits, Edit{Cluster: c.Cluster.Name, Owner: c.Owner.Ref, Turn: turn, Starts: going && !c.going, Stops: c.going && !going, Cause: c.Cause})
}

// endWatches lets go of the Nodes whose soak is over.
func (p *Plan) endWatches(edits []Edit, w *Wave, s *Standing) []Edit {
	for _, o := range s.Owners {
		if !o.Turn.Watched || o.Turn.SoakSince == nil || o.Turn.Failed || o.Doubted || !o.Recorded || w.Unfinished.Reason == WaveSoaking {
			continue
		}
		// A later wave may be about to get the change.
		until := o.Turn.SoakSince.Add(max(w.soak(), p.HeadStart))
		if p.wakeAt(until); !until.After(p.now) {
			turn := o.Turn.DeepCopy()
			turn.Watched = false
			edits = append(edits, Edit{Cluster: s.Name, Owner: o.Ref, Turn: turn})
		}
	}
	return edits
}

// noteTakenBack stores the ID that a rollback took back, since a new server doesn't know for how long the Cluster has had it.
func (p *Plan) noteTakenBack(edits []Edit, s *Standing) []Edit {
	for _, o := range s.Owners {
		edited := slices.ContainsFunc(edits, func(e Edit) bool { return e.Owner == o.Ref })
		if o.Recorded && !edited && s.ID != "" && o.Turn.Current.ID != s.ID && s.tookBack(o, p.HeadStart) {
			turn := o.Turn.DeepCopy()
			turn.Current.ID = s.ID
			edits = append(edits, Edit{Cluster: s.Name, Owner: o.Ref, Turn: turn})
		}
	}
	return edits
}

func (p *Plan) editRequest(edits []Edit, w *Wave, c *Change) []Edit {
	before := c.Cluster.Request.Turn
	turn := v1alpha1.UpgradeTurn{State: v1alpha1.UpgradeTurnOpen, Message: c.message(w.Spec.Name)}
	if c.claims {
		turn.State, turn.AskedAt = v1alpha1.UpgradeTurnGoing, before.AskedAt
		p.wakeAt(before.AskedAt.Add(PlaceKept))
	}
	if c.Waits() && p.Enforced() {
		turn.State = v1alpha1.UpgradeTurnWaiting
	}
	if turn == before {
		return edits
	}
	// The control plane's turn and its request are on one record.
	i := slices.IndexFunc(edits, func(e Edit) bool { return e.Owner == c.Cluster.Request.Owner })
	if i < 0 {
		i, edits = len(edits), append(edits, Edit{Cluster: c.Cluster.Name, Owner: c.Cluster.Request.Owner})
	}
	edits[i].Request = &turn
	edits[i].Starts = edits[i].Starts || turn.State == v1alpha1.UpgradeTurnGoing && !c.going
	return edits
}
