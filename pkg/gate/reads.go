package gate

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// These functions tell a webhook how much it must read. Listing the Machines is the only read that grows with a pool,
// and a MachineSet sends its requests one after another, so a scale-down by 100 would cost 100 lists.

// DeletionNeedsMachines reports whether a gate could deny a deletion. If not, every Machine may go, and nothing is reserved.
// The rollout may have been assessed without its Machines.
func (r Rollout) DeletionNeedsMachines() bool {
	return r.AllGates.Selected() && !r.setsShowRest()
}

// StampNeedsMachines reports whether Place and BornWith depend on the owner's Machines, for a new object in the given MachineSet.
// The rollout must have been assessed without its Machines.
func (r Rollout) StampNeedsMachines(set string) bool {
	// An outdated MachineSet that still wants replicas shows a rollout. What such a set rebuilds itself may be an incumbent.
	showsRollout := r.inRollout && !r.Owner.Set(set).Outdated
	if !r.setsShowRest() && !showsRollout {
		return true
	}
	// A new number or group must not collide with any that is on a Machine.
	p := r.Place(set)
	return p.First || !equality.Semantic.DeepEqual(p.Record, r.Record.Spec)
}

// setsShowRest reports whether a pool's MachineSets and record rule out a rollout, and any deletion that a rollback takes back.
// A worker is outdated only if its MachineSet is, and Cluster API removes an outdated MachineSet once it is empty.
// A control plane has no MachineSets: only its Machines tell.
func (r Rollout) setsShowRest() bool {
	outdated := slices.ContainsFunc(r.Owner.Sets, func(set model.Set) bool { return set.Outdated })
	lowered := slices.ContainsFunc(r.Owner.Sets, func(set model.Set) bool { return set.Replicas < r.Owner.Replicas })
	asked := slices.ContainsFunc(r.Record.Status.Requests, func(request v1alpha1.DeletionRequest) bool { return request.Cause == v1alpha1.CauseOutdated })
	return r.Owner.HasSets && !outdated && !lowered && !asked
}

// MayHideARollout reports whether an owner that seems at rest must be read again. The Machines are read before the MachineSets.
// In between, a new MachineSet may make its first Machine, and then a rollback may outdate that set and lower it to 0.
func (r Rollout) MayHideARollout() bool {
	return !r.inRollout && slices.ContainsFunc(r.Owner.Sets, func(set model.Set) bool { return set.Outdated })
}
