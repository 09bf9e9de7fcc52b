package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/wave"
)

// State says whether an owner or an upgrade needs a person. A phase doesn't: a soak and a crash are both Held.
type State string

const (
	// StateFailing means that something is wrong, also where a gate only audits.
	StateFailing State = "Failing"
	// StateUnknown means that a step can't be checked.
	StateUnknown State = "Unknown"
	// StatePaused has our pause or Cluster API's, also outside a rollout.
	StatePaused State = "Paused"
	// StateWaiting waits for a step, a window or Cluster API, and nothing is known to be wrong.
	StateWaiting State = "Waiting"
	// StateProgressing is under way.
	StateProgressing State = "Progressing"
	// StateIdle has nothing to do.
	StateIdle State = "Idle"
)

// States has the most urgent first.
var States = []State{StateFailing, StateUnknown, StatePaused, StateWaiting, StateProgressing, StateIdle}

// Standing is a State with its cause, for a row of a fleet's table.
type Standing struct {
	Cause
	// Text names no Machine where a step is the cause, so that it reads the same in many Clusters.
	Text string
}

// Cause is equal for all that stand as they do for the same reason.
type Cause struct {
	State State
	// reason is the kind of cause where no step is, and detail is a step's differences or a pause's reason.
	reason, step, detail string
	audited              bool
}

// FailsEnforced reports whether the cause is a failing Machine or step, and not one that is only audited.
func (c Cause) FailsEnforced() bool {
	return c.State == StateFailing && !c.audited && c.reason != v1alpha1.FloorUnreachableReason
}

var stepStates = map[StepResult]State{Fails: StateFailing, Unknown: StateUnknown, Waits: StateWaiting}

// standingOf picks the most urgent thing about an owner. In a Cluster at rest, it depends only on
// what inventory.ListOverview reads, so a table is the same with and without that shortcut.
func standingOf(o Owner, r gate.Rollout, s subject, now time.Time) Standing {
	var all []Standing
	add := func(cause Cause, text string) { all = append(all, Standing{cause, text}) }
	rolling, audited := o.Phase != v1alpha1.PhaseIdle, o.Mode == v1alpha1.ModeAudit
	for _, m := range o.Machines {
		seen, _ := r.Machine(m.Name)
		switch step := m.AwaitedStep(); {
		case m.State == Unhealthy && !m.Outdated:
			add(Cause{State: StateFailing, reason: string(Unhealthy)}, m.Name+": "+m.Message)
		case step == nil:
		case step.Result == Audited:
			if step.failsAudit && (rolling || r.StoppedByAuditedStep()) {
				add(Cause{State: StateFailing, step: step.Name, detail: strings.Join(texts(step.Differences), " "), audited: true}, "(Audit) "+step.Brief)
			}
		case audited && !rolling && !step.fails():
		case m.Held() || m.State != Serving || seen.Unproven:
			cause := Cause{State: stepStates[step.Result], step: step.Name, detail: strings.Join(texts(step.Differences), " "), audited: audited}
			if audited {
				add(cause, "(Audit) "+step.Brief)
			} else {
				add(cause, step.Brief)
			}
		}
	}
	if o.Reason == v1alpha1.FloorUnreachableReason {
		add(Cause{State: StateFailing, reason: o.Reason}, o.Message)
	}
	if o.FailsInSoak() {
		add(Cause{State: StateFailing, reason: string(wave.WaveSoaking)}, "fails in its soak: "+o.Turn.Soak.Message)
	}
	switch {
	case o.Pause != nil && o.Pause.FleetGate != "":
		add(Cause{State: StatePaused, reason: o.Pause.FleetGate, detail: o.Pause.Reason}, gate.PausedWithFleetGate+o.Pause.FleetGate+": "+cmp.Or(o.Pause.Reason, "no reason given"))
	case o.Pause != nil:
		add(Cause{State: StatePaused, detail: o.Pause.Reason}, "paused: "+cmp.Or(o.Pause.Reason, "no reason given"))
	case r.Owner.CAPIPaused || r.Owner.RolloutPaused:
		add(Cause{State: StatePaused, reason: string(ClusterAPIPaused)}, "Cluster API's own pause is set")
	case o.Reason == string(gate.OutsideWindow) && o.Window != nil:
		add(Cause{State: StateWaiting, reason: o.Reason, detail: o.Window.Message}, o.Window.Message)
	case o.WaitsForWave():
		add(Cause{State: StateWaiting, reason: o.Reason, detail: o.Message}, o.Message)
	case o.Phase == v1alpha1.PhaseHeld || o.Phase == v1alpha1.PhaseStalled:
		add(Cause{State: StateWaiting, reason: o.Reason}, o.Message)
	case rolling || o.Message != "":
		add(Cause{State: StateProgressing}, o.Message)
	case !r.Owner.Controller.Whole && o.Serving < o.Replicas:
		add(Cause{State: StateProgressing}, fmt.Sprintf("serving %d of %d", o.Serving, o.Replicas))
	case o.Turn != nil && o.Turn.Soak != nil && !o.Turn.Soak.Over(now):
		add(Cause{State: StateWaiting, reason: string(wave.WaveSoaking), detail: s.Fleet.Order.Wave}, "soaking in wave "+s.Fleet.Order.Wave)
	default:
		add(Cause{State: StateIdle}, "")
	}
	if all[len(all)-1].State == StateProgressing {
		for _, n := range capiWaits(s.narrowedTo(r.Owner.Ref())) {
			add(Cause{State: StateWaiting, reason: string(n.Reason)}, n.Message)
		}
	}
	return slices.MinFunc(all, func(a, b Standing) int { return byUrgency(a.State, b.State) })
}

func byUrgency(a, b State) int { return slices.Index(States, a) - slices.Index(States, b) }

// Standing is that of a version that is requested and not yet written.
func (u *Upgrade) Standing() Standing {
	s := Standing{Cause{State: StateWaiting, reason: string(u.State), detail: u.Version}, cmp.Or(u.Message, u.Version+" is ready to be applied")}
	if i := slices.IndexFunc(u.Steps, func(step UpgradeStep) bool { return step.State == StepFailing || step.State == StepFailed }); i >= 0 {
		step := u.Steps[i]
		s.State, s.step, s.audited, s.Text = StateFailing, step.Name, step.Mode == v1alpha1.ModeAudit, "before "+u.Version+", "+wording.OfStep(step.Name, step.Brief)
		if s.audited {
			s.Text = "(Audit) " + s.Text
		}
	}
	return s
}
