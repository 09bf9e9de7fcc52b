package gate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// timeWait keeps the clock of the progressDeadline. It starts over with progress, and stands still during a soak.
func (r Rollout) timeWait(status *v1alpha1.MachineRolloutStatus, s standing, progressed bool) {
	now := metav1.NewTime(r.now.Truncate(time.Second))
	switch {
	case !s.timed:
		status.WaitingSince, status.Soaked = nil, v1alpha1.Stopwatch{}
		return
	case progressed || status.WaitingSince == nil:
		status.WaitingSince, status.Soaked = &now, v1alpha1.Stopwatch{}
	}
	switch soaked := &status.Soaked; {
	case r.soaksUntil(s).After(r.now):
		if soaked.Since == nil {
			soaked.Since = &now
		}
	case soaked.Since != nil:
		soaked.Seconds, soaked.Since = soaked.Seconds+max(now.Unix()-soaked.Since.Unix(), 0), nil
	}
}

// stallsAt returns when the rollout is past its progressDeadline, and false while time alone can't bring that.
func (r Rollout) stallsAt(status v1alpha1.MachineRolloutStatus) (time.Time, bool) {
	if status.WaitingSince == nil {
		return time.Time{}, false
	}
	at := status.WaitingSince.Add(r.Policy.ProgressDeadline + time.Duration(status.Soaked.Seconds)*time.Second)
	return at, status.Soaked.Since == nil || !at.After(status.Soaked.Since.Time)
}

// soaksUntil returns the end of the soaks and of stableFor that the rollout waits for. It is zero while a step fails.
func (r Rollout) soaksUntil(s standing) time.Time {
	var until time.Time
	verdicts := r.awaitedVerdicts(s)
	for _, v := range verdicts {
		if v.Result == model.Waiting && v.Step != nil && v.Step.Until != nil && v.Step.Until.After(until) {
			until = v.Step.Until.Time
		}
	}
	if slices.ContainsFunc(verdicts, model.Verdict.Fails) {
		return time.Time{}
	}
	return until
}

// HoldingVerdicts returns the verdicts that an enforcing gate waits for in a rollout.
func (r Rollout) HoldingVerdicts() []model.Verdict {
	if !r.inRollout || !r.Policy.Enforcing() {
		return nil
	}
	return r.awaitedVerdicts(r.standing())
}

// awaitedVerdicts are those that must pass for the rollout to go on.
func (r Rollout) awaitedVerdicts(s standing) []model.Verdict {
	var verdicts []model.Verdict
	for _, m := range r.machines(r.awaited) {
		verdicts = append(verdicts, m.Verdict)
	}
	switch s.held {
	case BeforeDelete:
		return append(verdicts, r.beforeDelete(s.victim))
	case WaitingForWorkloads:
		return append(verdicts, r.Drains())
	default:
		return verdicts
	}
}
