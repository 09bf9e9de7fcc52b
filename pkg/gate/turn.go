package gate

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/wave"
)

// Ordered reports whether the owner's rollouts take their turn in the waves of a FleetGate.
func (r Rollout) Ordered() bool {
	order := r.Owner.Cluster.Order
	return order.Wave != "" && r.Owner.RollsOut() && slices.ContainsFunc(r.AllGates.Gates, func(g *v1alpha1.RolloutGate) bool { return g.Name == order.GateName() })
}

// changed reports whether the owner has a change to roll out. A pool with no replicas has no outdated Machine, but its next scale-up would use the change.
func (r Rollout) changed() bool {
	return r.inRollout || r.Owner.SetPerTemplate && len(r.Owner.Sets) > 0 && !r.hasCurrentSet()
}

func (r Rollout) hasCurrentSet() bool {
	return slices.ContainsFunc(r.Owner.Sets, func(s model.Set) bool { return !s.Outdated })
}

// WaitsForWave reports whether the owner's rollout is held until the record gives its present spec a turn.
// So a change that no server has seen waits too.
func (r Rollout) WaitsForWave() bool {
	if !r.changed() || !r.Ordered() || !r.Owner.Cluster.Order.Enforced && !r.auditing {
		return false
	}
	// A version has waited before it was written. And a certificate expires whatever the waves do.
	if !r.KeepsToWindows() || r.has(func(m model.Machine) bool { return m.Expiring }) {
		return false
	}
	// A Cluster that is being created has nothing to lose, and may need the change to come up at all.
	if r.Owner.Cluster.Initializing && !r.has(func(m model.Machine) bool { return m.Served || m.Healthy() }) {
		return false
	}
	turn := r.Record.Spec.Turn
	if !r.Owner.Cluster.Order.Enforced {
		return turn != nil && turn.Message != ""
	}
	return turn == nil || turn.State != v1alpha1.TurnGoing || turn.Source != r.Owner.Change.Source
}

// HoldsStart reports whether a pool must be kept from making the MachineSet for its change. Once it has one, only its deletions are denied.
// With OnDelete, that MachineSet makes no Machine until an old one goes.
func (r Rollout) HoldsStart() bool {
	return r.Owner.SetPerTemplate && !r.Owner.Deleting && !r.Owner.OnDelete && r.WaitsForWave() && !r.hasCurrentSet() && !r.needsNewSet()
}

// needsNewSet reports whether a waiting pool must be scaled or repaired, and can't be while it is paused. Capacity comes before the order then.
// The pool gets Machines of the new template, which the gate checks, and still loses no old Machine before its turn.
func (r Rollout) needsNewSet() bool {
	active := slices.DeleteFunc(slices.Clone(r.Owner.Sets), func(s model.Set) bool { return s.Replicas == 0 })
	if len(active) == 0 {
		active = r.Owner.Sets[max(len(r.Owner.Sets)-1, 0):] // Cluster API scales the newest one up from zero.
	}
	// A paused MachineDeployment shares each change of its size among its MachineSets, whatever was picked and whatever fails.
	if len(active) > 1 && r.has(func(m model.Machine) bool { return r.staying(m) && (r.picked(m) || r.failing(m) && m.Verdict.Fails()) }) {
		return true
	}
	lacking := r.count(func(m model.Machine) bool { return r.staying(m) && m.Remediation == model.NotRemediating }) < r.Owner.Replicas
	return lacking && slices.ContainsFunc(active, func(s model.Set) bool { return s.TemplateGone || s.Skewed })
}

// DecideSurge says whether a control plane may make one more Machine. It always may to repair itself or to scale up.
func (r Rollout) DecideSurge() Decision {
	if r.Owner.HasSets || r.Owner.CAPIPaused || !r.WaitsForWave() || r.count(func(m model.Machine) bool { return !m.Deleting }) < r.Owner.Replicas {
		return Decision{Reason: Unguarded}
	}
	return Decision{WaitingForWave, r.WaveMessage()}
}

