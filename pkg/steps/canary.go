package steps

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// OncePerRollout reports whether one Machine, the canary, does the step for its whole rollout.
func (s Step) OncePerRollout() bool { return s.Spec.OncePer == v1alpha1.OncePerRollout }

func validateOncePer(step v1alpha1.Step, k kind, phase Phase, path *field.Path) field.ErrorList {
	_, essential := k.(essentialActor)
	var why string
	switch {
	case step.OncePer == "":
		return nil
	case !acts(k):
		why = "this step only looks, and so is checked for every Machine"
	case phase == BeforeUpgrade:
		why = "a beforeUpgrade step is already done once for each upgrade"
	case step.OncePer != v1alpha1.OncePerRollout:
		return nil
	case phase == BeforeDelete:
		why = "a beforeDelete step is done for each Machine that goes; to hold a rollout once, put the step in afterCreate"
	case essential:
		why = "every Node needs this step in order to work"
	case step.ValidFor != nil:
		why = "a step that is done once per rollout stays done until that rollout ends, so it takes no validFor"
	default:
		return nil
	}
	return field.ErrorList{field.Forbidden(path, why)}
}

// followCanary returns the result of a step with oncePer: Rollout, unless this Machine is the one to do it.
// The first Machine to reach the step claims it in the record, so a stale cache can't make two canaries.
func (r *run) followCanary(ctx context.Context) (res result, decided bool) {
	o := r.siblings
	m, _ := o.rollout.Machine(r.Machine.Name)
	id, stored := o.rollout.Identity()
	canary := canaryOf(o.canaries, r.step)
	switch {
	case !r.progress.Done.IsZero():
		// A Machine that is at work stays so when a further change begins another rollout.
		r.progress.Retry = false
		return passes(), true
	case r.Ended != nil && r.Ended.Replacing && r.step.Audits():
		return r.followEndedCanary()
	case m.Role != v1alpha1.RoleReplacement || r.excused():
		return r.giveUp(ctx, passes()), true
	case !stored || m.Unjudged:
		return starting(), true
	case m.Outdated && o.servingGenerations.Has(m.Generation), !m.Outdated && canary.DoneTime != nil:
		// An outdated MachineSet rebuilds its Machines, and a hold mustn't stop that repair.
		if res = r.giveUp(ctx, passes()); res.passes() {
			r.progress.Done = r.now
		}
		return res, true
	case m.Outdated:
		return r.giveUp(ctx, waiting("this Machine's rollout ended before the step was done")), true
	case canary.Machine == m.Name:
	case o.canBeCanary(canary.Machine, r.step):
		res = waiting("waiting for the canary %s", canary.Machine)
		res.canary = canary.Machine
		return r.giveUp(ctx, res), true
	case r.Owner.CAPIPaused:
		return unknown("Cluster API is paused"), true
	case !o.canBeCanary(m.Name, r.step):
		return r.giveUp(ctx, waiting("waiting for a healthy Machine to be the canary")), true
	default:
		if err := o.noteCanary(ctx, v1alpha1.Canary{Step: r.step.key(), Machine: m.Name}); apierrors.IsConflict(err) {
			return starting(), true
		} else if err != nil {
			return errored(fmt.Errorf("can't record the canary: %w", Stable(err))), true
		}
	}

	if r.progress.Rollout != id.Number {
		if res = r.giveUp(ctx, passes()); !res.passes() {
			return res, true
		}
		r.progress.Rollout = id.Number
	}
	return result{}, false
}

// followEndedCanary is followCanary after an audited rollout has ended. The canary keeps its result, which Audit's finding rests on.
func (r *run) followEndedCanary() (res result, decided bool) {
	if r.progress.Rollout != 0 {
		return result{}, false
	}
	for _, other := range r.siblings.machines {
		if Recall(other).Steps[r.step.key()].Rollout != 0 {
			return passes(), true
		}
	}
	return unknown("the rollout ended before a canary began the step"), true
}

// giveUp forgets what the Machine has begun of the step, and then returns res.
func (r *run) giveUp(ctx context.Context, res result) result {
	if err := r.removeMade(ctx, r.progress); err != nil {
		return errored(err)
	}
	*r.progress = progress{}
	return res
}

// canBeCanary reports whether a Machine may still finish a step. A failure of that step itself
// keeps the Machine as the canary: otherwise the others would each try until one of them passed.
func (o *Owner) canBeCanary(machine string, step Step) bool {
	m, exists := o.rollout.Machine(machine)
	switch {
	case !exists, m.Outdated, o.rollout.Leaving(m):
		return false
	case o.hasActed(m, step):
		// Another canary would act again. A Job may even be why its own Node is NotReady for a while.
		return !acceptedNames(o.rollout.Accepted(m)).Has(model.MachineStep(m.Name, step.Name))
	case !m.Healthy() && m.Node != "": // After a move, a canary has no Node for a moment.
		return false
	case m.Verdict.Fails() && m.Verdict.StepName() != step.Name:
		return false
	default:
		return !acceptedNames(o.rollout.Accepted(m)).Has(model.MachineStep(m.Name, step.Name))
	}
}

// hasActed reports whether a Machine has made the step's Job or begun its POST in the running rollout.
func (o *Owner) hasActed(m model.Machine, step Step) bool {
	id, _ := o.rollout.Identity()
	p := Recall(o.machines[m.Name]).Steps[step.key()]
	return p.Rollout == id.Number && (p.Created || step.leavesNoTrace() && !p.Started.IsZero())
}

// CollectCanaries notes in the record the steps that their canaries have done. Call it before the Machines are checked.
func (o *Owner) CollectCanaries(ctx context.Context) error {
	id, _ := o.rollout.Identity()
	for _, canary := range o.canaries {
		machine := o.machines[canary.Machine]
		if canary.DoneTime != nil || machine == nil {
			continue
		}
		if p := Recall(machine).Steps[canary.Step]; p.Rollout == id.Number && !p.Done.IsZero() {
			canary.DoneTime = &metav1.Time{Time: p.Done.Truncate(time.Second)}
			if err := o.noteCanary(ctx, canary); err != nil {
				return err
			}
		}
	}
	return nil
}

func (o *Owner) noteCanary(ctx context.Context, canary v1alpha1.Canary) error {
	canaries := slices.DeleteFunc(slices.Clone(o.canaries), func(c v1alpha1.Canary) bool { return c.Step == canary.Step })
	canaries = append(canaries, canary)
	if err := o.StoreCanaries(ctx, canaries); err != nil {
		return err
	}
	o.canaries = canaries
	return nil
}

// canaryOf returns the zero Canary for a step that has none.
func canaryOf(canaries []v1alpha1.Canary, step Step) v1alpha1.Canary {
	if i := slices.IndexFunc(canaries, func(c v1alpha1.Canary) bool { return c.Step == step.key() }); i >= 0 {
		return canaries[i]
	}
	return v1alpha1.Canary{}
}

// stillCanary asks the API server, since the cache may not show yet that another Machine has taken the step over.
func (r *run) stillCanary(ctx context.Context, rollout int64) bool {
	record := &v1alpha1.MachineRollout{}
	key := client.ObjectKey{Namespace: r.Machine.Namespace, Name: names.MachineRollout(r.Owner.Ref())}
	if r.engine.Live.Get(ctx, key, record) != nil || record.Spec.Rollout == nil {
		return false
	}
	return record.Spec.Rollout.Number == rollout && canaryOf(record.Spec.Rollout.Canaries, r.step).Machine == r.Machine.Name
}
