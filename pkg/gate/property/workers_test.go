package property_test

import (
	"cmp"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// rolloutPlan follows the MachineDeployment controller's rolloutPlanner.
type rolloutPlan struct {
	owner *owner
	// sets are oldest first, and current is one of them.
	sets    []*machineSet
	current *machineSet
	// intent is the replicas that each set is to get.
	intent map[*machineSet]int
}

func (w *world) reconcileDeployment(a *actor, o *owner) {
	template, desired := o.template, o.replicas
	p := rolloutPlan{owner: o, sets: slices.Clone(o.sets), intent: map[*machineSet]int{}}
	for _, set := range p.sets {
		if p.intent[set] = set.replicas; set.template == template {
			p.current = set
		}
	}
	missing := p.current == nil
	if missing {
		p.current = &machineSet{name: w.name(o.name + "-set"), template: template}
		p.sets = append(p.sets, p.current)
	}
	p.scaleCurrent()
	if o.onDelete {
		p.lowerOnDelete()
	} else {
		p.lowerOld()
		p.breakDeadlock()
	}
	// It applies every set with no lock, unless its cache of applies knows that nothing changes.
	writes := where(append([]*machineSet{p.current}, p.old()...), func(set *machineSet) bool { return p.intent[set] != set.replicas || w.loses() })
	complete := p.sum(func(s *machineSet) int { return s.counted }) == o.replicas && p.current.available == o.replicas
	spent := where(p.old(), func(s *machineSet) bool { return complete && s.replicas == 0 && s.counted == 0 })

	// The current set is applied first, and the first refusal ends the reconcile.
	refused := false
	for _, set := range writes {
		a.pause()
		if refused = !w.mayResize(o, set, p.intent[set], desired); refused {
			break
		}
		w.scale(o, set, p.intent[set])
	}
	if missing {
		o.sets = append(o.sets, p.current)
		w.runMachineSet(o, p.current)
		o.statusWrites++
		w.specWrites++
	}
	if refused {
		return
	}
	if o.observed != template {
		o.observed = template
		w.edited(o)
	}
	for _, set := range spent {
		if set.gone = count(o.machines, func(m *machine) bool { return m.set == set }) == 0; set.gone {
			w.logf("  %s is gone", set.name)
			o.sets = where(o.sets, func(other *machineSet) bool { return other != set })
			w.specWrites++
		}
	}
}

func (p rolloutPlan) old() []*machineSet {
	return where(p.sets, func(s *machineSet) bool { return s != p.current })
}

func (p rolloutPlan) sum(of func(*machineSet) int) (total int) {
	for _, set := range p.sets {
		total += of(set)
	}
	return total
}

// scaleCurrent follows reconcileNewMachineSet.
func (p rolloutPlan) scaleCurrent() {
	room := p.owner.replicas + p.owner.surge - p.sum(func(s *machineSet) int { return max(s.replicas, s.counted) })
	p.intent[p.current] = min(p.current.replicas+max(room, 0), p.owner.replicas)
}

// lowerOld follows reconcileOldMachineSetsRollingUpdate and scaleDownOldMSs.
func (p rolloutPlan) lowerOld() {
	needed := max(p.owner.replicas-p.owner.unavailable, 0)
	available := p.sum(func(s *machineSet) int { return s.available })
	pending := p.sum(func(s *machineSet) int { return max(s.counted-min(s.replicas, p.intent[s]), 0) })
	budget := p.sum(func(s *machineSet) int { return s.replicas }) - pending - needed - max(p.current.replicas-p.current.available, 0)
	for _, onlyUnavailable := range []bool{true, false} {
		for _, set := range p.old() {
			replicas := p.intent[set]
			down := min(replicas, budget)
			if onlyUnavailable {
				down = min(replicas-set.available, budget)
			}
			if down <= 0 {
				continue
			}
			if going := set.counted - (replicas - down); set.available > 0 && going > 0 {
				if available-needed < going {
					kept := min(set.counted-max(available-needed, 0), replicas)
					down, going = replicas-kept, max(set.counted-kept, 0)
				}
				available -= min(set.available, going)
			}
			p.intent[set], budget = max(replicas-down, 0), budget-down
		}
	}
}

// breakDeadlock follows reconcileDeadlockBreaker.
func (p rolloutPlan) breakDeadlock() {
	scaling := func(s *machineSet) bool { return s.replicas != s.counted || p.intent[s] != s.replicas }
	if slices.ContainsFunc(p.sets, scaling) || p.current.available != p.current.counted {
		return
	}
	if stuck := where(p.old(), func(s *machineSet) bool { return s.available != s.counted && s.replicas > 0 }); len(stuck) > 0 {
		p.intent[stuck[0]]--
	}
}

// lowerOnDelete follows reconcileOldMachineSetsOnDelete.
func (p rolloutPlan) lowerOnDelete() {
	for _, set := range p.old() {
		p.intent[set] = min(set.replicas, set.counted)
	}
	for _, set := range p.old() {
		surplus := p.sum(func(s *machineSet) int { return p.intent[s] }) - p.owner.replicas
		p.intent[set] -= min(p.intent[set], max(surplus, 0))
	}
}

func (w *world) runMachineSet(o *owner, set *machineSet) {
	w.spawn(func() int { return set.version + set.machineWrites + o.specWrites }, func(a *actor) { w.reconcileSet(a, o, set) })
}

// reconcileSet follows the MachineSet controller's reconcileUnhealthyMachines, syncReplicas and updateStatus.
func (w *world) reconcileSet(a *actor, o *owner, set *machineSet) {
	if set.gone {
		return
	}
	all := where(o.machines, func(m *machine) bool { return m.set == set })
	old, excess, available := set.template != o.observed, len(all)-set.replicas, count(all, (*machine).available)
	slices.SortStableFunc(all, func(a, b *machine) int { return cmp.Or(b.deletePriority()-a.deletePriority(), a.rank-b.rank) })
	victims := where(all[:max(excess, 0)], (*machine).staying)

	for _, m := range where(all, func(m *machine) bool { return m.marked() && m.staying() }) {
		want := model.Remediating
		if old {
			want = model.RemediationRefused
		} else {
			w.reached["a remediation"] = true
			victims = append(victims, m)
		}
		if m.Remediation != want {
			m.Remediation = want
			w.written(m)
		}
	}
	for _, m := range victims {
		a.pause()
		w.delete(a, m)
	}
	for ; excess < 0 && (!old || !o.onDelete); excess++ {
		a.pause()
		w.create(a, w.conceive(o, set, set.template))
	}
	if set.counted != len(all) || set.available != available {
		set.counted, set.available = len(all), available
		set.version++
		o.statusWrites++
		w.specWrites++
	}
}

// available is the Machine's Available condition, which waits for its readiness gates.
func (m *machine) available() bool {
	return m.node == ready && m.staying() && (!m.HasReadinessGate || m.Verdict.Result == model.Passed)
}

// deletePriority knows nothing of readiness gates.
func (m *machine) deletePriority() int {
	switch {
	case m.Deleting:
		return 3
	case m.Chosen:
		return 2
	case m.node == booting || m.node == notReady || m.marked():
		return 1
	default:
		return 0
	}
}
