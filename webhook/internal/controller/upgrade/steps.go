package upgrade

import (
	"context"
	"maps"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// runSteps takes the request through its steps, and cleans up after those of earlier ones.
func (c *check) runSteps(ctx context.Context, v inventory.Versioned, plan upgrade.Plan, found *upgrade.Findings) error {
	request := plan.Record.Spec.Upgrade
	target := steps.Target{
		Cluster:  v.DeepCopy(),
		Owner:    plan.ControlPlane,
		Upgrade:  request,
		Memory:   steps.Recall(v.ControlPlane.Record),
		Workload: workload.Unconnected,
	}
	var list []steps.Step
	if request != nil {
		list = slices.DeleteFunc(steps.ListUpgrade(plan.Gates, request), func(s steps.Step) bool {
			return request.WrittenAt != nil && upgrade.Enforced(s.Gate, s.Spec)
		})
	}
	if len(list) > 0 || target.Memory.MadeSomething() {
		target.Workload = c.workload()
	}
	if !plan.ControlPlane.CAPIPaused {
		if err := target.Tidy(ctx, list); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Can't clean up after a step")
			c.checkAgainIn(retrySoon)
		}
	}
	c.engine.Collect(list, target)

	switch lacksAddons := request != nil && found.AddonProblems[request.Version] != ""; {
	case request == nil:
	case lacksAddons && c.workload().Live != nil:
		target.Memory.BreakSoaks(list)
	case lacksAddons && c.workloads.Untried(ctx, client.ObjectKeyFromObject(v)):
		// A server that has just started hasn't looked at them, which breaks no soak.
	default:
		// A control plane that doesn't answer holds the add-ons, but no step: one may be what fixes it.
		outcome := c.engine.Run(ctx, list, steps.BeforeUpgrade, target)
		c.checkAgainIn(outcome.Again)
		found.Verdict, found.Steps = outcome.Verdict, outcome.Steps
	}
	return c.remember(ctx, v, target)
}

// remember takes an expired approval off the Cluster first: left there, it would approve the next attempt.
func (c *check) remember(ctx context.Context, v inventory.Versioned, target steps.Target) error {
	if !maps.Equal(v.Annotations, target.Cluster.Annotations) {
		// A slow check may still read target.Cluster, so the answer goes into a copy.
		if err := c.live.Patch(ctx, target.Cluster.DeepCopy(), client.MergeFromWithOptions(v.Cluster.Cluster, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	stored := v.ControlPlane.Record
	record := stored.DeepCopy()
	if target.Memory.Store(record); maps.Equal(stored.Annotations, record.Annotations) {
		return nil
	}
	if err := c.live.Patch(ctx, record, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	v.ControlPlane.Record = record
	return nil
}
