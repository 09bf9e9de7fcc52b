package cmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

func newRetry(p *plugin) *cobra.Command {
	o := &stepOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "retry MACHINE|CLUSTER [--step NAME] [--version VERSION]",
		Short: "Run a step's action again, for a Machine or an upgrade",
		Long: `
			Ask the server to run a Machine's failed or unfinished actions again. With --step, run that step
			again even if it is done: a soak starts over, and an approval is asked for anew.
			With --version, do the same for the beforeUpgrade steps of a Cluster's pending upgrade.

			A step with "oncePer: Rollout" can be retried only on its canary, and only until it has passed.
			A step that only reads, such as daemonSets, needs no retry. The server checks it again after each change.`,
		Example: `
			# Begin again whatever has failed
			kubectl rollout-gate retry prod-cp-x7k2p -n fleet

			# Begin one step again
			kubectl rollout-gate retry prod-cp-x7k2p --step smoke-test -n fleet --reason "registry is back"

			# Begin again what has failed before an upgrade
			kubectl rollout-gate retry prod --version v1.34.0 -n fleet`,
		Args: arguments(o.complete),
		RunE: p.connected(o.retry),
	}
	cmd.Flags().StringVar(&o.step, "step", "", "The step, as status names it")
	o.addVersionTo(cmd)
	o.addTo(cmd, "The reason, kept in the Event")
	return cmd
}

func (o *stepOptions) retry(ctx context.Context, c *management.Connection) error {
	if o.cluster == "" {
		return o.withSteps(ctx, c, func(machine *clusterv1.Machine, list []steps.Step) error {
			return o.retrySteps(ctx, c, "machine/"+machine.Name, machine, list)
		})
	}
	return o.withUpgradeSteps(ctx, c, func(v inventory.Versioned, plan upgrade.Plan, list []steps.Step) error {
		if plan.Waiting(o.version) == nil {
			return fmt.Errorf("no request for %s is pending in Cluster %s", o.version, o.cluster)
		}
		return o.retrySteps(ctx, c, "cluster/"+o.cluster, v.ControlPlane.Record, list)
	})
}

// retrySteps writes to the object that has the server's memory of the steps.
func (o *stepOptions) retrySteps(ctx context.Context, c *management.Connection, name string, object client.Object, list []steps.Step) error {
	before := object.DeepCopyObject().(client.Object)
	chosen, err := steps.Retry(list, object, o.step)
	if err != nil {
		return err
	}
	names := strings.Join(namesOfSteps(chosen, nil), ", ")
	return o.do(ctx, c, act{
		object: object,
		// The server writes the same annotation, and what it noted meanwhile mustn't be lost.
		patch:   client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}),
		done:    fmt.Sprintf("%s will retry %s", name, names),
		event:   "StepRetried",
		summary: fmt.Sprintf("Retry of %s asked for", names),
	})
}
