package property_test

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// scaleDown is the cluster autoscaler: it taints a Node, annotates its Machine and lowers the replicas. Only the server sees the taint.
func (w *world) scaleDown(o *owner) {
	if o.controlPlane || o.onDelete || o.replicas < 2 {
		return
	}
	toMachine(func(m *machine) bool { return m.staying() && m.node == ready && !m.Chosen }, func(w *world, m *machine) {
		m.Chosen, m.past.picked = true, true
		if pick(w, true, false) && !m.outdated() && m.Role == v1alpha1.RoleReplacement {
			m.tainted, m.Unhealthy = true, "the autoscaler is removing its Node"
		}
		w.written(m)
		o.replicas--
		w.logf("%s to %d", o.name, o.replicas)
		w.edited(o)
	})(w, o)
}

// passesOver reports whether deleting a Machine leaves one that a scaler picked for that scale-down, and that could go freely.
func passesOver(victim *machine) bool {
	o := victim.owner
	return !o.controlPlane && !victim.Chosen && o.replicas > 0 && count(o.machines, (*machine).staying) > o.replicas+o.surge && slices.ContainsFunc(o.machines, func(m *machine) bool {
		reserved := slices.ContainsFunc(o.record.Status.Reservations, func(r v1alpha1.Reservation) bool { return r.UID == m.UID })
		return m.past.picked && m.Chosen && m.staying() && m.set != victim.set && !m.past.admitted && !reserved && m.Role == v1alpha1.RoleReplacement && m.Verdict.Fails()
	})
}

// refilled checks a pool at rest whose new Machines fail: it has its replicas without those that never served, if an old MachineSet can build some.
func (o *oracle) refilled(owner *owner) {
	fails := func(m *machine) bool { return m.Role == v1alpha1.RoleReplacement && !m.outdated() && m.Verdict.Fails() }
	canBuild := func(m *machine) bool { return m.Role == v1alpha1.RoleIncumbent && m.outdated() }
	if owner.controlPlane || owner.onDelete || !slices.ContainsFunc(owner.machines, fails) || !slices.ContainsFunc(owner.machines, canBuild) {
		return
	}
	if rest := len(owner.machines) - count(owner.machines, func(m *machine) bool { return fails(m) && m.HasReadinessGate && !m.Served }); rest < owner.replicas-owner.unavailable {
		o.failf("%s lacks replicas while its new Machines fail: it has %d others, of %d", owner.name, rest, owner.replicas)
	}
}

// mayBeAtWork and mustBeAtWork add the Machines that have served, and aren't known to fail.
func (o *oracle) mayBeAtWork(m *machine) bool {
	return o.mayServe(m) || m.node == ready && m.staying() && m.past.lastServed > 0 && m.Verdict.Result != model.Failed
}

func (o *oracle) mustBeAtWork(m *machine) bool {
	return o.mustServe(m) || m.node == ready && !m.tainted && m.staying() && m.Served && m.Verdict.Result != model.Failed
}
