package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Reason is why a deletion is allowed or denied. Those that deny are reasons of the Held condition too.
type Reason string

// Reasons to allow.
const (
	// Exempt is a Machine that is never denied.
	Exempt Reason = "Exempt"
	// Unguarded is a Machine with no enforcing gate, or outside a rollout.
	Unguarded Reason = "Unguarded"
	// Admitted is a deletion that the rule allows. It must be reserved.
	Admitted Reason = "Admitted"
)

// Reasons to deny.
const (
	BelowFloor      Reason = "BelowFloor"
	Paused          Reason = "Paused"
	OutsideWindow   Reason = "OutsideWindow"
	TooManyDeleting Reason = "TooManyDeleting"
	BeforeDelete    Reason = "BeforeDelete"
	RolledBack      Reason = "RolledBack"
	Rechecking      Reason = "Rechecking"
	// OtherMachinePicked means that a scale-down was meant for a Machine of another MachineSet.
	OtherMachinePicked Reason = "OtherMachinePicked"
	// WaitingForWorkloads means that Pods which the rollout evicted have yet to come up.
	WaitingForWorkloads Reason = "WaitingForWorkloads"
	// WaitingForWave means that the change has no turn in the waves of its FleetGate.
	WaitingForWave Reason = "WaitingForWave"
)

// Decision is the answer to a Machine's deletion.
type Decision struct {
	Reason Reason
	// Why is what a denied deletion waits for, in one line.
	Why string
}

// Allowed reports whether the Machine may go.
func (d Decision) Allowed() bool {
	return d.Reason == Exempt || d.Reason == Unguarded || d.Reason == Admitted
}

// Decide applies the enforcing gates to the deletion of one of the owner's Machines.
func (r Rollout) Decide(m model.Machine) Decision {
	if !r.Policy.Enforcing() {
		return Decision{Reason: Unguarded}
	}
	return r.decide(m)
}

// Audit returns what Decide would if every gate and every step enforced.
func (r Rollout) Audit(m model.Machine) Decision {
	if !r.AllGates.Selected() {
		return Decision{Reason: Unguarded}
	}
	r.Policy, r.auditing = r.AllGates, true
	d := r.decide(m)
	if d.Reason == BeforeDelete && r.beforeDelete(m).Result == model.Unchecked {
		return Decision{Reason: Admitted} // Nothing waited for those steps, so nothing is known.
	}
	return d
}

// Explain makes a denial into the line that the caller gets.
func (r Rollout) Explain(d Decision) string {
	return fmt.Sprintf("%s %s: %s. See: kubectl rollout-gate status %s -n %s",
		r.Owner.Kind, r.Owner.Name, d.Why, r.Owner.Cluster.Name, r.Owner.Cluster.Namespace)
}

func (r Rollout) decide(m model.Machine) Decision {
	if m.Deleting || m.Overridden || m.Moving || m.Remediation != model.NotRemediating || r.Owner.Deleting || r.Owner.Set(m.Set).Deleting {
		return Decision{Reason: Exempt}
	}
	// The API server may ask twice about one DELETE, so a Machine's own reservation doesn't count against it.
	admitted := r.reserved[m.UID]
	r = r.withReserved(m, false)

	if r.rolledBack(m) {
		return Decision{RolledBack, fmt.Sprintf("a rollback made %s up to date again, so it must not be deleted", m.Name)}
	}
	if !r.inRollout {
		return Decision{Reason: Unguarded}
	}

	left, tally := r.leftWithout(m)
	if r.AtWork(m) && left < r.floorFor(m) {
		return Decision{BelowFloor, tally + "; " + r.shortfall()}
	}
	if other, ok := r.passedOver(m); ok {
		return Decision{OtherMachinePicked, fmt.Sprintf("%s was picked for this scale-down, so %s stays", other.Name, m.Name)}
	}
	doubted := r.count(func(other model.Machine) bool { return other.UID != m.UID && r.doubted(other) })
	if r.Serving(m) && !r.auditing && left-doubted < r.Policy.Floor {
		return Decision{Rechecking, "the server may have missed changes, so it is checking the new Machines again; that takes a moment"}
	}
	if reason, why := r.delay(m, admitted); reason != "" {
		return Decision{reason, why}
	}
	return Decision{Reason: Admitted}
}

