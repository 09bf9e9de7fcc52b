package cmd

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/util/templates"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

type retryOptions struct{ stepOptions }

func newRetry(p *plugin) *cobra.Command {
	o := &retryOptions{}
	o.plugin = p
	cmd := &cobra.Command{
		Use:   "retry MACHINE [--step NAME]",
		Short: "Have a step that acts begin again for a Machine",
		Long: long(`
			Have the server begin a Machine's failed or unfinished actions again. With --step, begin that one
			again even if it is done: a soak starts over, and an approval is asked for anew.

			A step that only looks needs no retry. It is checked again whenever what it looks at changes.`),
		Example: templates.Examples(`
			# Begin again whatever has failed
			kubectl rollout-gate retry prod-cp-x7k2p -n fleet

			# Begin one step again
			kubectl rollout-gate retry prod-cp-x7k2p --step smoke-test -n fleet --reason "registry is back"`),
		Args: arguments(o.complete),
		RunE: p.connected(o.run),
	}
	cmd.Flags().StringVar(&o.step, "step", "", "The step, as status names it")
	o.addTo(cmd, "Why, for the Event")
	return cmd
}

func (o *retryOptions) run(ctx context.Context, c *management.Connection) error {
	return o.withSteps(ctx, c, func(machine *clusterv1.Machine, list []steps.Step) error {
		before := machine.DeepCopy()
		chosen, err := steps.Retry(list, machine, o.step)
		if err != nil {
			return err
		}
		var names []string
		for _, step := range chosen {
			names = append(names, step.Name)
		}
		return o.do(ctx, c, act{
			object: machine,
			// The server writes the same annotation, and what it noted meanwhile mustn't be lost.
			patch:   client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}),
			done:    fmt.Sprintf("machine/%s will retry %s", machine.Name, strings.Join(names, ", ")),
			event:   "StepRetried",
			summary: fmt.Sprintf("Retry of %s asked for", strings.Join(names, ", ")),
		})
	})
}
