package cmd

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/applier"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type upgradeOptions struct {
	actOptions
	cluster, to                string
	withdraw, controlPlaneOnly bool
	timeout                    time.Duration
}

func newUpgrade(p *plugin) *cobra.Command {
	o := &upgradeOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "upgrade CLUSTER --to VERSION",
		Short: "Request a Kubernetes version, follow its steps, and write it",
		Long: `
			Request a Kubernetes version, show the beforeUpgrade steps as they run, and write the version when
			they pass. With a topology, Cluster API does the rest. Without one, this waits for the control plane
			and then sets the version of each MachineDeployment. If the command is interrupted, run it again to continue.

			It changes only versions. If a new version needs a new machine template, or the Cluster is kept
			in Git, make the change there. That change must pass the same steps.

			It exits with 2 if a Job has failed, the request is withdrawn or the control plane stalls, and
			with 3 when --timeout runs out.`,
		Example: `
			# See what an upgrade would wait for and change
			kubectl rollout-gate upgrade prod --to v1.34.0 -n fleet --dry-run

			# Upgrade, and give up waiting after two hours
			kubectl rollout-gate upgrade prod --to v1.34.0 -n fleet --timeout 2h

			# Take back a request
			kubectl rollout-gate upgrade prod --withdraw -n fleet`,
		Args: arguments(o.complete),
		RunE: func(cmd *cobra.Command, _ []string) error {
			c, err := p.Connect(p.flags, withoutDryRunWarning{p.ErrOut})
			if err != nil {
				return err
			}
			return c.Explain(o.run(cmd.Context(), c))
		},
	}
	cmd.Flags().StringVar(&o.to, "to", "", "The Kubernetes version, such as v1.34.0")
	cmd.Flags().BoolVar(&o.withdraw, "withdraw", false, "Withdraw the pending request")
	cmd.Flags().BoolVar(&o.controlPlaneOnly, "control-plane-only", false, "End when the version is written, and leave the MachineDeployments as they are")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "How long to wait in all, such as 2h; 0 means for ever")
	o.addTo(cmd, "The reason, kept in the Event")
	return cmd
}

func (o *upgradeOptions) complete(args []string) (err error) {
	if o.cluster, err = oneCluster(args); err != nil {
		return err
	}
	switch {
	case o.timeout < 0:
		return errors.New("--timeout can't be negative")
	case o.withdraw && (o.to != "" || o.controlPlaneOnly):
		return errors.New("--withdraw doesn't go with --to or --control-plane-only")
	case o.withdraw:
	case o.to == "":
		return errors.New("say which version with --to")
	default:
		if o.to, err = upgrade.ParseVersion(o.to); err != nil {
			return fmt.Errorf("bad --to: %w", err)
		}
	}
	return o.completeReason()
}

func (o *upgradeOptions) run(ctx context.Context, c *management.Connection) error {
	if o.withdraw {
		return o.withdrawRequest(ctx, c)
	}
	u := &upgrader{upgradeOptions: o, c: c, shown: map[string]string{}}
	if o.timeout > 0 {
		u.deadline = time.After(o.timeout)
	}
	if err := u.read(ctx); err != nil {
		return err
	}
	if u.plan.Topology && o.controlPlaneOnly {
		return fmt.Errorf("--control-plane-only doesn't go with Cluster %s: a topology has one version for all of its Machines", o.cluster)
	}
	u.warnOfGit()
	if err := u.writeVersion(ctx); err != nil {
		return err
	}
	if u.plan.Topology {
		u.handOver("Cluster API upgrades the control plane and then the workers. To wait for that:")
		return nil
	}
	return u.moveWorkers(ctx)
}