// leftWithout counts the Machines that would make up the floor if m went. If m is serving, only serving Machines count.
// If m is only at work, all that are at work count. Otherwise two Machines that wait for an approval could never be replaced.
func (r Rollout) leftWithout(m model.Machine) (left int, tally string) {
	counts, state := r.Serving, "serving"
	if r.AtWork(m) && !r.Serving(m) {
		counts, state = r.AtWork, "at work"
	}
	left = r.count(func(other model.Machine) bool { return other.UID != m.UID && counts(other) })
	return left, fmt.Sprintf("%d would be %s, %d needed", left, state, r.floorFor(m))
}

// floorFor is the floor for one Machine's deletion. A scale-down that was meant for other Machines doesn't lower it.
func (r Rollout) floorFor(m model.Machine) int {
	if r.picked(m) {
		return r.Policy.Floor
	}
	return r.Policy.Floor + len(r.picks)
}

// withinFloor reports whether the floor lets a Machine go.
func (r Rollout) withinFloor(m model.Machine) bool {
	if !r.AtWork(m) {
		return true
	}
	left, _ := r.leftWithout(m)
	return left >= r.floorFor(m)
}

// delay is the second half of the rule: what the operator asked to wait for, whatever the floor.
func (r Rollout) delay(m model.Machine, admitted bool) (Reason, string) {
	if r.Owner.Replicas == 0 || r.spares(m) || !m.Healthy() || !m.Served && !r.Serving(m) {
		return "", ""
	}
	switch {
	case r.Owner.Pause != nil:
		return Paused, r.pauseMessage()
	case r.WaitsForWave():
		return WaitingForWave, r.WaveMessage()
	case !r.KeepsToWindows():
	case r.Policy.BadWindows != nil:
		return OutsideWindow, r.Policy.BadWindows.Error()
	case r.Policy.Windows.Frozen(r.now):
		return OutsideWindow, r.Policy.Windows.Describe(r.now)
	case !r.Policy.Windows.Open(r.now):
		return OutsideWindow, "outside its windows; " + r.Policy.Windows.Describe(r.now)
	}
	if why := r.tooManyDeleting(m); why != "" {
		return TooManyDeleting, why
	}
	// The API server may ask again about an admitted DELETE. By then the verdict on the drains may wait for this Machine's own Pods.
	if why := r.awaitedDrains(m); why != "" && !admitted {
		return WaitingForWorkloads, why
	}
	if v := r.beforeDelete(m); r.Policy.ChecksBeforeDelete() && !r.passes(v) {
		if r.unwanted(m) {
			return BeforeDelete, fmt.Sprintf("Cluster API doesn't replace %s, so its beforeDelete steps won't run; override it to delete it", m.Name)
		}
		if v.Result == model.Unchecked {
			return BeforeDelete, fmt.Sprintf("the beforeDelete steps have yet to run for %s", m.Name)
		}
		return BeforeDelete, fmt.Sprintf("%s waits for %s", m.Name, v.Message)
	}
	return "", ""
}

// KeepsToWindows is false for a control plane that is upgrading. The windows decided when its version was
// accepted, and until it is done Cluster API repairs no workers.
func (r Rollout) KeepsToWindows() bool {
	return !r.Owner.ControlPlane || !r.Owner.Cluster.Upgrading
}

func (r Rollout) tooManyDeleting(m model.Machine) string {
	for _, g := range r.Policy.Gates {
		others := r.leavingBesides(g.Name, m)
		if limit := g.Spec.MaxDeleting; limit != nil && len(others) >= int(*limit) {
			return fmt.Sprintf("gate %s has maxDeleting %d; waiting for %s to go", g.Name, *limit, someOf(others))
		}
	}
	return ""
}

// shortfall says what would let a Machine that the floor holds go.
func (r Rollout) shortfall() string {
	if why := r.Policy.Unreachable(r.Owner); why != "" {
		return why
	}
	if why := r.waitingFor(r.awaited); why != "" {
		return why
	}
	if why := r.waitingFor(func(m model.Machine) bool { return r.staying(m) && !r.Serving(m) }); why != "" {
		return why
	}
	return waitingForANewMachine
}

// waitingFor names the first of the matching Machines, and why it doesn't serve.
func (r Rollout) waitingFor(match func(model.Machine) bool) string {
	machines := r.machines(match)
	if len(machines) == 0 {
		return ""
	}
	m := mostTelling(machines)
	text := fmt.Sprintf("waiting for %s (%s)", m.Name, Obstacle(m))
	if len(machines) > 1 {
		text += fmt.Sprintf(" and %d more", len(machines)-1)
	}
	return text
}

