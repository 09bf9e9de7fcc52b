package gate

import (
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// DrainsDigest changes whenever an outdated Machine begins to leave, or is gone.
func (r Rollout) DrainsDigest() string {
	var states []string
	for _, m := range r.Owner.Machines {
		if m.Outdated {
			states = append(states, fmt.Sprint(m.Name, r.Leaving(m)))
		}
	}
	slices.Sort(states)
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, states)))
}

// Outdated counts the outdated Machines, with those that are leaving.
func (r Rollout) Outdated() int { return r.count(func(m model.Machine) bool { return m.Outdated }) }

// FirstDrain reports whether no evicted Pod has come up yet under the generation that rolls out.
func (r Rollout) FirstDrain() bool {
	d := r.Record.Status.Drains
	return d == nil || d.LandedOn == 0 || d.LandedOn != r.Target()
}

// Drains is the verdict on the Pods that the rollout has evicted. Until the first of them have come up, it must
// have seen every deletion so far: with maxSurge 5, five Nodes would otherwise go before one Pod has tried a new Node.
func (r Rollout) Drains() model.Verdict {
	d := r.Record.Status.Drains
	if d == nil {
		return model.Verdict{Result: model.Unchecked}
	}
	verdict := model.VerdictOf(&d.Verdict)
	if r.passes(verdict) && !d.NoWorkloads && r.FirstDrain() && d.Observed != r.DrainsDigest() {
		return model.Verdict{Result: model.Unchecked}
	}
	return verdict
}

// awaitedDrains says why a Machine must wait for the Pods of earlier drains, if it must.
func (r Rollout) awaitedDrains(m model.Machine) string {
	// In a rollback the replacements may be what keeps the Pods from coming up.
	rollback := m.Role == v1alpha1.RoleReplacement && r.has(func(other model.Machine) bool { return !other.Outdated && other.Role == v1alpha1.RoleIncumbent })
	if !r.Policy.HasDefault(v1alpha1.DefaultWorkloads) || !m.Outdated || !r.AtWork(m) || rollback {
		return ""
	}
	switch v := r.Drains(); {
	case r.passes(v), v.Result == model.Unchecked && r.auditing:
		return ""
	case v.Result == model.Waiting && !r.FirstDrain() && r.roomForAnotherDrain():
		return "" // With maxSurge 5, Cluster API asks for five Machines some seconds apart, and the first one's Pods are starting by then.
	case v.Result == model.Unchecked:
		return "the applications of the old Nodes are being checked; that takes a moment"
	case r.awaitsRoom() && r.makesRoom(m):
		return ""
	default:
		return fmt.Sprintf("%s waits for %s", m.Name, v.Message)
	}
}

// roomForAnotherDrain reports whether the strategy allows more drains than have begun since the verdict on the drains last passed.
func (r Rollout) roomForAnotherDrain() bool {
	// An earlier release didn't store the count, so it may be missing.
	then := int(r.Record.Status.Drains.Outdated)
	begun := then - r.count(func(m model.Machine) bool { return m.Outdated && r.staying(m) })
	// A verdict that waits is about one drain at least.
	return then > 0 && max(1, begun) < r.Owner.MaxSurge+r.Owner.MaxUnavailable
}

// awaitsRoom reports whether evicted Pods are known to wait.
func (r Rollout) awaitsRoom() bool { return r.Drains().Result == model.Waiting || r.Drains().Fails() }

// makesRoom reports whether a Machine must go so that a new one can be made for evicted Pods. For example, with 3 replicas and
// maxSurge 1, 2 incumbents and 2 replacements that are too small fill all 4 places. One Machine may go for the first Machine of
// the present template. After that only spare Machines may go, because the present template may be too small as well.
func (r Rollout) makesRoom(m model.Machine) bool {
	if d := r.Record.Status.Drains; d != nil && slices.Contains(d.Spare, m.Name) && d.Observed == r.DrainsDigest() {
		return r.full() && !r.has(r.Leaving) && !r.has(r.awaited)
	}
	return r.full() && !r.has(func(other model.Machine) bool {
		return !other.Outdated || r.Leaving(other) || m.Role == v1alpha1.RoleIncumbent && other.Role == v1alpha1.RoleReplacement
	})
}

// full reports whether the owner may make no further Machine.
func (r Rollout) full() bool { return len(r.Owner.Machines) >= r.Owner.Replicas+r.Owner.MaxSurge }
