package cmd

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

const afterCAPIPause = "this takes effect when Cluster API's own pause is lifted."

// stepOptions are what approve and retry share.
type stepOptions struct {
	actOptions
	machineOrVersion
	step string
}

func (o *stepOptions) complete(args []string) error {
	return cmp.Or(o.completeTarget(args), o.completeReason())
}

// withUpgradeSteps is withSteps for a Cluster's upgrade.
func (o *stepOptions) withUpgradeSteps(ctx context.Context, c *management.Connection, act func(inventory.Versioned, upgrade.Plan, []steps.Step) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		_, v, err := readVersioned(ctx, c, o.cluster)
		if err != nil {
			return err
		}
		plan := v.Plan(o.Clock.Now())
		list := steps.ListUpgrade(plan.Gates, plan.Waiting(o.version))
		switch {
		case len(list) == 0:
			return fmt.Errorf("no gate has beforeUpgrade steps for Cluster %s", o.cluster)
		case plan.Version == o.version:
			return fmt.Errorf("no upgrade is pending: Cluster %s already has %s", o.cluster, o.version)
		}
		if err := act(v, plan, list); err != nil {
			return err
		}
		if plan.ControlPlane.CAPIPaused {
			o.warn(afterCAPIPause)
		}
		return nil
	})
}

// withSteps reads the Machine and its steps for act, and again if that meets a conflict.
func (o *stepOptions) withSteps(ctx context.Context, c *management.Connection, act func(*clusterv1.Machine, []steps.Step) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		machine, err := o.findMachine(ctx, c)
		if err != nil {
			return err
		}
		if machine.DeletionTimestamp != nil {
			return fmt.Errorf("no step runs for Machine %s any more: it is being deleted", machine.Name)
		}
		rollout, _, err := c.RolloutOf(ctx, machine, o.Clock.Now())
		if err != nil {
			return err
		}
		if !rollout.AllGates.Selected() {
			return fmt.Errorf("no gate selects Machine %s, so it has no steps", machine.Name)
		}
		if err := act(machine, steps.List(rollout.AllGates)); err != nil {
			return err
		}
		if rollout.Owner.CAPIPaused {
			o.warn(afterCAPIPause)
		}
		return nil
	})
}
