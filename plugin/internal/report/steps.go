package report

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// stepList works out an owner's steps when they are first needed. Most owners of a fleet need none.
type stepList func() []steps.Step

var stepResults = map[model.Result]StepResult{model.Failed: Fails, model.Waiting: Waits, model.Unknown: Unknown, model.AuditFailed: Audited}

// stepOf returns the step that a verdict is about, or nil.
func stepOf(v model.Verdict, list stepList) *Step {
	if v.Step == nil {
		return nil
	}
	step := &Step{Name: v.Step.Name, Result: stepResults[v.Result], Differences: v.Step.Differences, Verdict: v.Message, Brief: v.Message}
	if step.Result == Waits {
		step.Until = v.Step.Until
	}
	i := slices.IndexFunc(list(), func(s steps.Step) bool { return s.Name == step.Name })
	if i < 0 {
		return step
	}
	listed := list()[i]
	step.Kind, step.Acts, step.needsApproval = listed.Kind, listed.Acts(), listed.NeedsApproval()
	switch {
	case step.awaitsApproval():
		step.Brief = wording.OfStep(step.Name, listed.Unapproved())
	case step.Until != nil && listed.SoakTime() > 0:
		step.Brief = wording.OfStep(step.Name, "soaking")
	}
	return step
}

// awaitsApproval reports whether the step waits until a person approves.
func (s *Step) awaitsApproval() bool { return s != nil && s.Result == Waits && s.needsApproval }

func (s *Step) fails() bool { return s != nil && s.Result == Fails }

// needsRetry reports whether the step is an action that has failed.
func (s *Step) needsRetry() bool { return s.fails() && s.Acts }