// WaveMessage says what a rollout that WaitsForWave waits for.
func (r Rollout) WaveMessage() string {
	order, turn := r.Owner.Cluster.Order, r.Record.Spec.Turn
	text := fmt.Sprintf("waiting for its turn in wave %s of FleetGate %s", order.Wave, order.FleetGate)
	if turn == nil || turn.Source != r.Owner.Change.Source || turn.Message == "" {
		return text
	}
	if turn.State == v1alpha1.TurnStopped {
		text = fmt.Sprintf("stopped in wave %s of FleetGate %s", order.Wave, order.FleetGate)
	}
	return text + ": " + turn.Message
}

// unstarted reports whether the rollout waits for its wave with no new Machine. Any Machine beyond its replicas is then a scale-down's.
func (r Rollout) unstarted() bool {
	return r.WaitsForWave() && !r.has(func(m model.Machine) bool { return m.Role == v1alpha1.RoleReplacement && !m.Deleting })
}

// premature returns the Machines that a waiting control plane gives up first, while it has more than its replicas. A scale-up, a repair or
// a surge in our outage made them from a change that has had no turn. Otherwise a scale-down from 3 to 1 would keep only
// such a Machine, or stop at 2, which looks like a surge.
func (r Rollout) premature() []model.Machine {
	turn := r.Record.Spec.Turn
	// With no message yet, the turn may be about to come.
	if !r.Owner.KeepsQuorum || turn == nil || turn.Begun || turn.Message == "" || r.Owner.Pause != nil || r.count(r.staying) <= r.Owner.Replicas || !r.WaitsForWave() {
		return nil
	}
	return r.machines(func(m model.Machine) bool {
		return m.Role == v1alpha1.RoleReplacement && r.staying(m) && r.withinFloor(m)
	})
}

func (r Rollout) isPremature(m model.Machine) bool {
	return slices.ContainsFunc(r.premature(), func(other model.Machine) bool { return other.UID == m.UID })
}

// Turn returns the record's spec.turn as it should be now.
func (r Rollout) Turn() *v1alpha1.Turn {
	recorded := r.Record.Spec.Turn
	switch {
	case r.Owner.CAPIPaused:
		return recorded // In a move, the FleetGate and some Machines have yet to arrive.
	case !r.Ordered():
		return nil
	}
	forCertificates := r.has(func(m model.Machine) bool { return m.ExpiredSince != nil }) &&
		!r.has(func(m model.Machine) bool { return m.Outdated && m.ExpiredSince == nil })
	rolledBack := recorded != nil && recorded.Exempt == v1alpha1.ExemptRollback
	fails, doubts := r.newNodes()
	return wave.Follow(recorded, wave.Seen{
		Order: r.Owner.Cluster.Order, Source: r.Owner.Change.Source, Content: r.Owner.Change.Content, ID: r.Owner.Cluster.Change,
		Rolling: r.changed() && !forCertificates,
		Resting: r.atRest() && !r.changed() && r.Owner.Observed,
		Whole: r.Owner.Replicas <= r.count(func(m model.Machine) bool {
			// After a rollback, the Machines from before are back, and those needn't pass the steps.
			return !m.Deleting && m.Healthy() && (rolledBack || m.Verdict.Passes() || recorded != nil && recorded.Source != r.Owner.Change.Source)
		}),
		Upgrading: !r.KeepsToWindows(),
		Returning: !r.Owner.Controller.Unaware && slices.Contains(r.identity.Causes, v1alpha1.RolloutCauseRollback),
		Fails:     fails != "", Passes: fails == "" && doubts == "",
		NoStepFails: !r.has(func(m model.Machine) bool { return m.Healthy() && m.Verdict.Fails() && !onlyCordoned(m.Verdict) }),
	}, r.now)
}

// onlyCordoned reports whether a step fails for nothing but a cordon. No change fixes that, so the next one must keep its order.
func onlyCordoned(v model.Verdict) bool {
	return v.Step != nil && slices.Equal(v.Step.Differences, []v1alpha1.Difference{v1alpha1.DifferenceTaint.Named(corev1.TaintNodeUnschedulable)})
}

