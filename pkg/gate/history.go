package gate

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// history is a record's recent rollouts, newest first.
type history []v1alpha1.RecentRollout

func (h history) running() bool { return len(h) > 0 && h[0].Outcome == v1alpha1.OutcomeRunning }

// chronicle brings a history up to date in place, and reports whether a rollout began or ended.
// It keeps when each hold began and not its length so far, so time alone changes nothing.
func (r Rollout) chronicle(h history, hold v1alpha1.Hold) (_ history, turns bool) {
	now := metav1.NewTime(r.now.Truncate(time.Second))
	if h.running() {
		r.noteOverrides(h)
		outcome := r.follow(&h[0])
		r.noteAcceptances(&h[0])
		if outcome != v1alpha1.OutcomeRunning {
			h[0].Outcome, h[0].EndTime, turns = outcome, &now, true
			h[0].Holds = heldBy(h[0].Holds, v1alpha1.Hold{}, now)
		}
	}
	if r.inRollout && !h.running() {
		h = slices.Insert(h, 0, v1alpha1.RecentRollout{Number: r.identity.Number, Outcome: v1alpha1.OutcomeRunning, StartTime: now})
		h, turns = h[:min(len(h), v1alpha1.MaxRecentRollouts)], true
		r.noteOverrides(h)
	}

	switch {
	case h.running():
		r.describe(h)
		r.noteAcceptances(&h[0])
		h[0].Holds = heldBy(h[0].Holds, hold, now)
	case len(h) > 0 && h[0].Outcome == v1alpha1.OutcomeCompleted && h[0].Generation == 0 && r.Target() > h[0].PreviousGeneration:
		// With maxSurge 0, the last old Machine may be gone before the first new one is made.
		h[0].Generation = r.Target()
	}
	return h, turns
}

// Target is the generation that the owner rolls towards, or zero while that has no Machine.
func (r Rollout) Target() int64 {
	outdated := map[int64]bool{}
	var expired time.Time
	for _, m := range r.Owner.Machines {
		outdated[m.Generation] = outdated[m.Generation] || m.Outdated
		if m.ExpiredSince != nil && (expired.IsZero() || m.ExpiredSince.Before(expired)) {
			expired = *m.ExpiredSince
		}
	}
	var target int64
	for _, m := range r.Owner.Machines {
		// Cluster API calls a deleting Machine up to date once its InfraMachine is gone. And while
		// certificates expire one at a time, older generations stay up to date beside the new one.
		if !outdated[m.Generation] && !m.Deleting && !m.Created.Before(expired) {
			target = max(target, m.Generation)
		}
	}
	return target
}

// describe says what the running rollout changes. Until its generation has a Machine, that may change again.
func (r Rollout) describe(h history) {
	running := &h[0]
	if running.Generation != 0 || !r.inRollout {
		return
	}
	change := r.Owner.Change
	running.Generation, running.Version, running.Templates = r.identity.Generation, change.Version, change.Templates
	// An abandoned Machine may go before the fix has one, and is still what the fix differs from.
	if old, ok := r.Owner.NewestOutdated(); ok && old.Generation >= running.PreviousGeneration {
		if old.Generation == running.PreviousGeneration {
			change.PreviousTemplates = cmp.Or(change.PreviousTemplates, running.PreviousTemplates) // A control plane's are read only once.
		}
		running.PreviousGeneration, running.PreviousVersion = old.Generation, old.Version
		running.PreviousTemplates, running.Causes = change.PreviousTemplates, change.Causes
	}
	if running.Generation == 0 || running.Generation > running.PreviousGeneration {
		return
	}
	running.Causes = []v1alpha1.RolloutCause{v1alpha1.RolloutCauseRollback}
	// A control plane judges its Machines one by one, so a rollback may first look like a fix, or like the end.
	if len(h) > 1 && h[1].Generation == running.PreviousGeneration && r.has(func(m model.Machine) bool {
		return m.Generation == running.Generation && m.Created.Before(h[1].StartTime.Time)
	}) {
		h[1].Outcome = v1alpha1.OutcomeRolledBack
	}
}

// noteOverrides goes by the annotation, since an overridden Machine's deletion never reaches the webhook.
func (r Rollout) noteOverrides(h history) {
	running := &h[0]
	for _, m := range r.Owner.Machines {
		same := func(o v1alpha1.Override) bool { return o.Machine == m.Name }
		listed := func(past v1alpha1.RecentRollout) bool { return slices.ContainsFunc(past.Overrides, same) }
		// A further change leaves an override in place. Any other end of a rollout removes it, so it is then a new one.
		listedBefore := slices.ContainsFunc(h[1:], listed) && (m.Deleting || h[1].Outcome == v1alpha1.OutcomeSuperseded)
		switch {
		case !m.Overridden && !m.Deleting:
			running.Overrides = slices.DeleteFunc(running.Overrides, same) // It was taken back.
		case m.Overridden && (m.Outdated || m.Deleting) && len(running.Overrides) < v1alpha1.MaxOverrides && !listed(*running) && !listedBefore:
			running.Overrides = append(running.Overrides, v1alpha1.Override{Machine: m.Name, Reason: wording.Cut(m.OverrideReason, v1alpha1.MaxOverrideReasonLength)})
		}
	}
}

// holder names what keeps old Machines from going, as the history counts it. A denial by the floor
// and a worker's readiness gate are the same wait, if the same step is behind them.
func (r Rollout) holder(s standing) v1alpha1.Hold {
	hold := v1alpha1.Hold{Reason: string(s.held)}
	switch s.held {
	case BeforeDelete:
		hold.Step = r.beforeDelete(s.victim).StepName()
	case WaitingForWorkloads:
		hold.Step = r.Drains().StepName()
	case BelowFloor, WaitingForSteps:
		if machines := r.machines(func(m model.Machine) bool { return r.awaited(m) && m.Healthy() }); len(machines) > 0 {
			hold = v1alpha1.Hold{Reason: string(WaitingForSteps), Step: mostTelling(machines).Verdict.StepName()}
		}
	default:
	}
	hold.Step = wording.Cut(hold.Step, v1alpha1.MaxHoldStepLength)
	return hold
}

// heldBy ends the current hold and starts the given one. If they are the same, the hold goes on. A hold with no reason starts nothing.
func heldBy(holds []v1alpha1.Hold, hold v1alpha1.Hold, now metav1.Time) []v1alpha1.Hold {
	same := func(other v1alpha1.Hold) bool { return other.Reason == hold.Reason && other.Step == hold.Step }
	if hold.Reason != "" && len(holds) >= v1alpha1.MaxHolds-1 && !slices.ContainsFunc(holds, same) {
		hold = v1alpha1.Hold{Reason: v1alpha1.OtherHoldReason}
	}
	for i, other := range holds {
		switch {
		case same(other) && other.Since == nil:
			holds[i].Since = &now
		case !same(other) && other.Since != nil:
			// The next leader's clock may be behind.
			holds[i].Seconds, holds[i].Since = other.Seconds+max(now.Unix()-other.Since.Unix(), 0), nil
		}
	}
	if hold.Reason != "" && !slices.ContainsFunc(holds, same) {
		hold.Since = &now
		holds = append(holds, hold)
	}
	return slices.DeleteFunc(holds, func(other v1alpha1.Hold) bool { return other.Seconds == 0 && other.Since == nil })
}
