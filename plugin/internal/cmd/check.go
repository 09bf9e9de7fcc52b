package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
	"github.com/rollout-gate/rollout-gate/plugin/internal/gatefile"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
	"github.com/rollout-gate/rollout-gate/plugin/internal/workload"
)

type checkOptions struct {
	*plugin
	cluster                             string
	files                               []string
	workloadKubeconfig, workloadContext string
	allowedURLs                         endpoint.AllowedURLs
	output                              output

	// gates are those of the files.
	gates []v1alpha1.RolloutGate
}

func newCheck(p *plugin) *cobra.Command {
	o := &checkOptions{plugin: p}
	cmd := &cobra.Command{
		Use:   "check CLUSTER",
		Short: "Try a gate on a Cluster's current Nodes, and change nothing",
		Long: `
			Run a gate's steps on every Machine of a Cluster, and show each result. Steps that act, such as a Job,
			aren't run, and the last lines list all that wasn't tested. Nothing is written, and rollout-gate doesn't have to be installed.

			Without -f, it runs the gates that select the Cluster, or else the default steps. It reads the
			workload cluster from this computer, with the Cluster's kubeconfig Secret unless you give your own.

			With -f, objects of other kinds are skipped. A file may have 64 MiB, a document in it 4 MiB, and a
			gate 10000 keys and values. A List is one document.

			The default steps share one column, which shows their worst result; -o wide gives each its own.

			It exits with 0 if the steps pass, with 2 if one fails, waits or is unknown, and with 1 on an error.`,
		Example: `
			# See what the default steps, or the Cluster's gates, say today
			kubectl rollout-gate check prod -n fleet

			# Try a gate before you apply it
			kubectl rollout-gate check prod -n fleet -f gate.yaml

			# Use your own credentials for the workload cluster
			kubectl rollout-gate check prod -n fleet --workload-context prod`,
		Args:    arguments(o.complete),
		PreRunE: func(*cobra.Command, []string) error { return o.readFiles() },
		RunE:    p.connected(o.run),
	}
	flags := cmd.Flags()
	flags.StringArrayVarP(&o.files, "filename", "f", nil, "A file with gates, as YAML or JSON, or - for standard input; repeat it for more")
	flags.StringVar(&o.workloadKubeconfig, "workload-kubeconfig", "", "Reach the workload cluster with this kubeconfig, not with its Secret")
	flags.StringVar(&o.workloadContext, "workload-context", "", "Reach the workload cluster with this context of your kubeconfig")
	flags.Var(&o.allowedURLs, "allow-url", "A URL that http and prometheus steps may call from this computer, with the paths below it; repeat it for more")
	o.output.addTo(cmd, formatWide)
	return cmd
}

func (o *checkOptions) complete(args []string) (err error) {
	if o.cluster, err = oneCluster(args); err == nil && slices.Contains(o.files, "") {
		return errors.New("the name after -f is empty")
	}
	return err
}

func (o *checkOptions) readFiles() error {
	for _, name := range o.files {
		gates, err := o.readFile(name)
		if opening, ok := errors.AsType[*fs.PathError](err); ok {
			err = opening.Err
		}
		if name == "-" {
			name = "standard input"
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		o.gates = append(o.gates, gates...)
	}
	return nil
}

func (o *checkOptions) readFile(name string) ([]v1alpha1.RolloutGate, error) {
	if name == "-" {
		return gatefile.Read(o.In)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return gatefile.Read(file)
}

func (o *checkOptions) run(ctx context.Context, c *management.Connection) error {
	fleet, err := c.Read(ctx, management.Scope{Namespace: c.Namespace, Name: o.cluster})
	if err != nil {
		return err
	}
	plan, err := check.NewPlan(fleet.Clusters[0], o.gates, o.Clock.Now())
	if err != nil {
		return err
	}
	nodes, err := o.openWorkload(ctx, c)
	if err != nil {
		return err
	}
	r, err := plan.Run(ctx, &steps.Engine{Management: c, Clock: o.Clock, AllowedURLs: o.allowedURLs}, nodes)
	if err != nil {
		return err
	}
	return o.showVerdict(o.output, r, r.Passed, func(options view.Options) string { return view.Check(r, options) })
}

func (o *checkOptions) openWorkload(ctx context.Context, c *management.Connection) (steps.Workload, error) {
	config, err := o.workloadConfig(ctx, c)
	if err != nil {
		return steps.Workload{}, err
	}
	if c.Config != nil {
		config.Timeout, config.Dial = c.Config.Timeout, c.Config.Dial
	}
	nodes, err := workload.Open(ctx, config)
	if err != nil {
		// As text, or it would be explained again as the management cluster's.
		cause := (&management.Connection{Host: config.Host}).Explain(err).Error()
		return nodes, exitf(exitError, "the workload cluster of %s: %s", o.cluster, cause)
	}
	return nodes, nil
}

func (o *checkOptions) workloadConfig(ctx context.Context, c *management.Connection) (*rest.Config, error) {
	const ownWay = "give your own with --workload-kubeconfig or --workload-context"
	if o.workloadKubeconfig != "" || o.workloadContext != "" {
		config, err := workload.FromFile(cmp.Or(o.workloadKubeconfig, *o.flags.KubeConfig), o.workloadContext)
		if err != nil {
			return nil, fmt.Errorf("can't use the workload cluster's kubeconfig: %w", err)
		}
		return config, nil
	}
	config, err := workload.FromSecret(ctx, c, client.ObjectKey{Namespace: c.Namespace, Name: o.cluster})
	switch {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read the kubeconfig Secret of Cluster %s: %s", o.cluster, ownWay)
	case errors.Is(err, workload.ErrUnusable):
		return nil, fmt.Errorf("%w; or %s", err, ownWay)
	}
	return config, err
}