// warnOfGit warns if the command would write a version that a sync from Git would then revert.
func (u *upgrader) warnOfGit() {
	warned := func(name string, object client.Object) bool {
		// Any field counts, since the version has been the plugin's own from the moment that the plugin wrote it.
		for _, entry := range object.GetManagedFields() {
			if tool := applier.ToolOf(entry.Manager); tool.SyncsFromGit() {
				u.warn(fmt.Sprintf("%s applies %s from Git, so a sync will revert the version unless Git has %s too. "+
					"To upgrade from Git, commit the annotation %s: %s on the Cluster, and the version when status says Ready.",
					tool, name, u.to, v1alpha1.PrepareVersionAnnotation, u.to))
				return true
			}
		}
		return false
	}
	if source, version := u.v.Source(); version != u.to && warned(sourceName(source), source) || u.plan.Topology || u.controlPlaneOnly {
		return
	}
	for _, md := range u.behind() {
		if warned(wording.Owner(v1alpha1.KindMachineDeployment, md.Name), md) {
			return
		}
	}
}

// withoutDryRunWarning drops what the server says of the dry run that comes before the request. The steps are shown next.
type withoutDryRunWarning struct{ io.Writer }

func (w withoutDryRunWarning) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(upgrade.DryRunWarning)) {
		return len(line), nil
	}
	return w.Writer.Write(line)
}

const (
	// The pause between two looks at the Cluster doubles from the first of these to the second.
	firstUpgradePause, longestUpgradePause = 50 * time.Millisecond, 3 * time.Second
	// upgradeTries is how many requests in a row may fail with a temporary error, as while an API server restarts.
	upgradeTries = 5
)

// upgrader is one run of the upgrade command. All that it goes by is in the management cluster.
type upgrader struct {
	*upgradeOptions
	c        *management.Connection
	deadline <-chan time.Time

	fleet inventory.Fleet
	v     inventory.Versioned
	plan  upgrade.Plan
	// shown has by topic what was last printed.
	shown map[string]string
}

func (u *upgrader) read(ctx context.Context) error {
	fleet, v, err := readVersioned(ctx, u.c, u.cluster)
	if err == nil {
		u.fleet, u.v, u.plan = fleet, v, v.Plan(u.Clock.Now())
	}
	return err
}

// errUpgradeTimeout is for the caller of until to put into words.
var errUpgradeTimeout = errors.New("timed out")

// until calls advance on what was read, and then on each new reading, until it is done.
func (u *upgrader) until(ctx context.Context, advance func(context.Context) (done bool, err error)) error {
	done, err := advance(ctx)
	for pause, failures := firstUpgradePause, 0; ; pause = min(2*pause, longestUpgradePause) {
		if failures++; err == nil {
			failures = 0
		}
		if err == nil && done || err != nil && (!transient(err) || failures >= upgradeTries) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-u.deadline:
			if err != nil {
				return err
			}
			return errUpgradeTimeout
		case <-time.After(pause):
		}
		if err = u.read(ctx); err == nil {
			done, err = advance(ctx)
		}
	}
}

func transient(err error) bool {
	_, unreachable := errors.AsType[*url.Error](err)
	return unreachable || apierrors.IsInternalError(err) || apierrors.IsServiceUnavailable(err) || apierrors.IsTimeout(err) ||
		apierrors.IsServerTimeout(err) || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)
}

// look returns the Cluster as status would show it, and warns once of a server that is down.
func (u *upgrader) look(ctx context.Context) report.Cluster {
	in := report.Input{Fleet: u.fleet, Flags: u.targetFlags(), Now: u.Clock.Now()}
	if u.fleet.Installed {
		in.Deployment = u.c.ServerDeployment(ctx)
	}
	r := report.Build(in)
	if u.news("server", string(r.Server.State)) && r.Server.State != report.ServerUp && u.fleet.Installed {
		u.warn(r.Server.Message)
	}
	return r.Clusters[0]
}

// news reports whether text differs from what was last shown on a topic, and takes it as shown.
func (u *upgrader) news(topic, text string) bool {
	last := u.shown[topic]
	u.shown[topic] = text
	return text != last
}

// tell prints sentences, unless they were the last on their topic.
func (u *upgrader) tell(topic, text string) {
	if u.news(topic, text) && text != "" {
		u.explain(text)
	}
}

// handOver ends a run that has written all that it should.
func (u *upgrader) handOver(message string) {
	if u.dryRun == dryRunNone {
		command := u.advised(u.v.Namespace, "wait", u.cluster)
		fmt.Fprint(u.Out, view.Advice(report.Advice{Message: message, Command: command}, u.style(u.Out)))
	}
}
