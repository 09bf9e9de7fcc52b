package cmd

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/plugin/internal/doctor"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type doctorOptions struct {
	*plugin
	clusters clusterFlags
	output   output
}

func newDoctor(p *plugin) *cobra.Command {
	o := &doctorOptions{plugin: p}
	cmd := &cobra.Command{
		Use:   "doctor [CLUSTER]",
		Short: "Find what is wrong with the install or the gates, and how to fix it",
		Long: `
			Check the server, its certificate, permissions and versions, and then a namespace's gates and
			Clusters. It changes nothing. A check that you have no permission for is shown as not checked.

			It exits with 2 if it finds a problem, with 1 on an error, and otherwise with 0.`,
		Example: `
			# Check the install and the whole fleet
			kubectl rollout-gate doctor -A

			# Check the install, one Cluster, and the gates of its namespace
			kubectl rollout-gate doctor prod -n fleet`,
		Args: arguments(o.clusters.complete),
		RunE: p.connected(o.run),
	}
	o.clusters.addTo(cmd)
	o.output.addTo(cmd, formatWide)
	return cmd
}

func (o *doctorOptions) run(ctx context.Context, c *management.Connection) error {
	r, err := doctor.Examine(ctx, c, doctor.Options{Scope: o.clusters.in(c), Version: version.Get(), Flags: o.targetFlags(), Now: o.Clock.Now()})
	if err != nil {
		return err
	}
	return o.showVerdict(o.output, r, r.Count(doctor.Problem) == 0, func(options view.Options) string { return view.Doctor(r, options) })
}
