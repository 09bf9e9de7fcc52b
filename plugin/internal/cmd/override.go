package cmd

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

func newOverride(p *plugin) *cobra.Command {
	o := &stepOptions{actOptions: actOptions{plugin: p, needsReason: true}}
	cmd := &cobra.Command{
		Use:   "override MACHINE|CLUSTER --reason TEXT [--version VERSION]",
		Short: "Let one Machine be deleted or one version be written, whatever the gates say",
		Long: `
			Exempt one Machine from every gate, even if that leaves fewer serving than the floor. It works
			while the server is down.

			The command deletes nothing. But if Cluster API is waiting to delete the Machine, it will now do so.
			Until then, you can undo the override: remove the Machine's annotation rollout-gate.io/override.

			With --version, exempt a Cluster's change to that one Kubernetes version from its steps, add-ons
			and windows. The command doesn't change the version, so apply your change again.`,
		Example: `
			# See what it would leave serving
			kubectl rollout-gate override prod-cp-b4m9q -n fleet --reason "disk is failing" --dry-run

			# Let the Machine go
			kubectl rollout-gate override prod-cp-b4m9q -n fleet --reason "disk is failing"

			# Let an urgent upgrade through
			kubectl rollout-gate override prod --version v1.33.9 -n fleet --reason "fixes a CVE"`,
		Args: arguments(o.complete),
		RunE: p.connected(o.override),
	}
	o.addVersionTo(cmd)
	o.addTo(cmd, "The reason, kept in the annotation and the Event (required)")
	return cmd
}

func (o *stepOptions) override(ctx context.Context, c *management.Connection) error {
	if o.cluster != "" {
		return o.overrideVersion(ctx, c)
	}
	machine, err := o.findMachine(ctx, c)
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
	owner, m, unread := ownerOf(ctx, c, machine, o.Clock.Now())
	if err := o.do(ctx, c, act{
		object:  machine,
		patch:   annotating(machine, map[string]*string{v1alpha1.OverrideAnnotation: &o.reason}),
		done:    name + " overridden",
		event:   "GateOverridden",
		summary: "Exempted from every gate",
	}); err != nil {
		return err
	}
	if unread == nil {
		o.explain(consequence(owner.rollouts[0], m))
	} else {
		o.warn(fmt.Sprintf("can't tell how many Machines would be left serving: %v", c.Explain(unread)))
	}
	return nil
}

// overrideVersion reads only the Cluster and the object that has its version, for the same reason.
func (o *stepOptions) overrideVersion(ctx context.Context, c *management.Connection) error {
	cluster, err := c.Cluster(ctx, client.ObjectKey{Namespace: c.Namespace, Name: o.cluster})
	if err != nil {
		return err
	}
	source, version := client.Object(cluster), cluster.Spec.Topology.Version
	if !cluster.Spec.Topology.IsDefined() {
		controlPlane, err := inventory.GetControlPlane(ctx, c, cluster)
		if controlPlane == nil {
			return cmp.Or(err, errVersionLeftAlone(o.cluster))
		}
		source, version = controlPlane.Object(), controlPlane.Template().Version
	}

	name, value := sourceName(source), upgrade.OverrideValue(o.version, o.reason)
	switch {
	case version == o.version:
		o.say(fmt.Sprintf("%s already has %s; no gate holds it", name, version))
		return nil
	case source.GetAnnotations()[v1alpha1.OverrideVersionAnnotation] == value:
		o.say(fmt.Sprintf("%s: %s is already overridden%s", name, o.version, because(o.reason)))
		return nil
	}
	if err := o.do(ctx, c, act{
		object:  source,
		patch:   annotating(source, map[string]*string{v1alpha1.OverrideVersionAnnotation: &value}),
		done:    fmt.Sprintf("%s: %s overridden", name, o.version),
		event:   "GateOverridden",
		summary: fmt.Sprintf("Change to %s exempted from every gate", o.version),
	}); err != nil {
		return err
	}
	o.explain(fmt.Sprintf("The version is still %s. Apply your change again: it now waits for no step, add-on or window.", version))
	return nil
}

// consequence says what an override lets happen.
func consequence(r gate.Rollout, m model.Machine) string {
	if !r.Policy.Enforcing() {
		return "No enforcing gate selects this Machine, so the override changes nothing."
	}
	left := 0
	for _, other := range r.Owner.Machines {
		if other.Name != m.Name && r.Serving(other) {
			left++
		}
	}
	text := "Nothing was deleted. You or Cluster API may now delete this Machine."
	if request, asked := r.Request(m); asked && request.State != v1alpha1.RequestWithdrawn {
		text = "Its deletion was already requested, and is now allowed."
	}
	if left < r.Policy.Floor {
		return fmt.Sprintf("%s That leaves %d serving, below the floor of %d.", text, left, r.Policy.Floor)
	}
	return fmt.Sprintf("%s That leaves %d serving, and the floor is %d.", text, left, r.Policy.Floor)
}
