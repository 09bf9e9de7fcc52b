package verdicts

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// seeOff cleans up after a deleting Machine's steps. If no gate made its deletion wait for the
// beforeDelete steps, it runs them now, and reports once what they would have held.
func (c *machineCheck) seeOff(ctx context.Context) error {
	if !c.audited() {
		if c.target.Memory.MadeSomething() {
			c.tidy(ctx, nil)
		}
		return c.storeMetadata(ctx)
	}

	c.tidy(ctx, c.stepsIn(steps.BeforeDelete))
	outcome := c.engine.Run(ctx, c.steps, steps.BeforeDelete, c.target)
	c.checkAgainIn(outcome.Again)
	if outcome.Failed && !c.target.Memory.Audited {
		message := fmt.Sprintf("%s would have waited for %s", c.m.Name, outcome.Verdict.Message)
		status := *c.owner.Record.Status.DeepCopy()
		// The record may show this report already, if the Machine's own note of it lost a race.
		if status.Audit.Message != message {
			status.Audit.WouldHaveHeld, status.Audit.Message = status.Audit.WouldHaveHeld+1, message
			if err := c.owner.StoreStatus(ctx, c.client, status); err != nil {
				return err
			}
			c.events.Eventf(c.owner.Record, c.stored, corev1.EventTypeWarning, "WouldHaveHeld", "Delete", "%s", message)
		}
		c.target.Memory.Audited = true
	}
	return c.storeMetadata(ctx)
}

// audited reports whether an enforcing gate would have made this deletion wait for steps that nothing waited for.
func (c *machineCheck) audited() bool {
	waited := c.rollout.Policy.Enforcing() && c.rollout.Policy.ChecksBeforeDelete()
	exempt := c.m.Overridden || c.m.Moving || c.m.Remediation != model.NotRemediating || c.rollout.Owner.Replicas == 0
	return c.rollout.AllGates.ChecksBeforeDelete() && !waited && !exempt && c.m.Outdated && c.m.Served && c.m.Healthy() && c.owner.Record != nil
}
