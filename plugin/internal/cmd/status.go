package cmd

import (
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type statusOptions struct {
	*plugin
	clusters clusterFlags
	output   output
	watch    bool
}

func newStatus(p *plugin) *cobra.Command {
	o := &statusOptions{plugin: p}
	cmd := &cobra.Command{
		Use:   "status [CLUSTER]",
		Short: "Show how far a rollout is, what it waits for, and what you can do",
		Long: `
			With a Cluster's name, show how far its rollouts are, what they wait for, and what you can do.
			Without one, show a row for each control plane and each pool of workers.

			A Machine is serving while it counts as working. The floor is how many must be left serving.

			With --watch, a terminal shows a live screen until Ctrl-C. A pipe gets the screen once and then a line
			for each change, or with -o json or yaml a document for each.`,
		Example: `
			# See why a rollout waits
			kubectl rollout-gate status prod -n fleet

			# The same with every Machine and its Node
			kubectl rollout-gate status prod -n fleet -o wide

			# Follow it as it goes on
			kubectl rollout-gate status prod -n fleet --watch

			# See the production Clusters of every namespace
			kubectl rollout-gate status -A -l env=prod`,
		Args: arguments(o.clusters.complete),
		RunE: p.connected(o.run),
	}
	o.clusters.addTo(cmd)
	o.output.addTo(cmd, formatWide)
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep showing the status as it changes")
	return cmd
}

func (o *statusOptions) run(ctx context.Context, c *management.Connection) error {
	if o.watch {
		return o.follow(ctx, c)
	}
	var read inventory.Overview
	var err error
	if scope := o.clusters.in(c); scope.Name == "" && !o.output.isData() {
		read, err = inventory.ListOverview(ctx, c, scope.Namespace, o.Clock.Now(), scope.ListOptions()...)
	} else {
		read.Fleet, err = c.Read(ctx, scope)
	}
	if err != nil {
		return err
	}
	snapshot := management.Snapshot{Fleet: read.Fleet}
	if read.Installed {
		snapshot.Deployment = c.ServerDeployment(ctx)
	}
	r := o.report(ctx, c, snapshot)
	if len(read.Resting) > 0 {
		r = report.WithResting(r, read.Resting)
	}
	return o.print(c, r)
}

func (o *statusOptions) print(c *management.Connection, r report.Report) error {
	var footnotes string
	err := o.show(o.output, r, func(view.Options) string {
		switch {
		case o.clusters.scope.Name != "":
			return view.Screen(r, r.Clusters[0], o.viewOn(o.Out))
		case len(r.Clusters) == 0:
			footnotes = terminal.Escape(o.clusters.noneFound(c)) + "\n"
			return ""
		default:
			footnotes = view.Footnotes(r, o.viewOn(o.ErrOut))
			return view.Table(r, o.viewOn(o.Out))
		}
	})
	fmt.Fprint(o.ErrOut, footnotes)
	return err
}

// report reads with the client only what unlabelled Machines were made from.
func (o *statusOptions) report(ctx context.Context, c client.Client, s management.Snapshot) report.Report {
	in := report.Input{Fleet: s.Fleet, Deployment: s.Deployment, Unread: map[client.ObjectKey]error{}, Flags: o.targetFlags()}
	for _, cluster := range s.Clusters {
		for i := range cluster.Owners {
			if err := cluster.Owners[i].ReadBuilds(ctx, c); err != nil {
				in.Unread[client.ObjectKeyFromObject(cluster)] = err
			}
		}
	}
	in.Now = o.Clock.Now()
	return report.Build(in)
}

func (o *statusOptions) viewOn(stream io.Writer) view.Options {
	options := o.style(stream)
	options.Wide, options.Namespaces = o.output.format == formatWide, o.clusters.allNamespaces
	return options
}
