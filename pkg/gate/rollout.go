// Package gate has the rule: which Machines serve, which may go, and what a rollout waits for.
// It takes plain values and a time, and has no client.
package gate

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Subject is an owner and our record of it, which may be empty.
type Subject struct {
	Owner  model.Owner
	Record v1alpha1.MachineRollout
	// Gates are further gates for this owner alone.
	Gates []v1alpha1.RolloutGate
}

// Rollout is an owner under its gates at one moment, in a rollout or not.
type Rollout struct {
	// Owner's Machines each have a generation and a role, whether or not they are labelled yet.
	Owner  model.Owner
	Record v1alpha1.MachineRollout
	// Policy is that of the enforcing gates, or if there are none, of the auditing ones.
	Policy policy.Policy
	// AllGates is the policy of every gate that selects the owner.
	AllGates policy.Policy

	ledger generation.Ledger
	now    time.Time
	// inRollout is Owner.InRollout, which most questions ask.
	inRollout bool
	// identity is zero if no rollout runs.
	identity v1alpha1.RolloutIdentity
	// auditing makes steps that only audit count as if they were enforced.
	auditing bool
	// watchedSince is when verdicts began to be kept fresh, if the caller knows of a gap.
	watchedSince time.Time
	// reserved are the Machines whose deletion was admitted.
	reserved map[types.UID]bool
	// leaving names the Cluster's Machines that are deleting or reserved, by gate and under wholeCluster.
	leaving map[string][]string
	// byName and byID are indexes into Owner.Machines.
	byName map[string]int
	byID   map[types.UID]int
	// asksAfterRollback is askingAfterRollback.
	asksAfterRollback []string
	// picks is unpaidPicks.
	picks []string
	// occupancy is how full the placement groups are, if the owner chooses among some.
	occupancy placement.Occupancy
}

// wholeCluster is no gate's name.
const wholeCluster = ""

// Assess applies a namespace's gates to all the owners of one Cluster.
func Assess(subjects []Subject, gates []v1alpha1.RolloutGate, now time.Time) []Rollout {
	rollouts := make([]Rollout, len(subjects))
	leaving := map[string][]string{}
	for i, s := range subjects {
		r := Rollout{
			Owner:     s.Owner,
			Record:    s.Record,
			AllGates:  policy.For(s.Owner, append(slices.Clip(gates), s.Gates...)),
			ledger:    generation.Assign(s.Owner, s.Record.Spec),
			now:       now,
			inRollout: s.Owner.InRollout(),
			reserved:  map[types.UID]bool{},
			leaving:   leaving,
		}
		if r.Policy = r.AllGates; r.AllGates.Enforcing() {
			r.Policy = r.AllGates.Enforced(s.Owner)
		}
		r.Owner.Machines = r.withRoles(r.ledger.Machines())
		r.identity = r.identify()
		r.byName, r.byID = indexed(r.Owner.Machines)
		for _, reservation := range r.openReservations() {
			r.reserved[reservation.UID] = true
		}
		r.picks, r.asksAfterRollback = r.unpaidPicks(), r.askingAfterRollback()
		for _, m := range r.machines(r.Leaving) {
			leaving[wholeCluster] = append(leaving[wholeCluster], m.Name)
			for _, g := range r.AllGates.Gates {
				leaving[g.Name] = append(leaving[g.Name], m.Name)
			}
		}
		rollouts[i] = r
	}
	return withGroups(rollouts)
}

func indexed(machines []model.Machine) (byName map[string]int, byID map[types.UID]int) {
	byName, byID = make(map[string]int, len(machines)), make(map[types.UID]int, len(machines))
	for i, m := range slices.Backward(machines) {
		byName[m.Name], byID[m.UID] = i, i
	}
	return byName, byID
}

// WatchedSince returns the rollout as a server that started at t must see it: a Node
// that passed before then may have broken while nothing watched.
func (r Rollout) WatchedSince(t time.Time) Rollout {
	r.watchedSince = t
	return r
}

// doubted reports whether a Machine serves only by a verdict that must be checked again.
func (r Rollout) doubted(m model.Machine) bool {
	if m.Role != v1alpha1.RoleReplacement || !r.Serving(m) {
		return false
	}
	recheck := r.Record.Status.Recheck
	if recheck != nil && recheck.State == v1alpha1.RecheckWanted {
		return true
	}
	return m.VerdictSince.Before(r.watchedSince) && (recheck == nil || recheck.Time.Time.Before(r.watchedSince))
}

// Machine returns the named Machine.
func (r Rollout) Machine(name string) (model.Machine, bool) {
	if i, ok := r.byName[name]; ok {
		return r.Owner.Machines[i], true
	}
	return model.Machine{}, false
}

