package gate

import (
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Cordon is what to do about the server's own cordon of a Node. Anyone else's cordon is always left alone.
type Cordon int

const (
	// LiftCordon takes our cordon off, if it is there.
	LiftCordon Cordon = iota
	// KeepCordon leaves the Node as it is.
	KeepCordon
	// SetCordon cordons the Node.
	SetCordon
)

// Cordon decides whether Pods are kept off a Machine's Node. Cluster API taints the old Nodes PreferNoSchedule,
// so in a hold the scheduler would otherwise prefer the one Node that is known to be broken.
func (r Rollout) Cordon(m model.Machine) Cordon {
	othersSuffice := func(counts func(model.Machine) bool) bool {
		return r.count(func(other model.Machine) bool { return other.UID != m.UID && counts(other) }) >= r.Owner.Replicas
	}
	switch {
	case r.Leaving(m):
		return KeepCordon // Cluster API's drain takes our cordon for its own.
	case !r.Policy.Cordons(), m.Role != v1alpha1.RoleReplacement, m.Served, m.Verdict.Passes():
		return LiftCordon
	case !r.inRollout, r.Owner.CAPIPaused:
		return KeepCordon // In a move, neither the rollout nor all its Machines show yet. At rest no Machine is a replacement.
	case m.Verdict.Fails() && othersSuffice(r.Serving):
		return SetCordon
	case othersSuffice(r.AtWork):
		return KeepCordon // A verdict that waits or is unknown for a while, here or on another Machine, opens no broken Node.
	default:
		return LiftCordon
	}
}
