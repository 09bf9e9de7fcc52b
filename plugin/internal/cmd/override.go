package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

type overrideOptions struct {
	stepOptions
	replace bool
}

func newOverride(p *plugin) *cobra.Command {
	o := &overrideOptions{stepOptions: stepOptions{actOptions: actOptions{plugin: p, needsReason: true}}}
	cmd := &cobra.Command{
		Use:   "override MACHINE|CLUSTER --reason TEXT [--version VERSION]",
		Short: "Let one Machine be deleted or one version be written, whatever the gates say",
		Long: `
			Exempt one Machine from every gate, even if that leaves fewer serving than the floor. It works
			while the server is down.

			The command deletes nothing. But if Cluster API is waiting to delete the Machine, it will now do so.
			Until then, you can undo the override: remove the Machine's annotation rollout-gate.io/override.

			Cluster API doesn't ask to delete a worker while its pool waits for a new Machine or for the server,
			and never with the strategy OnDelete. With --replace, the command makes Cluster API delete an outdated
			Machine: it annotates the Machine delete-machine, and lowers a worker's MachineSet by one.

			With --version, exempt a Cluster's change to that one Kubernetes version from its steps, add-ons
			and windows. The command doesn't change the version, so apply your change again.`,
		Example: `
			# See what it would leave serving
			kubectl rollout-gate override prod-cp-b4m9q -n fleet --reason "disk is failing" --dry-run

			# Let the Machine go
			kubectl rollout-gate override prod-cp-b4m9q -n fleet --reason "disk is failing"

			# Have Cluster API replace a worker that it isn't asking for
			kubectl rollout-gate override prod-md-x7k2p --replace -n fleet --reason "disk is failing"

			# Let an urgent upgrade through
			kubectl rollout-gate override prod --version v1.33.9 -n fleet --reason "fixes a CVE"`,
		Args: arguments(o.complete),
		RunE: p.connected(o.override),
	}
	o.addVersionTo(cmd)
	cmd.Flags().BoolVar(&o.replace, "replace", false, "Also make Cluster API delete the Machine, which must be outdated")
	o.addTo(cmd, "The reason, kept in the annotation and the Event (required)")
	return cmd
}

func (o *overrideOptions) complete(args []string) error {
	if o.replace && o.versionGiven() {
		return errors.New("--replace is for a Machine, so it can't go with --version")
	}
	return o.stepOptions.complete(args)
}

func (o *overrideOptions) override(ctx context.Context, c *management.Connection) error {
	if o.cluster != "" {
		return o.overrideVersion(ctx, c)
	}
	machine, err := o.findMachine(ctx, c)
	if err != nil {
		return err
	}
	if machine.DeletionTimestamp != nil {
		o.say("machine/" + machine.Name + " is already being deleted; no gate holds it")
		return nil
	}
	owner, m, unread := ownerOf(ctx, c, machine, o.Clock.Now())
	if o.replace {
		if unread != nil {
			return unread
		}
		return o.replaceMachine(ctx, c, machine, owner.rollouts[0], m)
	}

	// This is the way out in an emergency, so it must work for whoever may edit the Machine, even with nothing else readable.
	if err := o.exempt(ctx, c, machine); err != nil {
		return err
	}
	if unread == nil {
		o.explainOverride(c.Namespace, owner.rollouts[0], m)
	} else {
		o.warn(fmt.Sprintf("can't tell how many Machines would be left serving: %v", c.Explain(unread)))
	}
	return nil
}

// exempt writes the override. With --replace, the same write makes the Machine the next one that Cluster API deletes.
func (o *overrideOptions) exempt(ctx context.Context, c *management.Connection, machine *clusterv1.Machine) error {
	name, changes := "machine/"+machine.Name, map[string]*string{v1alpha1.OverrideAnnotation: &o.reason}
	summary := "Exempted from every gate"
	if o.replace {
		changes[clusterv1.DeleteMachineAnnotation], summary = new(v1alpha1.ChosenByOverride), summary+" and chosen for deletion"
	} else if machine.Annotations[v1alpha1.OverrideAnnotation] == o.reason {
		o.say(name + " is already overridden" + because(o.reason))
		return nil
	}
	return o.do(ctx, c, act{object: machine, patch: annotating(machine, changes), done: name + " overridden", event: "GateOverridden", summary: summary})
}

