package property_test

import (
	"slices"

	"k8s.io/utils/ptr"
)

// reconcileControlPlane follows the KubeadmControlPlane controller's Reconcile.
func (w *world) reconcileControlPlane(a *actor, o *owner) {
	template, replicas, revision := o.template, o.replicas, o.revision
	a.pause()
	w.judge(o, template)
	if w.replaceMembers(a, o, template, replicas) && o.reconciled != revision {
		a.pause()
		o.reconciled = revision
		w.specWrites++
	}
}

// replaceMembers follows its reconcile, rollingUpdate and preflightChecks. It is false after an error.
func (w *world) replaceMembers(a *actor, o *owner, template, replicas int) bool {
	all := o.machines
	outdated := where(all, func(m *machine) bool { return m.Outdated && m.staying() })
	deleting := count(all, (*machine).staying) < len(all)
	healthyBesides := func(victim *machine) bool {
		return count(all, func(m *machine) bool { return m != victim && m.node != ready }) == 0
	}
	if sick := where(all, (*machine).marked); len(sick) > 0 && !deleting && !o.remediating && mayRemediate(all, sick[0]) {
		a.pause()
		w.reached["a remediation"] = true
		o.remediating = w.delete(a, sick[0])
		return o.remediating
	}

	most := replicas
	if len(outdated) > 0 {
		most += o.surge
	}
	switch {
	case deleting:
	case len(all) < most:
		if healthyBesides(nil) || o.remediating && hasQuorum(all) {
			a.pause()
			created := w.create(a, w.conceive(o, nil, template))
			o.remediating = o.remediating && !created
			return created
		}
	case len(outdated) > 0 || len(all) > replicas:
		if victim := controlPlaneVictim(all, outdated); healthyBesides(victim) {
			a.pause()
			return w.delete(a, victim)
		}
	}
	return true
}

// judge sets each Machine's UpToDate condition.
func (w *world) judge(o *owner, template int) {
	for _, m := range o.machines {
		// Once its InfraMachine is gone, nothing is left to compare.
		differs := m.template != template && !m.dismantled
		outdated, expired := differs || m.expiring, m.expiring && !differs
		if !m.Unjudged && m.Outdated == outdated && (m.ExpiredSince != nil) == expired {
			continue
		}
		if outdated && !m.Outdated {
			m.past.outdatedSince = w.now
		}
		m.Unjudged, m.Outdated, m.ExpiredSince = false, outdated, nil
		if expired {
			m.ExpiredSince = ptr.To(m.past.outdatedSince)
		}
		w.logf("  %s is judged: outdated %t", m.Name, outdated)
		w.written(m)
	}
}

// controlPlaneVictim follows selectMachineForInPlaceUpdateOrScaleDown.
func controlPlaneVictim(all, outdated []*machine) *machine {
	chosen := func(m *machine) bool { return m.Chosen }
	failed := func(m *machine) bool { return m.node == booting || m.node == notReady }
	classes := [][]*machine{where(outdated, chosen), where(all, chosen), where(outdated, failed), outdated, all}
	eligible := classes[slices.IndexFunc(classes, func(class []*machine) bool { return len(class) > 0 })]
	return slices.MinFunc(eligible, func(a, b *machine) int { return a.rank - b.rank })
}

func mayRemediate(all []*machine, sick *machine) bool {
	others := where(all, func(m *machine) bool { return m != sick })
	return hasQuorum(others) && count(others, func(m *machine) bool { return m.node == booting && !m.marked() }) == 0
}

func hasQuorum(members []*machine) bool {
	return 2*count(members, func(m *machine) bool { return m.node == ready }) > len(members)
}
