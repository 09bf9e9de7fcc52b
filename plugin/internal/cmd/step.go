package cmd

import (
	"context"
	"fmt"

	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// stepOptions are what approve and retry share.
type stepOptions struct {
	actOptions
	machine, step string
}

func (o *stepOptions) complete(args []string) (err error) {
	if o.machine, err = machineArgument(args); err != nil {
		return err
	}
	return o.completeReason()
}

// withSteps reads the Machine and its steps for act, and again if that meets a conflict.
func (o *stepOptions) withSteps(ctx context.Context, c *management.Connection, act func(*clusterv1.Machine, []steps.Step) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		machine, err := c.Machine(ctx, o.machine)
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
			o.warn("this takes effect when Cluster API's own pause is lifted.")
		}
		return nil
	})
}
