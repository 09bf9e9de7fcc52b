package cmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/progress"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type waitOptions struct {
	*plugin
	cluster       string
	timeout       time.Duration
	ignoreStalled bool

	link linkLog
	// said is the last line of the Cluster and of each owner, and warned the warnings so far.
	said   map[string]string
	warned map[string]bool
	// awaited is the first thing that was still to come at the last look.
	awaited string
}

func newWait(p *plugin) *cobra.Command {
	o := &waitOptions{plugin: p, link: linkLog{plugin: p}, said: map[string]string{}, warned: map[string]bool{}}
	cmd := &cobra.Command{
		Use:   "wait CLUSTER",
		Short: "Wait until a Cluster is rolled out, for pipelines",
		Long: `
			Wait until Cluster API has seen the last change to a Cluster, no Machine is outdated, and each
			owner has its replicas, all healthy and the new ones passing. Run it right after the change. It prints
			only what changes, continues after a lost connection, and needs neither a gate nor the server.

			It exits with 0 when the Cluster is rolled out, 2 when a rollout is stalled, 3 when --timeout runs
			out, and 1 for any error. It keeps waiting through a hold, a pause or a closed window.`,
		Example: `
			# Wait for the change that was just applied
			kubectl rollout-gate wait prod -n fleet --timeout 2h

			# Go on waiting while someone fixes a stalled rollout
			kubectl rollout-gate wait prod -n fleet --timeout 8h --ignore-stalled`,
		Args: arguments(o.complete),
		RunE: p.connected(o.run),
	}
	cmd.Flags().DurationVar(&o.timeout, "timeout", 0, "How long to wait, such as 90m; 0 means for ever")
	cmd.Flags().BoolVar(&o.ignoreStalled, "ignore-stalled", false, "Go on waiting when a rollout is stalled")
	return cmd
}

func (o *waitOptions) complete(args []string) (err error) {
	if o.timeout < 0 {
		return errors.New("--timeout can't be negative")
	}
	o.cluster, err = oneCluster(args)
	return err
}

func (o *waitOptions) run(ctx context.Context, c *management.Connection) error {
	if o.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, o.timeout)
		defer cancel()
	}
	scope := management.Scope{Namespace: c.Namespace, Name: o.cluster}
	err := c.Follow(ctx, scope, func(s management.Snapshot) (bool, error) {
		if o.link.note(s.Lost); s.Lost != nil {
			return false, nil //nolint:nilerr // It was noted, and the watch goes on.
		}
		if s.Deployment == nil {
			s.Fleet = s.InForce()
		}
		return o.look(ctx, c, scope, s.Clusters[0])
	})
	if _, stalled := errors.AsType[*exit](err); err == nil || stalled || ctx.Err() == nil {
		return err
	}

	switch {
	case o.link.lost != nil:
		return exitf(exitTimedOut, "timed out after %s with the connection lost: %v", o.timeout, o.link.lost)
	case o.awaited == "":
		return exitf(exitTimedOut, "timed out after %s while reading Cluster %s", o.timeout, o.cluster)
	default:
		return exitf(exitTimedOut, "timed out after %s; %s", o.timeout, o.awaited)
	}
}

func (o *waitOptions) look(ctx context.Context, c *management.Connection, scope management.Scope, cluster *inventory.Cluster) (bool, error) {
	if cluster.DeletionTimestamp != nil {
		return false, fmt.Errorf("the Cluster %s/%s is being deleted", cluster.Namespace, cluster.Name)
	}
	p := progress.Of(cluster, nil, o.Clock.Now())
	if _, stalled := p.Stalled(); p.Complete() || stalled && !o.ignoreStalled {
		// Watches of different kinds don't keep in step, so what ends the wait is read again.
		live, err := o.readLive(ctx, c, scope)
		switch {
		case apierrors.IsForbidden(err):
			return false, err
		case err != nil && ctx.Err() == nil:
			o.warnOnce(fmt.Sprintf("%v. Trying again.", c.Explain(err)))
			return false, nil
		case err != nil:
			return false, err
		case !live.Confirms(p):
			return false, nil
		}
		p = live
	}
	if others := report.LeftAloneIn(cluster); others != "" && p.Complete() {
		o.warn(others + " This command doesn't wait for them.")
	}
	if p.Deferred != "" {
		o.warnOnce(p.Deferred + ". This command doesn't wait for that.")
	}
	o.tell(p)

	if stalled, ok := p.Stalled(); ok && !o.ignoreStalled {
		status := o.advised(cluster.Namespace, "status", cluster.Name)
		return true, exitf(exitUnmet, "%s is stalled; see: %s", wording.Owner(stalled.Kind, stalled.Name), view.CommandLine(status))
	}
	if p.Complete() {
		o.say("cluster/" + cluster.Name + " is rolled out")
	}
	return p.Complete(), nil
}

func (o *waitOptions) readLive(ctx context.Context, c *management.Connection, scope management.Scope) (progress.Progress, error) {
	fleet, err := c.ReadInForce(ctx, scope)
	if err != nil {
		return progress.Progress{}, err
	}
	class, err := fleet.Clusters[0].ReadClass(ctx, c)
	if inventory.IsUnreadable(err) {
		o.warnOnce(fmt.Sprintf("a change that was just made to the ClusterClass may be missed: %v", err))
	} else if err != nil {
		return progress.Progress{}, err
	}
	return progress.Of(fleet.Clusters[0], class, o.Clock.Now()), nil
}

// tell prints what has changed. An owner that waits for nothing gets a line only if it did before.
func (o *waitOptions) tell(p progress.Progress) {
	o.awaited = ""
	line := func(name, awaits, over string) {
		if awaits != "" && o.awaited == "" {
			o.awaited = name + ": " + awaits
		}
		switch before := o.said[name]; {
		case awaits == before:
		case awaits != "":
			fmt.Fprint(o.Out, view.Logged(o.Clock.Now(), name+": "+awaits, o.style(o.Out)))
		case over != "":
			fmt.Fprint(o.Out, view.Logged(o.Clock.Now(), name+": "+over, o.style(o.Out)))
		}
		o.said[name] = awaits
	}
	for _, owner := range p.Owners {
		line(wording.Owner(owner.Kind, owner.Name), owner.Awaits, "rolled out")
	}
	line("cluster/"+o.cluster, p.Awaits, "")
}

func (o *waitOptions) warnOnce(text string) {
	if !o.warned[text] {
		o.warned[text] = true
		o.warn(text)
	}
}
