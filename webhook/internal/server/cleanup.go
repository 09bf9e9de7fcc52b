package server

import (
	"context"
	"flag"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/cleanup"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// newCleanup returns the command of the Job that Helm runs after it has deleted the server.
func newCleanup() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "cleanup",
		Short: "Remove the readiness gates, cordons and other stamps of a server that has been deleted",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctrl.SetLogger(klog.Background())
			config, err := ctrl.GetConfig()
			if err != nil {
				return fmt.Errorf("finding the management cluster: %w", err)
			}
			c, err := client.New(config, client.Options{Scheme: inventory.NewScheme()})
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), timeout)
			defer cancel()
			return cleanUp(ctx, c, cmd.OutOrStdout())
		},
	}
	cmd.Flags().AddGoFlag(flag.Lookup("kubeconfig"))
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "How long the whole command may take.")
	return cmd
}

func cleanUp(ctx context.Context, c client.Client, out io.Writer) error {
	cleaner := cleanup.Cleaner{
		Client: c,
		Say:    func(line string) { fmt.Fprintln(out, line) },
		Wait:   func(what string) { fmt.Fprintf(out, "Waiting for %s…\n", what) },
		Warn:   func(text string) { fmt.Fprintln(out, "Warning:", text) },
	}
	// "helm template | kubectl apply" starts the Job beside the server, and a shard outlasts the release. So does the server of
	// an Application that Argo CD deletes with no cascade. That is no failure: Argo CD would try the Job again for ever.
	if guards, err := cleanup.Guards(ctx, c); err != nil {
		return err
	} else if len(guards) > 0 {
		cleaner.Warn(fmt.Sprintf("nothing was changed, because a server is still installed: ValidatingWebhookConfiguration %s is there.", guards[0].Name))
		return nil
	}
	if err := cleaner.Run(ctx); err != nil {
		return fmt.Errorf(`%w; "kubectl rollout-gate uninstall" finishes the cleanup`, err)
	}
	losses, err := cleanup.FindLosses(ctx, c)
	for _, loss := range []string{losses.Addons, losses.Taints} {
		if loss != "" {
			cleaner.Warn(loss + ".")
		}
	}
	return err
}
