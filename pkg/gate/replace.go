package gate

import (
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// AskedByClusterAPI reports whether Cluster API is trying to delete a Machine. A person's denied DELETE isn't sent again.
func (r Rollout) AskedByClusterAPI(m model.Machine) bool {
	request, asked := r.Request(m)
	return asked && request.State != v1alpha1.RequestWithdrawn && r.MayBePicked(m)
}

// MayBePicked reports whether Cluster API wants one Machine gone, and may pick this one. While the server is down, no request tells which.
func (r Rollout) MayBePicked(m model.Machine) bool { return r.wantsOneGone(m) && !r.unwanted(m) }

// CanReplace says why Cluster API can't be made to replace a Machine with one of the present template. It is nil if it can.
func (r Rollout) CanReplace(m model.Machine) error {
	switch {
	case !m.Outdated || !r.Owner.RollsOut():
		return fmt.Errorf("%s is up to date", m.Name)
	case r.Owner.CAPIPaused || r.Owner.RolloutPaused:
		return fmt.Errorf("%s is under Cluster API's own pause", r.Owner.Name)
	case slices.ContainsFunc(r.Owner.Sets, func(set model.Set) bool { return !set.Outdated && !set.Builds() }):
		return fmt.Errorf("%s can make no new Machine now, because of Cluster API's preflight checks", r.Owner.Name)
	default:
		return nil
	}
}

// Lowering returns the size at which a worker's MachineSet deletes it, once it is annotated delete-machine.
// It is false if there is nothing to lower: the set is already small enough, or the Machine is of a control plane.
func (r Rollout) Lowering(m model.Machine) (replicas int, needed bool) {
	if !r.Owner.HasSets {
		return 0, false
	}
	// Other Machines that are annotated may go first, so the set must have room for all of them to go.
	replicas = r.count(func(other model.Machine) bool {
		return other.Set == m.Set && other.UID != m.UID && !other.Deleting && (!other.Chosen || !r.Decide(other).Allowed())
	})
	return replicas, replicas < r.Owner.Set(m.Set).Replicas
}

// NextToReplace returns the outdated Machine whose loss costs least, if Cluster API can be made to replace one.
func (r Rollout) NextToReplace() (model.Machine, bool) {
	candidates := r.machines(func(m model.Machine) bool { return r.staying(m) && r.CanReplace(m) == nil })
	if len(candidates) == 0 {
		return model.Machine{}, false
	}
	return r.firstToGo(candidates)[0], true
}