const waitingForANewMachine = "waiting for a new Machine"

// mostTelling prefers a Machine that fails a step to one that waits for a step, and that to one with no Node.
func mostTelling(machines []model.Machine) model.Machine {
	if i := slices.IndexFunc(machines, func(m model.Machine) bool { return m.Healthy() && m.Verdict.Fails() }); i >= 0 {
		return machines[i]
	}
	// A Machine that waits for a canary says less than that canary does.
	if i := slices.IndexFunc(machines, func(m model.Machine) bool {
		return m.Healthy() && (m.Verdict.Step == nil || m.Verdict.Step.Canary == "")
	}); i >= 0 {
		return machines[i]
	}
	return machines[max(slices.IndexFunc(machines, model.Machine.Healthy), 0)]
}

// Obstacle says why a Machine isn't healthy, or else why it isn't passing.
func Obstacle(m model.Machine) string {
	switch {
	case !m.Healthy():
		return m.Unhealthy
	case m.Verdict.Message != "":
		return m.Verdict.Message
	default:
		return "its steps have yet to run"
	}
}

// PausedWithFleetGate and a name begin the message of a rollout that the pause of a FleetGate holds. A tenant's plugin goes by that.
const PausedWithFleetGate = "paused with FleetGate "

func (r Rollout) pauseMessage() string {
	text := "paused"
	if r.Owner.Pause.OnCluster {
		text = "paused with its Cluster"
	} else if fleet := r.Owner.Pause.FleetGate; fleet != "" {
		text = PausedWithFleetGate + fleet
	}
	if reason := r.Owner.Pause.Reason; reason != "" {
		text += fmt.Sprintf(": %.200q", reason)
	}
	return text
}

func (r Rollout) beforeDelete(m model.Machine) model.Verdict {
	request, _ := r.Request(m)
	verdict := model.VerdictOf(request.BeforeDelete)
	// Two Machines with one replica each both pass while the other runs its Pod.
	if r.passes(verdict) && slices.ContainsFunc(r.LeavingBesides(m), func(name string) bool { return !slices.Contains(request.Leaving, name) }) {
		return model.Verdict{Result: model.Unchecked}
	}
	return verdict
}

// rolledBack reports whether a deletion is left over from a rollout that was taken back. A MachineSet
// that was lowered from 3 to 2 and denied stays at 2 after the rollback, and goes on trying.
func (r Rollout) rolledBack(m model.Machine) bool {
	if m.Outdated || !r.AtWork(m) {
		return false
	}
	if r.leftLowered(m.Set) {
		return true
	}
	// The caller's cache may show the old replicas for a moment after they were raised.
	upToDate := r.count(func(other model.Machine) bool { return !other.Outdated && r.staying(other) })
	return upToDate <= r.Owner.Replicas && r.askedWhileOutdated(m.Set)
}

// leftLowered reports whether the current MachineSet wants fewer Machines than it has and its owner wants.
func (r Rollout) leftLowered(name string) bool {
	set := r.Owner.Set(name)
	if !r.Owner.SetPerTemplate || set.Outdated || set.Replicas >= r.worthKeeping(name) {
		return false
	}
	// A paused MachineDeployment shares a scale-down among its MachineSets, which looks the same.
	return !r.Owner.CAPIPaused && !r.Owner.RolloutPaused || r.askedWhileOutdated(name)
}

// worthKeeping counts the Machines that a MachineSet should keep, up to the owner's replicas. Replacements that are annotated delete-machine don't count.
func (r Rollout) worthKeeping(set string) int {
	return min(r.Owner.Replicas, r.count(func(m model.Machine) bool {
		return m.Set == set && r.staying(m) && (m.Role != v1alpha1.RoleReplacement || !m.Chosen)
	}))
}

func (r Rollout) askedWhileOutdated(set string) bool {
	return slices.ContainsFunc(r.Record.Status.Requests, func(request v1alpha1.DeletionRequest) bool {
		m, ok := r.byUID(request.UID)
		return ok && m.Set == set && takenBack(request, m)
	})
}

func someOf(names []string) string {
	if len(names) > 2 {
		return fmt.Sprintf("%s and %d more", names[0], len(names)-1)
	}
	return strings.Join(names, " and ")
}