// replaceMachine has Cluster API delete the Machine. A DELETE of our own would take a right that the operator's role
// lacks, would skip a control plane's checks of etcd, and an old MachineSet would build the same Machine again.
func (o *overrideOptions) replaceMachine(ctx context.Context, c *management.Connection, machine *clusterv1.Machine, r gate.Rollout, m model.Machine) error {
	if err := r.CanReplace(m); err != nil {
		return fmt.Errorf("can't replace the Machine: %w; nothing was changed", err)
	}
	if err := o.exempt(ctx, c, machine); err != nil {
		return err
	}
	if replicas, needed := r.Lowering(m); needed {
		if err := o.lower(ctx, c, m, replicas); err != nil {
			return fmt.Errorf("the Machine stays, since MachineSet %s can't be lowered; run the command again: %w", m.Set, err)
		}
	}
	text := "Cluster API now deletes this Machine."
	if r.Owner.KeepsQuorum {
		text = "Cluster API deletes this Machine next, once its own checks of the control plane pass."
	}
	text += " " + whatIsLeft(r, m)
	if _, fails := failingReplacement(r); fails && r.Policy.Enforcing() && r.Owner.HasSets && !r.Owner.OnDelete {
		text += " While the new Machines fail, the server makes up for missing replicas from the old template, so this doesn't finish the rollout."
	}
	o.explain(text)
	return nil
}

// lower sets the size of the Machine's MachineSet, unless Cluster API has lowered it as far meanwhile.
func (o *overrideOptions) lower(ctx context.Context, c *management.Connection, m model.Machine, replicas int) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		set := &clusterv1.MachineSet{}
		if err := c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: m.Set}, set); err != nil {
			return err
		}
		from := int(ptr.Deref(set.Spec.Replicas, 1))
		if from <= replicas {
			return nil
		}
		patch := client.MergeFromWithOptions(set.DeepCopy(), client.MergeFromWithOptimisticLock{})
		set.Spec.Replicas = new(int32(replicas))
		metav1.SetMetaDataAnnotation(&set.ObjectMeta, v1alpha1.LoweredForAnnotation, m.Name+" at "+o.Clock.Now().UTC().Format(time.RFC3339))
		return o.do(ctx, c, act{
			object:  set,
			patch:   patch,
			done:    fmt.Sprintf("machineset/%s lowered from %d to %d", set.Name, from, replicas),
			event:   "GateOverridden",
			summary: fmt.Sprintf("Lowered from %d to %d for %s", from, replicas, m.Name),
		})
	})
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

// explainOverride says what an override lets happen. If that is nothing yet, it gives the commands that would move the rollout.
func (o *overrideOptions) explainOverride(namespace string, r gate.Rollout, m model.Machine) {
	switch {
	case !r.Policy.Enforcing():
		o.explain("No enforcing gate selects this Machine, so the override changes nothing.")
		return
	case r.AskedByClusterAPI(m):
		o.explain("Its deletion was already requested, and is now allowed. " + whatIsLeft(r, m))
		return
	case r.MayBePicked(m):
		o.explain("Cluster API wants one Machine gone, but may have picked another. If it picks this one, no gate denies that. " + whatIsLeft(r, m))
	default:
		o.explain("Nothing was deleted: Cluster API isn't asking to delete this Machine. If it does, or you do, no gate denies that. " + whatIsLeft(r, m))
	}
	next := func(text string, command []string) {
		o.explain(text)
		o.say("  " + view.CommandLine(command))
	}
	if failing, ok := failingReplacement(r); ok && m.Outdated && !r.Owner.OnDelete {
		next("To let the rollout go on although "+failing.Name+" fails:",
			o.advised(namespace, "accept", failing.Name, "--step", failing.Verdict.StepName(), "--reason", o.reason))
	}
	if err := r.CanReplace(m); err != nil {
		next(fmt.Sprintf("--replace won't work (%v). To delete the Machine yourself, if your role allows that:", err),
			slices.Concat([]string{"kubectl", "delete", "machine", m.Name, "-n", namespace}, o.targetFlags()))
		return
	}
	next("To have Cluster API delete this Machine:", o.advised(namespace, "override", m.Name, "--replace", "--reason", o.reason))
}

// failingReplacement returns a Machine of the present template that fails a step.
func failingReplacement(r gate.Rollout) (model.Machine, bool) {
	for _, m := range r.Owner.Machines {
		if m.Role == v1alpha1.RoleReplacement && !m.Outdated && !r.Leaving(m) && m.Verdict.Fails() && m.Verdict.Step != nil {
			return m, true
		}
	}
	return model.Machine{}, false
}

// whatIsLeft says how many Machines serve without this one.
func whatIsLeft(r gate.Rollout, m model.Machine) string {
	left := 0
	for _, other := range r.Owner.Machines {
		if other.Name != m.Name && r.Serving(other) {
			left++
		}
	}
	if left < r.Policy.Floor {
		return fmt.Sprintf("That leaves %d serving, below the floor of %d.", left, r.Policy.Floor)
	}
	return fmt.Sprintf("That leaves %d serving, and the floor is %d.", left, r.Policy.Floor)
}
