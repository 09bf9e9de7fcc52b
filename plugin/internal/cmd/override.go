package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/util/templates"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

type overrideOptions struct {
	actOptions
	machine string
}

func newOverride(p *plugin) *cobra.Command {
	o := &overrideOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "override MACHINE --reason TEXT",
		Short: "Let one Machine be deleted, whatever the gates say",
		Long: long(`
			Exempt one Machine from every gate, even if that leaves fewer serving than the floor. It works
			while the server is down.

			This deletes nothing itself, but if Cluster API is waiting to delete the Machine, it now will.
			Until then, removing the Machine's annotation rollout-gate.io/override takes it back.`),
		Example: templates.Examples(`
			# See what it would leave serving
			kubectl rollout-gate override prod-cp-b4m9q -n fleet --reason "disk is failing" --dry-run

			# Let the Machine go
			kubectl rollout-gate override prod-cp-b4m9q -n fleet --reason "disk is failing"`),
		Args: arguments(o.complete),
		RunE: p.connected(o.run),
	}
	o.addTo(cmd, "Why, for the annotation and the Event (required)")
	return cmd
}

func (o *overrideOptions) complete(args []string) (err error) {
	o.machine, err = machineArgument(args)
	if err = cmp.Or(err, o.completeReason()); err == nil && o.reason == "" {
		return errors.New("say why with --reason")
	}
	return err
}

func (o *overrideOptions) run(ctx context.Context, c *management.Connection) error {
	machine, err := c.Machine(ctx, o.machine)
	if err != nil {
		return err
	}
	name := "machine/" + machine.Name
	switch {
	case machine.DeletionTimestamp != nil:
		o.say(name + " is already being deleted; no gate holds it")
		return nil
	case machine.Annotations[v1alpha1.OverrideAnnotation] == o.reason:
		o.say(name + " is already overridden" + because(o.reason))
		return nil
	}

	// This is the way out in an emergency, so it must work for whoever may edit the Machine, even with nothing else readable.
	rollout, m, unread := c.RolloutOf(ctx, machine, o.Clock.Now())
	if err := o.do(ctx, c, act{
		object:  machine,
		patch:   annotating(machine, v1alpha1.OverrideAnnotation, &o.reason),
		done:    name + " overridden",
		event:   "GateOverridden",
		summary: "Exempted from every gate",
	}); err != nil {
		return err
	}
	if unread == nil {
		o.explain(consequence(rollout, m))
	} else {
		o.warn(fmt.Sprintf("can't tell what follows: %v", c.Explain(unread)))
	}
	return nil
}

// consequence says what an override lets happen.
func consequence(r gate.Rollout, m model.Machine) string {
	if !r.Policy.Enforcing() {
		return "No enforcing gate selects it, so nothing held it."
	}
	left := 0
	for _, other := range r.Owner.Machines {
		if other.Name != m.Name && r.Serving(other) {
			left++
		}
	}
	text := "It stays until you or Cluster API delete it."
	if request, asked := r.Request(m); asked && request.State != v1alpha1.RequestWithdrawn {
		text = "Its deletion was asked for, and this lets it through."
	}
	return fmt.Sprintf("%s Without it: serving %d, floor %d.", text, left, r.Policy.Floor)
}
