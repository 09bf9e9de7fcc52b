package upgrade

import (
	"context"
	"maps"
	"slices"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// runSteps cleans up after the steps of earlier requests, and runs those of the present one. It adds their verdict
// to the findings. The returned Target has their progress, which isn't stored yet.
func (r *reconciler) runSteps(ctx context.Context, c *check, v inventory.Versioned, plan upgrade.Plan, found *upgrade.Findings) steps.Target {
	request, list := plan.Record.Spec.Upgrade, stepsOf(plan)
	target := steps.Target{
		Cluster:  v.DeepCopy(),
		Owner:    plan.ControlPlane,
		Upgrade:  request,
		Memory:   steps.Recall(v.ControlPlane.Record),
		Workload: workload.Unconnected,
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
	r.engine.Collect(list, target)
	if request == nil {
		return target
	}

	lacksAddons := found.AddonProblems[request.Version] != ""
	if lacksAddons && r.connecting(ctx, c) {
		return target // A server that has just started hasn't seen the add-ons yet, so a soak goes on.
	}
	if lacksAddons && c.workload().Live != nil {
		target.Memory.BreakSoaks(list)
		return target
	}
	// If the workload cluster is unreachable, the steps run without the add-ons: one of them may fix it.
	outcome := r.engine.Run(ctx, list, steps.BeforeUpgrade, target)
	c.checkAgainIn(outcome.Again)
	found.Verdict, found.Steps = outcome.Verdict, outcome.Steps
	return target
}

// stepsOf lists the request's steps. Once its version is written, only those that audit are left.
func stepsOf(plan upgrade.Plan) []steps.Step {
	request := plan.Record.Spec.Upgrade
	if request == nil {
		return nil
	}
	return slices.DeleteFunc(steps.ListUpgrade(plan.Gates, request), func(s steps.Step) bool {
		return request.WrittenAt != nil && upgrade.Enforced(s.Gate, s.Spec)
	})
}

// storeProgress writes what the steps have changed. The Cluster comes first: an expired approval that stayed there would approve the next attempt.
func (r *reconciler) storeProgress(ctx context.Context, v inventory.Versioned, target steps.Target) error {
	if !maps.Equal(v.Annotations, target.Cluster.Annotations) {
		// A slow step may still read target.Cluster, so the API server's answer goes into a copy.
		if err := r.live.Patch(ctx, target.Cluster.DeepCopy(), client.MergeFromWithOptions(v.Cluster.Cluster, client.MergeFromWithOptimisticLock{})); err != nil {
			return err
		}
	}
	record := v.ControlPlane.Record.DeepCopy()
	target.Memory.Store(record)
	if maps.Equal(v.ControlPlane.Record.Annotations, record.Annotations) {
		return nil
	}
	return r.storeRecord(ctx, v, record)
}

// storeRecord replaces the control plane's record by compare-and-swap.
func (r *reconciler) storeRecord(ctx context.Context, v inventory.Versioned, record *v1alpha1.MachineRollout) error {
	if err := r.live.Patch(ctx, record, client.MergeFromWithOptions(v.ControlPlane.Record, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	v.ControlPlane.Record = record
	return nil
}
