package verdict

import (
	"context"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// machineCheck is one check of one Machine.
type machineCheck struct {
	*ownerCheck
	m model.Machine
	// stored is the Machine as it was read. target.Machine has the changes.
	stored *clusterv1.Machine
	target steps.Target
}

func (o *ownerCheck) checkMachine(ctx context.Context, m model.Machine) error {
	stored := o.owner.Machine(m.Name)
	ctx = ctrl.LoggerInto(ctx, ctrl.LoggerFrom(ctx).WithValues("Machine", klog.KObj(stored)))
	c := &machineCheck{ownerCheck: o, m: m, stored: stored, target: o.steps.Target(o.shared, m)}
	memory := c.target.Memory
	if c.stale() {
		o.partial = true
		return nil
	}
	o.engine.Collect(o.steps.Steps, c.target)
	switch {
	case m.Moving:
		return nil
	case !o.rollout.AllGates.Selected() && o.rollout.Owner.CAPIPaused && m.Verdict.Result == model.Unchecked:
		return nil // In a move, the gate may arrive after its Machines.
	case !o.rollout.AllGates.Selected():
		return c.letGo(ctx)
	case m.Deleting:
		return c.seeOff(ctx)
	}

	o.steps.Meet(m, memory)
	if !o.rollout.Owner.CAPIPaused {
		c.tidy(ctx, c.stepsToKeep())
		if !c.asked() {
			memory.StopWaiting(c.stepsIn(steps.BeforeDelete))
		}
	}
	var afterCreate, beforeDelete *v1alpha1.StepsVerdict
	if c.verdictMatters() {
		// The steps run for a Machine that missed its group too: it may be a repair, whose taint must be lifted.
		if afterCreate = o.rollout.WithPlacement(m, c.run(ctx, steps.AfterCreate)); afterCreate != nil {
			memory.Note(*afterCreate, c.steps.Steps)
		}
		if afterCreate != nil && afterCreate.Status == metav1.ConditionUnknown && c.keepsLastKnown() {
			afterCreate = nil
		}
	}
	if afterCreate != nil {
		model.SetVerdictStep(c.target.Machine, afterCreate.Step)
	}
	if o.isDue(m.UID) {
		beforeDelete = c.run(ctx, steps.BeforeDelete)
	} else if !o.rollout.Leaving(m) && !o.rechecking() {
		memory.BreakSoaks(c.stepsIn(steps.BeforeDelete)) // Nothing looks at the steps before them meanwhile.
	}
	passing := o.rollout.Passing(m)
	if afterCreate != nil {
		passing = afterCreate.Status == metav1.ConditionTrue
	}
	c.markNode(ctx, c.target.Replacing && !passing && o.rollout.Policy.Enforcing() && !o.rollout.Owner.ControlPlane)
	c.markAutoscaler(ctx)
	if delete(c.target.Machine.Labels, v1alpha1.UnprovenLabel); !memory.Proven() {
		metav1.SetMetaDataLabel(&c.target.Machine.ObjectMeta, v1alpha1.UnprovenLabel, "true")
	}

	// An action that isn't written down would be done again, so no verdict may rest on it yet.
	if err := c.storeMetadata(ctx); err != nil {
		return err
	}
	if beforeDelete != nil {
		o.verdicts[m.UID] = beforeDelete
	}
	if afterCreate == nil {
		return nil
	}
	return c.publish(ctx, *afterCreate)
}

// rechecking reports whether deletions wait a moment because a server has just started.
func (o *ownerCheck) rechecking() bool {
	recheck := o.rollout.Record.Status.Recheck
	return recheck != nil && recheck.State == v1alpha1.RecheckWanted
}

func (c *machineCheck) verdictMatters() bool {
	return c.m.Verdict.Result != model.Passed || c.target.Memory.Retrying() || c.target.Replacing
}

// asked reports whether the Machine's deletion is asked for, or admitted.
func (c *machineCheck) asked() bool {
	_, asked := c.rollout.Request(c.m)
	return asked || c.rollout.Leaving(c.m)
}

// stepsToKeep leaves out the beforeDelete steps once the Machine is to stay: the next request starts afresh.
// A missing request alone doesn't say so, since a move drops it, and so does a change of victim.
func (c *machineCheck) stepsToKeep() []steps.Step {
	if c.asked() || c.m.Outdated || c.m.Unjudged || c.mayHaveLostRequest() {
		return c.steps.Steps
	}
	return c.stepsIn(steps.AfterCreate)
}

// mayHaveLostRequest reports whether the record in which its deletion was asked for has since been moved or deleted.
func (c *machineCheck) mayHaveLostRequest() bool {
	record := c.owner.Record
	// A creationTimestamp is rounded down.
	return (c.inRollout || c.arriving()) && (record == nil || c.target.Memory.ActedBefore(steps.BeforeDelete, record.CreationTimestamp.Add(time.Second)))
}

func (c *machineCheck) stepsIn(phase steps.Phase) []steps.Step {
	return slices.DeleteFunc(slices.Clone(c.steps.Steps), func(s steps.Step) bool { return s.Phase != phase })
}

// run returns a phase's verdict, or nil if the last one should stand.
func (c *machineCheck) run(ctx context.Context, phase steps.Phase) *v1alpha1.StepsVerdict {
	outcome := c.runSteps(ctx, c.steps.Steps, phase)
	if phase == steps.AfterCreate && outcome.Verdict.Reason == v1alpha1.StepUnknownReason && c.connecting() {
		return nil
	}
	return &outcome.Verdict
}

func (c *machineCheck) runSteps(ctx context.Context, list []steps.Step, phase steps.Phase) steps.Outcome {
	// With no Node no step runs, and a new cluster that is tried too soon isn't tried again for 30 s.
	if c.m.Node != "" {
		c.target.Workload = c.workload()
	}
	outcome := c.engine.Run(ctx, list, phase, c.target)
	c.checkAgainIn(outcome.Again)
	return outcome
}

func (c *machineCheck) tidy(ctx context.Context, keep []steps.Step) {
	if c.target.Memory.MadeSomething() {
		c.target.Workload = c.workload()
	}
	if err := c.target.Tidy(ctx, keep); err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Can't clean up after a step")
		c.checkAgainIn(retrySoon)
	}
}

// letGo removes all that the steps left on a Machine that no gate selects.
func (c *machineCheck) letGo(ctx context.Context) error {
	memory := c.target.Memory
	c.tidy(ctx, nil)
	c.markNode(ctx, false)
	*memory = steps.Memory{Steps: memory.Steps, Labelled: memory.Labelled}
	delete(c.target.Machine.Annotations, v1alpha1.AutoscalerRemovingAnnotation)
	delete(c.target.Machine.Labels, v1alpha1.UnprovenLabel)
	model.SetVerdictStep(c.target.Machine, nil)
	if err := c.storeMetadata(ctx); err != nil {
		return err
	}
	return c.withdraw(ctx)
}

func (c *machineCheck) storeMetadata(ctx context.Context) error {
	c.target.Memory.Store(c.target.Machine)
	if maps.Equal(c.stored.Annotations, c.target.Machine.Annotations) && maps.Equal(c.stored.Labels, c.target.Machine.Labels) {
		return nil
	}
	// A slow check may still read target.Machine, so the answer goes into a copy.
	changed := c.target.Machine.DeepCopy()
	if err := c.client.Patch(ctx, changed, client.MergeFromWithOptions(c.stored, client.MergeFromWithOptimisticLock{}), fieldOwner); err != nil {
		return err
	}
	c.wrote(changed.ResourceVersion)
	c.stored = changed
	return nil
}
