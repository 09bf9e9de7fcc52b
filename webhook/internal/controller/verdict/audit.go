package verdict

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// seeOff cleans up after a deleting Machine's steps. It runs the beforeDelete steps that its deletion
// didn't wait for, and reports once what they would have held.
func (c *machineCheck) seeOff(ctx context.Context) error {
	audited := c.audited()
	if len(audited) == 0 {
		if c.target.Memory.MadeSomething() {
			c.tidy(ctx, nil)
		}
		return c.storeMetadata(ctx)
	}

	c.tidy(ctx, c.stepsIn(steps.BeforeDelete))
	outcome := c.runSteps(ctx, audited, steps.BeforeDelete)
	// If the deletion waited, the webhook has counted it.
	if outcome.Obstructed && !c.target.Memory.Audited && !c.waited() {
		message := fmt.Sprintf("%s would have waited for %s", c.m.Name, outcome.Verdict.Message)
		status := *c.owner.Record.Status.DeepCopy()
		// The record may show this report already, if the Machine's own note of it lost a race.
		if status.Audit.Message != message {
			status.Audit.WouldHaveHeld, status.Audit.Message = status.Audit.WouldHaveHeld+1, message
			if err := c.owner.StoreStatus(ctx, c.client, status); err != nil {
				return err
			}
			c.recorder.Eventf(c.owner.Record, c.stored, corev1.EventTypeWarning, "WouldHaveHeld", "Delete", "%s", message)
		}
		c.target.Memory.Audited = true
	}
	return c.storeMetadata(ctx)
}

// waited reports whether an enforcing gate made the deletion wait for its beforeDelete steps.
func (c *machineCheck) waited() bool {
	return c.rollout.Policy.Enforcing() && c.rollout.Policy.ChecksBeforeDelete()
}

// audited returns the steps that this deletion would have waited for, had they been enforced.
func (c *machineCheck) audited() []steps.Step {
	exempt := c.m.Overridden || c.m.Moving || c.m.Remediation != model.NotRemediating || c.rollout.Owner.Replicas == 0
	if exempt || !c.m.Outdated || !c.m.Served || !c.m.Healthy() || c.owner.Record == nil {
		return nil
	}
	list := c.stepsIn(steps.BeforeDelete)
	if !c.waited() {
		return list
	}
	// The deletion waited for one pass through the steps. That is enough for a look, but not for an action.
	list = slices.DeleteFunc(list, func(s steps.Step) bool { return s.Counts })
	if !slices.ContainsFunc(list, steps.Step.Acts) {
		return nil
	}
	return list
}
