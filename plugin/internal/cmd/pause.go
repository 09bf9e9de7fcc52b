package cmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/util/templates"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

type pauseOptions struct {
	actOptions
	target pausableArguments
}

func newPause(p *plugin) *cobra.Command {
	o := &pauseOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "pause CLUSTER [OWNER]",
		Short: "Keep rollouts from removing Machines that have served",
		Long: long(`
			Keep the rollouts of a Cluster, or of one of its owners, from removing Machines that have served.
			An owner is a control plane or a pool of workers, named as "status" shows it.

			Unlike Cluster API's own pause, this stops no repair, scaling or deletion. The pause works only under a gate in Enforce mode.`),
		Example: templates.Examples(`
			# Pause all of a Cluster
			kubectl rollout-gate pause prod -n fleet --reason "incident 4711"

			# Pause one pool of workers
			kubectl rollout-gate pause prod md/prod-gpu -n fleet --reason "training run until Friday"`),
		Args: arguments(o.complete),
		RunE: p.connected(o.run),
	}
	o.addTo(cmd, "The reason, shown by status and kept in the Event")
	return cmd
}

func (o *pauseOptions) complete(args []string) error {
	return cmp.Or(o.target.complete(args), o.completeReason())
}

func (o *pauseOptions) run(ctx context.Context, c *management.Connection) error {
	target, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	if reason, paused := pauseOf(target.object); paused && (o.reason == "" || o.reason == reason) {
		o.say(fmt.Sprintf("%s is already paused%s", target.name, because(reason)))
	} else if err := o.do(ctx, c, act{
		object:  target.object,
		patch:   annotating(target.object, v1alpha1.PausedAnnotation, &o.reason),
		done:    target.name + " paused",
		event:   "RolloutPaused",
		summary: "Paused",
	}); err != nil {
		return err
	}

	if unheld := target.owners(func(r gate.Rollout) bool { return !r.Policy.Enforcing() }); len(unheld) > 0 {
		o.warn(fmt.Sprintf("no enforcing gate selects %s, so the pause has no effect there.", wording.Some(unheld)))
	}
	return nil
}

// because gives a reason in brackets, if there is one.
func because(reason string) string {
	if reason == "" {
		return ""
	}
	return " (" + reason + ")"
}
