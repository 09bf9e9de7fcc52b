package cmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// pauseOptions are those of pause and resume.
type pauseOptions struct {
	actOptions
	target pausableArguments
}

func newPause(p *plugin) *cobra.Command {
	o := &pauseOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "pause CLUSTER [OWNER]",
		Short: "Keep rollouts from removing Machines that have served",
		Long: `
			Keep the rollouts of a Cluster, or of one of its owners, from removing Machines that have served.
			An owner is a control plane or a pool of workers, named as "status" shows it.

			Unlike Cluster API's own pause, this stops no repair, scaling or deletion. The pause works only under a gate in Enforce mode.`,
		Example: `
			# Pause all of a Cluster
			kubectl rollout-gate pause prod -n fleet --reason "incident 4711"

			# Pause one pool of workers
			kubectl rollout-gate pause prod md/prod-gpu -n fleet --reason "training run until Friday"`,
		Args: arguments(o.complete),
		RunE: p.connected(o.pause),
	}
	o.addTo(cmd, "The reason, shown by status and kept in the Event")
	return cmd
}

func (o *pauseOptions) complete(args []string) error {
	return cmp.Or(o.target.complete(args), o.completeReason())
}

func (o *pauseOptions) pause(ctx context.Context, c *management.Connection) error {
	target, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	if reason, paused := pauseOf(target.object); paused && (o.reason == "" || o.reason == reason) {
		o.say(fmt.Sprintf("%s is already paused%s", target.name, because(reason)))
	} else if err := o.do(ctx, c, act{
		object:  target.object,
		patch:   annotating(target.object, map[string]*string{v1alpha1.PausedAnnotation: &o.reason}),
		options: []client.PatchOption{client.FieldOwner(management.PauseManager)},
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

func newResume(p *plugin) *cobra.Command {
	o := &pauseOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "resume CLUSTER [OWNER]",
		Short: "Lift a pause",
		Long: `
			Lift the pause of a Cluster, or of one of its owners. The two are separate: an owner's
			rollout goes on when neither is paused. Cluster API's own pause is left as it is.`,
		Example: `
			# Lift the pause of a Cluster
			kubectl rollout-gate resume prod -n fleet

			# Lift the pause of one pool of workers
			kubectl rollout-gate resume prod md/prod-gpu -n fleet`,
		Args: arguments(o.complete),
		RunE: p.connected(o.resume),
	}
	o.addTo(cmd, "The reason, kept in the Event")
	return cmd
}

func (o *pauseOptions) resume(ctx context.Context, c *management.Connection) error {
	target, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	if _, paused := pauseOf(target.object); !paused {
		o.say(target.name + " has no pause of its own")
	} else if err := o.do(ctx, c, act{
		object:  target.object,
		patch:   annotating(target.object, map[string]*string{v1alpha1.PausedAnnotation: nil}),
		done:    target.name + " resumed",
		event:   "RolloutResumed",
		summary: "Resumed",
	}); err != nil {
		return err
	}
	o.warnOfOtherPauses(target)
	return nil
}

func (o *pauseOptions) warnOfOtherPauses(target pausable) {
	cluster := target.cluster.Name
	if o.target.owner == "" {
		if own := target.owners(func(r gate.Rollout) bool { return r.Owner.Pause != nil && !r.Owner.Pause.OnCluster }); len(own) > 0 {
			o.warn(fmt.Sprintf("a separate pause still holds %s. \"resume %s %s\" lifts that.", wording.Some(own), cluster, own[0]))
		}
	} else if reason, paused := pauseOf(target.cluster.Cluster); paused {
		o.warn(fmt.Sprintf("%s stays paused with its Cluster%s. \"resume %s\" lifts that.", target.name, because(reason), cluster))
	}
	if stopped := target.owners(func(r gate.Rollout) bool { return r.Owner.CAPIPaused || r.Owner.RolloutPaused }); len(stopped) > 0 {
		o.warn(fmt.Sprintf("Cluster API's own pause is still set for %s.", wording.Some(stopped)))
	}
}