// newNodes says why the owner's new Machines fail, or else why they aren't known to pass.
func (r Rollout) newNodes() (fails, doubts string) {
	if r.inRollout {
		s := r.standing()
		// An image that doesn't boot fails no step.
		if slices.ContainsFunc(r.awaitedVerdicts(s), model.Verdict.Fails) ||
			r.Record.Status.Phase == v1alpha1.PhaseStalled && r.has(func(m model.Machine) bool { return r.awaited(m) && !m.Healthy() }) {
			return cmp.Or(r.waitingFor(r.awaited), s.message), ""
		}
		// A crash loop waits between its failures. A Machine that waits for a person has nothing wrong with it.
		doubts = r.waitingFor(func(m model.Machine) bool {
			step := m.Verdict.Step
			plainWait := m.Verdict.Result == model.Waiting && step != nil && step.Until == nil && step.Pod == nil && step.Job == ""
			return r.awaited(m) && m.Healthy() && !plainWait
		})
		return "", cmp.Or(doubts, r.unrecovered())
	}
	if turn := r.Record.Spec.Turn; turn != nil && turn.Exempt == v1alpha1.ExemptRollback {
		return "", ""
	}
	for _, m := range r.Owner.Machines {
		switch {
		case m.Deleting || m.Chosen || m.ScalingDown:
		case m.Healthy() && m.Verdict.Fails(), !r.unreadyFailsAt(m).IsZero() && !r.now.Before(r.unreadyFailsAt(m)):
			return m.Name + ": " + Obstacle(m), ""
		case m.Served && (!m.Healthy() || !m.Verdict.Passes()) && doubts == "":
			doubts = m.Name + ": " + Obstacle(m)
		}
	}
	return "", cmp.Or(doubts, r.unrecovered())
}

// unrecovered says which new Machine a failed turn still lacks, if any. A failing Machine that is deleted leaves
// no Node to fail, and that is no recovery.
func (r Rollout) unrecovered() string {
	if turn := r.Record.Spec.Turn; turn == nil || !turn.Failed {
		return ""
	}
	isNew := func(m model.Machine) bool { return !m.Outdated && r.staying(m) }
	why := r.waitingFor(func(m model.Machine) bool { return isNew(m) && (!m.Healthy() || !r.inRollout && !m.Verdict.Passes()) })
	if why == "" && r.count(isNew) < r.newWanted() {
		return waitingForANewMachine
	}
	return why
}

// newWanted is how many up-to-date Machines Cluster API wants the owner to have now.
func (r Rollout) newWanted() int {
	if !r.inRollout {
		return r.Owner.Replicas
	}
	wanted := r.Owner.Replicas + r.Owner.MaxSurge - r.count(func(m model.Machine) bool { return m.Outdated })
	if r.Owner.HasSets {
		wanted = 0
		if i := slices.IndexFunc(r.Owner.Sets, func(s model.Set) bool { return !s.Outdated }); i >= 0 {
			wanted = r.Owner.Sets[i].Replicas
		}
	}
	return min(max(wanted, 1), r.Owner.Replicas)
}

// unreadyFailsAt is when a Node that isn't Ready fails a soak, or zero. A Node that reboots is back before then, and one that
// a cloud reclaims has been replaced. Otherwise a soak of a day would never end on spot instances.
func (r Rollout) unreadyFailsAt(m model.Machine) time.Time {
	if !m.Served || m.UnreadySince.IsZero() {
		return time.Time{}
	}
	if m.NodeGone {
		return m.UnreadySince.Add(r.Policy.ProgressDeadline)
	}
	return m.UnreadySince.Add(policy.StableFor(r.Policy.Gates...))
}

// nextTurnChanges returns when time alone may change the turn.
func (r Rollout) nextTurnChanges() []time.Time {
	if !r.Ordered() {
		return nil
	}
	times := []time.Time{r.Owner.RolloutAfter.Add(time.Millisecond)} // No write tells a webhook that this change has come.
	if r.Soaks() {
		for _, m := range r.Owner.Machines {
			times = append(times, r.unreadyFailsAt(m))
		}
	}
	return times
}

