package gate

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// With no server, the API server decides by the object alone: see manifests/webhook.
// These are the labels that tell it what the object doesn't show.

// machineInOutage returns the label for the owner's Machines, or for those of one of its MachineSets.
func (r Rollout) machineInOutage(set string) v1alpha1.InOutage {
	switch {
	case !r.Policy.Enforcing():
		return v1alpha1.InOutageAllow
	case r.inRollout:
		return v1alpha1.InOutageHold
	case slices.Contains(r.asksAfterRollback, set):
		return v1alpha1.InOutageHold
	default:
		return ""
	}
}

// askingAfterRollback names the MachineSets that go on asking to delete Machines which a rollback made up to date again.
// The empty name stands for a control plane.
func (r Rollout) askingAfterRollback() []string {
	var names []string
	if r.askedWhileOutdated("") {
		names = append(names, "")
	}
	for _, set := range r.Owner.Sets {
		if set.Replicas < r.Owner.Replicas && r.leftLowered(set.Name) || r.askedWhileOutdated(set.Name) {
			names = append(names, set.Name)
		}
	}
	return names
}

// SetsInOutage returns the label for a MachineDeployment's MachineSets.
func (r Rollout) SetsInOutage() v1alpha1.InOutage {
	if r.Policy.Enforcing() {
		return ""
	}
	return v1alpha1.InOutageAllow
}

// UnheardSet returns a MachineSet to touch if its MachineDeployment may have failed to lower one while
// the server was down. It then backs off for minutes.
func (r Rollout) UnheardSet() (string, bool) {
	i := slices.IndexFunc(r.Owner.Sets, func(set model.Set) bool { return set.Outdated && set.Replicas > 0 })
	if i < 0 || !r.Policy.Enforcing() {
		return "", false
	}
	return r.Owner.Sets[i].Name, true
}
