package cmd

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/cleanup"
	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

type uninstallOptions struct {
	installerOptions
	deleteGates, abandonAddons bool
}

func newUninstall(p *plugin) *cobra.Command {
	o := &uninstallOptions{installerOptions: installerOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "uninstall",
		Short: "Remove the server, and end every hold",
		Long: `
			Remove the webhooks, then the server, then its readiness gates, guards and other stamps, in
			every namespace. It works while the server is down. Every rollout that was held goes on
			unchecked at once, so roll back a bad one first.

			Generation labels and the server's namespace stay. So do RolloutGates, FleetGates and their records, unless
			you give --delete-gates. It exits with 3 if --timeout runs out.`,
		Example: `
			# See what would be removed, and which rollouts would go on
			kubectl rollout-gate uninstall --dry-run

			# Remove it with its CRDs and every gate
			kubectl rollout-gate uninstall --delete-gates`,
		Args: arguments(o.complete),
		RunE: o.bounded(o.run),
	}
	o.addTo(cmd)
	cmd.Flags().Lookup("dry-run").Usage = "Change nothing, and have the API server check each write"
	cmd.Flags().BoolVar(&o.deleteGates, "delete-gates", false, "Also delete the CRDs, and with them every RolloutGate, FleetGate and record")
	cmd.Flags().BoolVar(&o.abandonAddons, "abandon-addons", false, "Uninstall even if gates have add-ons; new Nodes won't get those add-ons")
	return cmd
}

func (o *uninstallOptions) complete(args []string) error {
	// Who gives -n fleet may mean to let go of that namespace only.
	if namespace := *o.flags.Namespace; namespace != "" && namespace != manifests.Namespace {
		return fmt.Errorf("uninstall ends the holds of every namespace, not only those of %s: leave out --namespace, or delete that namespace's gates instead", namespace)
	}
	return o.installerOptions.complete(args)
}

func (o *uninstallOptions) run(ctx context.Context, c *management.Connection) error {
	objects, err := manifests.Objects(manifests.Options{Provider: true})
	if err != nil {
		return err
	}
	noneHeld := o.warnOfHolds(ctx, c)
	if err := o.checkGates(ctx, c); err != nil {
		return err
	}
	tool := installation.ToolOf(ctx, c)

	installer, changed := o.installer(c), false
	say := installer.Say
	installer.Say = func(line string) { changed = true; say(line) }
	if err = installer.Uninstall(ctx, objects); err == nil && o.deleteGates {
		err = installer.DeleteCRDs(ctx, objects)
	}
	switch {
	case err != nil:
		return err
	case !changed:
		o.say("Nothing to change: rollout-gate isn't installed.")
	case noneHeld:
		o.say("No rollout is held now. Nothing was changed.")
	case o.dryRun != dryRunNone:
	case o.deleteGates:
		o.explain("rollout-gate is uninstalled, and nothing is held. The server's namespace and the Machines' generation labels stay.")
	case meta.IsNoMatchError(c.List(ctx, &v1alpha1.RolloutGateList{}, client.Limit(1))):
		o.explain("What rollout-gate had left is cleared, and nothing is held. The generation labels stay.")
	default:
		o.explain("rollout-gate is uninstalled, and nothing is held. The server's namespace and the Machines' generation labels stay. So do the gates, which apply again if you install it; --delete-gates removes them.")
	}
	switch {
	case tool.HelmRelease != "" && o.dryRun != dryRunNone:
		o.explain(fmt.Sprintf(`Helm installed rollout-gate, so you can also remove it with "helm uninstall %s -n %s".`, tool.HelmRelease, tool.Namespace))
	case tool.HelmRelease != "":
		o.warn(fmt.Sprintf(`Helm still lists the release. To remove that too: "helm uninstall %s -n %s --no-hooks".`, tool.HelmRelease, tool.Namespace))
	case tool.Clusterctl && o.dryRun == dryRunNone:
		o.warn(`clusterctl still lists the provider. To remove that too: "clusterctl delete --addon rollout-gate".`)
	}
	return nil
}

// warnOfHolds is a courtesy, so the uninstall goes on if it fails. Only a dry run that is sure of it gets noneHeld.
func (o *uninstallOptions) warnOfHolds(ctx context.Context, c *management.Connection) (noneHeld bool) {
	var records v1alpha1.MachineRolloutList
	err := c.List(ctx, &records)
	var owners []string
	for _, r := range records.Items {
		if slices.Contains([]v1alpha1.Phase{v1alpha1.PhaseHeld, v1alpha1.PhasePaused, v1alpha1.PhaseStalled}, r.Status.Phase) {
			owners = append(owners, r.Namespace+" "+wording.Owner(r.Spec.Owner.Kind, r.Spec.Owner.Name))
		}
	}
	if len(owners) > 0 {
		o.warn("without rollout-gate, these held rollouts go on unchecked: " + wording.Some(owners) + ".")
	}
	return err == nil && len(owners) == 0 && o.dryRun != dryRunNone && o.serverAnswers(ctx, c)
}

// serverAnswers tells whether the records are up to date. A real uninstall doesn't wait for a server that hangs.
func (o *uninstallOptions) serverAnswers(ctx context.Context, c *management.Connection) bool {
	_, err := installation.Probe(ctx, c, manifests.Namespace)
	if apierrors.IsInternalError(err) {
		o.warn("the server doesn't answer, so rollouts may be waiting for it. Without rollout-gate, they go on unchecked.")
	}
	return err == nil
}

// checkGates refuses an uninstall that would leave every new Node without an add-on, such as kube-proxy.
func (o *uninstallOptions) checkGates(ctx context.Context, c *management.Connection) error {
	losses, err := cleanup.FindLosses(ctx, c)
	if losses.Taints != "" {
		o.warn(losses.Taints + ".")
	}
	if losses.Addons == "" {
		return err
	}
	if !o.abandonAddons && o.dryRun == dryRunNone {
		return fmt.Errorf("%s; provide those another way and take them out of the gates, or give --abandon-addons", losses.Addons)
	}
	o.warn(losses.Addons + ".")
	return nil
}
