package cmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/applier"
	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/undo"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

// chosenByUndo is the value of the delete-machine annotations that undo writes.
const chosenByUndo = "rollout-gate undo"

type undoOptions struct {
	actOptions
	target pausableArguments
	force  bool
	// rollout is the number of the only rollout that may be undone, or zero.
	rollout int64
}

func newUndo(p *plugin) *cobra.Command {
	o := &undoOptions{actOptions: actOptions{plugin: p}}
	cmd := &cobra.Command{
		Use:   "undo CLUSTER [OWNER]",
		Short: "Take back the change that is rolling out, and keep the old Machines",
		Long: `
			Give a control plane or a pool the version, the templates and the bootstrap configuration of the Machines
			that it had before its running rollout, also after a second change. Those Machines then stay.
			With no owner, undo every running rollout of the Cluster. If one can't be undone, none is.

			Where Flux, Argo CD, Helm or a topology owns a field, it changes nothing, and prints what to revert
			and where. It refuses to take a control plane back a minor version, or to a template that is gone.`,
		Example: `
			# See what would be written
			kubectl rollout-gate undo prod -n fleet --dry-run

			# Take back the change to one pool of workers
			kubectl rollout-gate undo prod md/prod-gpu -n fleet --reason "the image has no driver"`,
		Args: arguments(func(args []string) error {
			return cmp.Or(o.target.complete(args), o.completeRollout(), o.completeReason())
		}),
		RunE: p.connected(o.run),
	}
	cmd.Flags().BoolVar(&o.force, "force", false, "Write even a field that Flux, Argo CD, Helm or a topology owns, and may overwrite")
	cmd.Flags().Int64Var(&o.rollout, "rollout", 0, "Undo only if the owner's running rollout has this number, which --dry-run prints")
	o.addTo(cmd, "The reason, kept in the Event")
	return cmd
}

func (o *undoOptions) run(ctx context.Context, c *management.Connection) error {
	target, err := o.target.find(ctx, c, o.Clock.Now())
	if err != nil {
		return err
	}
	if err := o.checkNumber(target); err != nil {
		return err
	}
	plans, err := o.plan(ctx, c, target)
	if err != nil {
		return err
	}
	if err := o.refusal(target, plans); err != nil {
		return err
	}
	if o.dryRun == dryRunNone {
		// A webhook that refuses one owner's change mustn't leave the Cluster half undone.
		for _, p := range slices.DeleteFunc(slices.Clone(plans), func(p undo.Plan) bool { return len(p.Fields) == 0 }) {
			if err := c.Patch(ctx, copyOf(p.Object), client.MergeFrom(p.Present), client.DryRunAll); err != nil {
				return fmt.Errorf("nothing was changed, since %s can't be: %w", p.Name, err)
			}
		}
		if err := o.checkStillRunning(ctx, c, target); err != nil {
			return err
		}
	}
	for _, p := range plans {
		if err := o.carryOut(ctx, c, p); err != nil {
			return err
		}
	}
	if o.dryRun != dryRunNone {
		o.offerNumber(target)
		return nil
	}
	o.say("To wait until the rollback is done:")
	o.say("  " + view.CommandLine(o.advised(target.cluster.Namespace, "wait", target.cluster.Name)))
	return nil
}

// plan orders the owners so that no pool is ever ahead of its control plane's version. The version's webhook would deny that.
func (o *undoOptions) plan(ctx context.Context, c *management.Connection, target pausable) ([]undo.Plan, error) {
	var plans []undo.Plan
	// version is the control plane's after the undo.
	var version string
	if controlPlane := target.cluster.ControlPlane; controlPlane != nil {
		version = controlPlane.Specified
	}
	var last []undo.Plan
	for _, r := range target.rollouts { // The control plane comes first.
		if !r.Owner.InRollout() {
			continue
		}
		owner := target.cluster.Owner(r.Owner.Ref())
		if err := owner.ReadBuilds(ctx, c); err != nil {
			return nil, err
		}
		p, err := undo.For(ctx, c, owner.Objects, target.cluster.AssessOwner(owner, o.Clock.Now()), o.Clock.Now())
		if err != nil {
			return nil, err
		}
		restored := cmp.Or(p.Template.Version, r.Owner.Change.Version)
		raises := upgrade.Ahead(restored, r.Owner.Change.Version)
		if r.Owner.ControlPlane {
			version = restored
		} else if raises && upgrade.Ahead(restored, version) {
			p.Obstacle = cmp.Or(p.Obstacle, fmt.Sprintf("its old version %s is ahead of the control plane's %s; upgrade the control plane first", restored, version))
		}
		if r.Owner.ControlPlane && !raises {
			last = append(last, p)
		} else {
			plans = append(plans, p)
		}
	}
	if plans = append(plans, last...); len(plans) == 0 {
		return nil, fmt.Errorf("there is nothing to undo: %s is in no rollout", target.name)
	}
	return plans, nil
}