// restingStanding is what the turn of an owner with no outdated Machine waits for, if anything.
func (r Rollout) restingStanding() (standing, bool) {
	switch turn := r.Record.Spec.Turn; {
	case r.WaitsForWave():
		return standing{phase: v1alpha1.PhaseIdle, message: r.WaveMessage()}, true
	case r.Ordered() && turn != nil && turn.Begun && !r.Owner.CAPIPaused:
		// The owner keeps its place until all its Machines work, so the progressDeadline goes on.
		why := r.waitingFor(func(m model.Machine) bool { return r.staying(m) && (!m.Healthy() || !m.Verdict.Passes()) })
		return standing{phase: v1alpha1.PhaseIdle, message: cmp.Or(why, waitingForANewMachine), timed: true}, true
	default:
		return standing{}, false
	}
}

// Soaks reports whether the Nodes of a finished rollout must stay checked, because other waves go by them.
func (r Rollout) Soaks() bool {
	turn := r.Record.Spec.Turn
	return !r.inRollout && turn != nil && (turn.Watched || turn.Begun) && turn.Exempt != v1alpha1.ExemptRollback && (r.Ordered() || r.Owner.CAPIPaused)
}

// SoakRecheck returns the request to store if a soak rests on verdicts from before WatchedSince, and else nil.
func (r Rollout) SoakRecheck() *v1alpha1.Recheck {
	recheck := r.Record.Status.Recheck
	if !r.soakUnconfirmed() || recheck != nil && recheck.State == v1alpha1.RecheckWanted {
		return nil
	}
	return &v1alpha1.Recheck{State: v1alpha1.RecheckWanted, Time: metav1.NewTime(r.now)}
}

// soakUnconfirmed reports whether a Node may have broken in its soak while no server watched.
func (r Rollout) soakUnconfirmed() bool {
	turn, recheck := r.Record.Spec.Turn, r.Record.Status.Recheck
	return r.Soaks() && turn.SoakSince != nil && turn.SoakSince.Time.Before(r.watchedSince) &&
		(recheck == nil || recheck.State == v1alpha1.RecheckWanted || recheck.Time.Time.Before(r.watchedSince))
}

// InWave returns the owner as its wave sees it. It returns false if no wave does.
func (r Rollout) InWave() (wave.Owner, bool) {
	turn := r.Turn()
	if turn == nil {
		return wave.Owner{}, false
	}
	pause := r.Owner.Pause
	o := wave.Owner{
		Ref: r.Owner.Ref(), Turn: *turn, Recorded: equality.Semantic.DeepEqual(turn, r.Record.Spec.Turn),
		Paused:  r.Owner.CAPIPaused || r.Owner.RolloutPaused || pause != nil && pause.FleetGate != turn.FleetGate,
		Stalled: meta.IsStatusConditionTrue(r.Record.Status.Conditions, v1alpha1.StalledCondition) && r.Policy.Enforcing(),
	}
	if r.has(func(m model.Machine) bool { return m.Outdated && m.Version != r.Owner.Change.Version }) ||
		!r.inRollout && r.changed() && r.Owner.Sets[len(r.Owner.Sets)-1].Version != r.Owner.Change.Version {
		o.Version = r.Owner.Change.Version
	}
	switch fails, doubts := r.newNodes(); {
	case wave.Pending(*turn) && r.inRollout:
		o.Detail = cmp.Or(fails, r.standing().message, doubts)
	case wave.Pending(*turn):
		o.Detail = cmp.Or(fails, r.standing().message)
	case turn.Watched && r.soakUnconfirmed():
		o.Doubted, o.Detail = true, cmp.Or(fails, "the server has restarted, and checks the new Nodes again")
	case turn.Watched:
		o.Doubted, o.Detail = doubts != "", cmp.Or(fails, doubts)
	}
	return o, true
}
