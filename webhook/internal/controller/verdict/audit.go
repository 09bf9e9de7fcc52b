package verdict

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// reconcileDeleting cleans up after a deleting Machine's steps. It runs the beforeDelete steps that the deletion
// didn't wait for, and reports once if they would have held it.
func (r *reconciler) reconcileDeleting(ctx context.Context, s *ownerScope, m model.Machine, target steps.Target) error {
	audited := s.auditedSteps(m)
	if len(audited) > 0 {
		s.tidy(ctx, target, s.steps.In(steps.BeforeDelete))
		outcome := r.runSteps(ctx, s, target, audited, steps.BeforeDelete)
		// If the deletion waited, the webhook has counted it.
		if outcome.Obstructed && !target.Memory.Audited && !s.deletionsWait() {
			if err := r.reportWouldHaveHeld(ctx, s, m, outcome.Verdict); err != nil {
				return err
			}
			target.Memory.Audited = true
		}
	} else if target.Memory.MadeSomething() {
		s.tidy(ctx, target, nil)
	}
	_, err := r.storeMetadata(ctx, s.steps.Object(m), target)
	return err
}

func (r *reconciler) reportWouldHaveHeld(ctx context.Context, s *ownerScope, m model.Machine, verdict v1alpha1.StepsVerdict) error {
	message := fmt.Sprintf("%s would have waited for %s", m.Name, verdict.Message)
	status := *s.objects.Record.Status.DeepCopy()
	if status.Audit.Message == message {
		return nil // It was reported, but the note of that on the Machine lost a race.
	}
	status.Audit.WouldHaveHeld, status.Audit.Message = status.Audit.WouldHaveHeld+1, message
	if err := s.objects.StoreStatus(ctx, r.client, status); err != nil {
		return err
	}
	r.recorder.Eventf(s.objects.Record, s.steps.Object(m), corev1.EventTypeWarning, "WouldHaveHeld", "Delete", "%s", message)
	return nil
}

// deletionsWait reports whether an enforcing gate makes deletions wait for beforeDelete steps.
func (s *ownerScope) deletionsWait() bool {
	return s.rollout.Policy.Enforcing() && s.rollout.Policy.ChecksBeforeDelete()
}

// auditedSteps returns the steps that a Machine's deletion would have waited for, had they been enforced.
func (s *ownerScope) auditedSteps(m model.Machine) []steps.Step {
	exempt := m.Overridden || m.Moving || m.Remediation != model.NotRemediating || s.rollout.Owner.Replicas == 0
	if exempt || !m.Outdated || !m.Served || !m.Healthy() || s.objects.Record == nil {
		return nil
	}
	list := s.steps.In(steps.BeforeDelete)
	if !s.deletionsWait() {
		return list
	}
	// The deletion waited for one run of the steps. That is enough for a look, but not for an action.
	list = slices.DeleteFunc(list, func(step steps.Step) bool { return step.Counts })
	if !slices.ContainsFunc(list, steps.Step.Acts) {
		return nil
	}
	return list
}