// refusal says why nothing may be written, after it has printed what to revert elsewhere.
func (o *undoOptions) refusal(target pausable, plans []undo.Plan) error {
	var obstacles, owned, free []string
	for _, p := range plans {
		switch {
		case p.Obstacle != "":
			obstacles = append(obstacles, fmt.Sprintf("%s can't be undone: %s", p.Name, p.Obstacle))
			if p.Applier != nil && p.TemplateGone {
				o.showRevert(p)
			}
		case len(p.Fields) == 0:
		case p.Applier != nil && !o.force:
			owned = append(owned, p.Name)
			o.showRevert(p)
		default:
			free = append(free, p.Name)
		}
	}
	if len(obstacles)+len(owned) == 0 {
		return nil
	}
	sentences := obstacles
	if len(owned) > 0 {
		sentences = append(sentences, fmt.Sprintf("a change to %s would be overwritten; to write it anyway, give --force", wording.Some(owned)))
	}
	text := strings.Join(sentences, "; ") + ". Nothing was changed"
	if len(free) > 0 {
		text += fmt.Sprintf(". To undo only %s: %s", free[0], view.CommandLine(o.advised(target.cluster.Namespace, "undo", target.cluster.Name, free[0])))
	}
	return errors.New(text)
}

func (o *undoOptions) showRevert(p undo.Plan) {
	o.explain(fmt.Sprintf("%s is applied by %s. Revert this in %s:", p.Name, p.Applier.Tool, p.Applier.Source))
	fmt.Fprint(o.Out, view.Fields(slices.Concat(p.Fields, p.InTemplates), o.style(o.Out)))
	if p.OldConfig != "" && slices.ContainsFunc(p.Fields, func(f change.Field) bool { return f.Hidden }) {
		o.explain(p.OldConfig + " has the old values.")
	}
	if p.Applier.Tool == applier.Topology {
		o.explain("A topology makes new templates for each change, so that is another rollout, under the same gates. Its version can't be lowered.")
	}
}

func (o *undoOptions) carryOut(ctx context.Context, c *management.Connection, p undo.Plan) error {
	if len(p.Fields) == 0 {
		o.say(p.Name + " already has what its old Machines were made from")
		return nil
	}
	// The annotations come first: a control plane picks a Machine as soon as it sees the old spec.
	surplus := slices.DeleteFunc(slices.Clone(p.Surplus), func(m *clusterv1.Machine) bool {
		return metav1.HasAnnotation(m.ObjectMeta, clusterv1.DeleteMachineAnnotation)
	})
	err := o.choose(ctx, c, surplus, new(chosenByUndo))
	if err == nil {
		for _, m := range surplus {
			o.say(fmt.Sprintf("machine/%s marked to go first%s", m.Name, o.dryRun.suffix()))
		}
		err = o.write(ctx, c, p)
	}
	if err != nil {
		return errors.Join(err, o.choose(ctx, c, surplus, nil))
	}
	fmt.Fprint(o.Out, view.Fields(p.Fields, o.style(o.Out)))
	o.say(fmt.Sprintf("  It keeps %s.", wording.Count(p.Kept, "old Machine")))
	if p.Applier != nil {
		o.warn(fmt.Sprintf("%s will overwrite %s again, unless you also revert the change in %s.", p.Applier.Tool, p.Name, p.Applier.Source))
	}
	for _, warning := range p.Warnings {
		o.warn(p.Name + ": " + warning)
	}
	return nil
}

// choose sets Cluster API's delete-machine annotation on some Machines, or with nil removes it.
func (o *undoOptions) choose(ctx context.Context, c *management.Connection, machines []*clusterv1.Machine, value *string) error {
	if o.dryRun == dryRunClient {
		return nil
	}
	for _, m := range machines {
		patch := annotating(m, map[string]*string{clusterv1.DeleteMachineAnnotation: value})
		if err := o.dryRun.writer(c).Patch(ctx, m.DeepCopy(), patch); client.IgnoreNotFound(err) != nil {
			return err
		}
	}
	return nil
}

// write tries again after a conflict only if the spec is still the one that was read. A rolling owner's status changes all the time.
func (o *undoOptions) write(ctx context.Context, c *management.Connection, p undo.Plan) error {
	var paths []string
	for _, f := range p.Fields {
		paths = append(paths, f.Path)
	}
	present := copyOf(p.Present)
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		restored := copyOf(p.Object)
		restored.SetResourceVersion(present.GetResourceVersion())
		err := o.do(ctx, c, act{
			object:  restored,
			patch:   client.MergeFromWithOptions(present, client.MergeFromWithOptimisticLock{}),
			done:    p.Name + " undone",
			event:   "RolloutUndone",
			summary: wording.Cut("Restored "+wording.Some(paths), maxSummary),
		})
		if !apierrors.IsConflict(err) {
			return err
		}
		latest := copyOf(p.Present)
		if err := c.Get(ctx, client.ObjectKeyFromObject(latest), latest); err != nil {
			return err
		}
		if latest.GetUID() != present.GetUID() || latest.GetGeneration() != present.GetGeneration() {
			return fmt.Errorf("%s wasn't undone, since someone else has just changed it: look at status, and run this again", p.Name)
		}
		present.SetResourceVersion(latest.GetResourceVersion())
		return err
	})
}

func copyOf(object client.Object) client.Object { return object.DeepCopyObject().(client.Object) }