func (r Rollout) byUID(uid types.UID) (model.Machine, bool) {
	if i, ok := r.byID[uid]; ok {
		return r.Owner.Machines[i], true
	}
	return model.Machine{}, false
}

// Leaving reports whether a Machine is deleting, or its deletion was admitted.
func (r Rollout) Leaving(m model.Machine) bool { return m.Deleting || r.reserved[m.UID] }

// LeavingBesides names the other Machines of the Cluster's owners that are leaving.
func (r Rollout) LeavingBesides(m model.Machine) []string {
	return r.leavingBesides(wholeCluster, m)
}

func (r Rollout) leavingBesides(gate string, m model.Machine) []string {
	return slices.DeleteFunc(slices.Clone(r.leaving[gate]), func(name string) bool { return name == m.Name })
}

// SharesBudget reports whether a deletion depends on those of the Cluster's other owners.
func (r Rollout) SharesBudget() bool {
	return r.Policy.ChecksBeforeDelete() || slices.ContainsFunc(r.Policy.Gates, func(g *v1alpha1.RolloutGate) bool { return g.Spec.MaxDeleting != nil })
}

// Passing reports whether every afterCreate step passes for a Machine. Not knowing is not passing.
func (r Rollout) Passing(m model.Machine) bool {
	if m.Verdict.Result == model.Unchecked {
		// A move drops the verdict, and an outdated Machine keeps its last known one.
		return m.Outdated && m.Served
	}
	return r.passes(m.Verdict)
}

// Serving reports whether a Machine counts towards the floor.
func (r Rollout) Serving(m model.Machine) bool {
	return m.Healthy() && !r.Leaving(m) && (m.Role != v1alpha1.RoleReplacement || !r.Policy.Selected() || r.Passing(m))
}

// AtWork reports whether a Machine serves, or has served and isn't known to fail. Only one that isn't at work may go freely:
// a new approval step or a lost connection makes no Node stop working.
func (r Rollout) AtWork(m model.Machine) bool {
	return r.Serving(m) || m.Served && m.Healthy() && !r.Leaving(m) && !m.Verdict.Fails() && m.Verdict.Result != model.AuditFailed
}

// Starting reports whether a Machine isn't healthy only because it is new. Every Node joins before its network is up, and isn't Ready until then.
func (r Rollout) Starting(m model.Machine) bool {
	joining := (m.Role == v1alpha1.RoleReplacement || m.Unproven) && !m.Served && !m.NodeGone && !m.ScalingDown && !m.Verdict.Fails() &&
		r.now.Before(m.UnreadySince.Add(policy.StartupTimeout(r.AllGates.Gates...)))
	return !m.Healthy() && (m.Node == "" || joining)
}

// Abandoned reports whether a Machine is an outdated replacement that isn't at work.
func (r Rollout) Abandoned(m model.Machine) bool { return m.Outdated && r.failing(m) && !r.AtWork(m) }

// failing reports whether a Machine is a replacement that stays and doesn't serve, or doesn't yet.
func (r Rollout) failing(m model.Machine) bool {
	return m.Role == v1alpha1.RoleReplacement && !r.Leaving(m) && !r.Serving(m)
}

// awaited reports whether the rollout waits for a Machine to serve.
func (r Rollout) awaited(m model.Machine) bool { return !m.Outdated && r.failing(m) }

func (r Rollout) staying(m model.Machine) bool { return !r.Leaving(m) }

func (r Rollout) passes(v model.Verdict) bool {
	return v.Passes() && (v.Result != model.AuditFailed || !r.auditing)
}

// excess is how many more Machines a worker's MachineSet wants to delete.
func (r Rollout) excess(set string) int {
	return r.stayingIn(set) - r.Owner.Set(set).Replicas
}

func (r Rollout) stayingIn(set string) int {
	return r.count(func(m model.Machine) bool { return m.Set == set && r.staying(m) })
}

func (r Rollout) machines(match func(model.Machine) bool) []model.Machine {
	var found []model.Machine
	for _, m := range r.Owner.Machines {
		if match(m) {
			found = append(found, m)
		}
	}
	return found
}

func (r Rollout) count(match func(model.Machine) bool) int {
	n := 0
	for _, m := range r.Owner.Machines {
		if match(m) {
			n++
		}
	}
	return n
}

func (r Rollout) has(match func(model.Machine) bool) bool {
	return slices.ContainsFunc(r.Owner.Machines, match)
}

func (r Rollout) first(match func(model.Machine) bool) (model.Machine, bool) {
	if i := slices.IndexFunc(r.Owner.Machines, match); i >= 0 {
		return r.Owner.Machines[i], true
	}
	return model.Machine{}, false
}
