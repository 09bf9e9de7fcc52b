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

type resumeOptions struct {
	actOptions
	target pausableArguments
}

func newResume(p *plugin) *cobra.Command {
	o := &resumeOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "resume CLUSTER [OWNER]",
		Short: "Lift a pause",
		Long: long(`
			Lift the pause of a Cluster, or of one of its owners. The two are separate: an owner's
			rollout goes on when neither is paused. Cluster API's own pause is left as it is.`),
		Example: templates.Examples(`
			# Lift the pause of a Cluster
			kubectl rollout-gate resume prod -n fleet

			# Lift the pause of one pool of workers
			kubectl rollout-gate resume prod md/prod-gpu -n fleet`),
		Args: arguments(o.complete),
		RunE: p.connected(o.run),
	}
	o.addTo(cmd, "The reason, kept in the Event")
	return cmd
}

func (o *resumeOptions) complete(args []string) error {
	return cmp.Or(o.target.complete(args), o.completeReason())
}

func (o *resumeOptions) run(ctx context.Context, c *management.Connection) error {
	target, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	if _, paused := pauseOf(target.object); !paused {
		o.say(target.name + " has no pause of its own")
	} else if err := o.do(ctx, c, act{
		object:  target.object,
		patch:   annotating(target.object, v1alpha1.PausedAnnotation, nil),
		done:    target.name + " resumed",
		event:   "RolloutResumed",
		summary: "Resumed",
	}); err != nil {
		return err
	}
	o.warnOfOtherPauses(target)
	return nil
}

func (o *resumeOptions) warnOfOtherPauses(target pausable) {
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
