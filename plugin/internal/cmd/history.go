package cmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type historyOptions struct {
	*plugin
	target pausableArguments
	output output
}

func newHistory(p *plugin) *cobra.Command {
	o := &historyOptions{plugin: p}
	cmd := &cobra.Command{
		Use:   "history CLUSTER [OWNER]",
		Short: "Show recent rollouts: their cause, their duration and what held them",
		Long: `
			Show the last ten rollouts of each of a Cluster's owners, newest first: the generation, the cause, the
			version, how long it took, how long it was held and by which step, what was accepted, and the Machines that
			were overridden.

			The server records them, with or without a gate. A fix or a rollback is a rollout of its own.`,
		Example: `
			# See a Cluster's recent rollouts
			kubectl rollout-gate history prod -n fleet

			# Get those of one pool of workers for a script
			kubectl rollout-gate history prod md/prod-gpu -n fleet -o json`,
		Args: arguments(o.target.complete),
		RunE: p.connected(o.run),
	}
	o.output.addTo(cmd)
	return cmd
}

func (o *historyOptions) run(ctx context.Context, c *management.Connection) error {
	target, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	switch recorded := target.owners(func(r gate.Rollout) bool { return r.Record.Name != "" }); {
	case target.installed:
	case len(recorded) == 0:
		return errors.New("rollout-gate isn't installed in this management cluster, so no rollouts are recorded")
	default:
		o.warn("rollout-gate was uninstalled, so this is what its server last recorded.")
	}
	h := report.BuildHistory(c.Namespace, target.cluster.Name, target.rollouts, o.Clock.Now())
	return o.show(o.output, h, func(options view.Options) string { return view.History(h, options) })
}
