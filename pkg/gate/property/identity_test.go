package property_test

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// identified checks each stored record: a rollout's number never comes back, and its generation never changes.
func (o *oracle) identified(of *owner) {
	before, id := o.records[of], of.record.Spec.Rollout
	switch {
	case of.record.Spec.LastRollout < before.LastRollout:
		o.failf("the last rollout of %s went from %d to %d", of.name, before.LastRollout, of.record.Spec.LastRollout)
	case id == nil:
	case before.Rollout == nil || before.Rollout.Number != id.Number:
		if id.Number <= before.LastRollout {
			o.failf("%s begins rollout %d after rollout %d", of.name, id.Number, before.LastRollout)
		}
	case before.Rollout.Generation != 0 && before.Rollout.Generation != id.Generation:
		o.failf("rollout %d of %s went from generation %d to %d", id.Number, of.name, before.Rollout.Generation, id.Generation)
	}
	if o.records == nil {
		o.records = map[*owner]v1alpha1.MachineRolloutSpec{}
	}
	o.records[of] = *of.record.Spec.DeepCopy()
}

// listed checks a settled owner: a rollout has an identity, which is that of the history's running entry.
func (o *oracle) listed(of *owner) {
	var stored, running int64
	if id := of.record.Spec.Rollout; id != nil {
		stored = id.Number
	}
	if h := of.record.Status.History; len(h) > 0 && h[0].Outcome == v1alpha1.OutcomeRunning {
		running = h[0].Number
	}
	if stored != running || stored == 0 && slices.ContainsFunc(of.machines, func(m *machine) bool { return m.outdated() && !m.Deleting }) {
		o.failf("%s is in rollout %d by its spec, and in %d by its history", of.name, stored, running)
	}
}
