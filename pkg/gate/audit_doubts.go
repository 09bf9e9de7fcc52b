package gate

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// doubt is something that keeps a rollout from being known to pass the steps that audit.
type doubt struct {
	// reason is StepFailed, StepWaiting or StepUnknown. It is empty if there is no doubt.
	reason                 string
	machine, step, message string
	// until is the end of a soak or of stableFor.
	until time.Time
	// onlyDelays is true if nothing is left to check, as when the last step waits for approval.
	onlyDelays bool
	// final is true if no further check will come.
	final bool
}

func (d doubt) fails() bool { return d.reason == v1alpha1.StepFailedReason }

func (d doubt) severity() int {
	switch {
	case d.reason == "" || d.onlyDelays:
		return 0
	case d.fails():
		return 2
	default:
		return 1
	}
}

func (d doubt) noteWait(f *v1alpha1.AuditFinding) {
	if d.reason == v1alpha1.StepWaitingReason {
		addDelay(f, v1alpha1.AuditDelay{Reason: string(WaitingForSteps), Step: d.step})
	}
}

// worstDoubt prefers the step that the finding names among equals, so that its clock runs on. With no doubts it is zero.
func worstDoubt(doubts []doubt, f *v1alpha1.AuditFinding) (worst doubt) {
	for _, d := range doubts {
		if d.severity() > worst.severity() || d.severity() == worst.severity() && d.step == f.Step && worst.step != f.Step {
			worst = d
		}
	}
	return worst
}

func (r Rollout) doubts(rollout v1alpha1.RecentRollout) []doubt {
	var all []doubt
	if why := r.AllGates.Unreachable(r.Owner); why != "" && (!r.Policy.Enforcing() || r.Policy.Unreachable(r.Owner) == "") {
		all = append(all, doubt{reason: v1alpha1.StepFailedReason, message: wording.OneLine(why), final: true})
	}

	f, machines := rollout.Audit, r.madeBy(rollout)
	last, named := r.AllGates.LastAuditing(func(spec v1alpha1.RolloutGateSpec) []v1alpha1.Step { return spec.AfterCreate })
	for _, m := range machines {
		d := r.doubtOf(m.Name, m.Verdict)
		if !m.Healthy() && !d.fails() {
			d = doubt{reason: v1alpha1.StepUnknownReason, machine: m.Name, message: m.Unhealthy}
		}
		d.onlyDelays = d.reason == v1alpha1.StepWaitingReason && last.Approval != nil && slices.Contains(named, d.step)
		all = append(all, d)
	}
	// Machines that were deleted haven't recovered, as long as no other is there to show that.
	if len(machines) == 0 && f.Machine != "" && (f.BeforeDelete == nil || f.BeforeDelete.Machine != f.Machine) {
		gone := doubt{reason: v1alpha1.StepUnknownReason, machine: f.Machine, step: f.Step, message: f.Message, final: true}
		if f.Result == v1alpha1.AuditStopped {
			gone.reason = v1alpha1.StepFailedReason
		}
		all = append(all, gone)
	}

	if r.AllGates.HasDefault(v1alpha1.DefaultWorkloads) && (!r.Policy.Enforcing() || !r.Policy.HasDefault(v1alpha1.DefaultWorkloads)) {
		drains := r.Drains()
		drains.Message = cmp.Or(drains.Message, "the applications of the old Nodes have yet to be checked")
		all = append(all, r.doubtOf("", drains))
	}
	if f.BeforeDelete != nil {
		all = append(all, r.deletionDoubt(*f.BeforeDelete))
	} else if rollout.EndTime != nil && r.auditsBeforeDelete() {
		all = append(all, doubt{reason: v1alpha1.StepUnknownReason, message: "the old Machines went before their beforeDelete steps ran", final: true})
	}
	return slices.DeleteFunc(all, func(d doubt) bool { return d.reason == "" })
}

func (r Rollout) deletionDoubt(check v1alpha1.AuditedDeletion) doubt {
	d := r.doubtOf(check.Machine, model.VerdictOf(&check.Verdict))
	last, named := r.AllGates.LastAuditing(beforeDeleteOf)
	d.onlyDelays = d.reason == v1alpha1.StepWaitingReason && (last.Approval != nil || last.Soak != nil) && slices.Contains(named, d.step)
	d.until, d.final = time.Time{}, true
	return d
}

func beforeDeleteOf(spec v1alpha1.RolloutGateSpec) []v1alpha1.Step { return spec.BeforeDelete }

func (r Rollout) auditsBeforeDelete() bool {
	_, named := r.AllGates.LastAuditing(beforeDeleteOf)
	return len(named) > 0
}

// doubtOf reads a verdict. While an enforced step doesn't pass, the steps that audit are unknown.
func (r Rollout) doubtOf(machine string, v model.Verdict) doubt {
	if v.Result == model.Passed {
		return doubt{}
	}
	d := doubt{reason: v1alpha1.StepUnknownReason, machine: machine, step: wording.Cut(v.StepName(), v1alpha1.MaxHoldStepLength)}
	d.message = wording.OneLine(cmp.Or(v.Message, "its steps have yet to run"))
	switch {
	case v.Step == nil:
		return d
	case v.Step.AuditReason != "":
		// The step and its reason come from one write, and a Machine's condition from the next.
		d.reason = v.Step.AuditReason
	case v.Fails() && !r.Policy.Enforcing():
		d.reason = v1alpha1.StepFailedReason // A missed placement group is no step of the engine's.
	}
	if v.Step.Until != nil {
		d.until = v.Step.Until.Time
	}
	return d
}
