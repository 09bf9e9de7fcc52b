package cmd

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/acceptance"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// acceptMachine works outside a rollout too: with maxSurge 0, the last new Machine is checked after the last old one is gone.
func (o *acceptOptions) acceptMachine(ctx context.Context, c *management.Connection) error {
	owner, m, err := o.findOwner(ctx, c)
	if err != nil {
		return err
	}
	r := owner.rollouts[0]
	switch {
	case !r.AllGates.Selected():
		return fmt.Errorf("no gate selects Machine %s, so it has no steps", m.Name)
	case m.Deleting:
		return fmt.Errorf("no step runs for Machine %s any more: it is being deleted", m.Name)
	case m.Outdated && m.Role == v1alpha1.RoleIncumbent:
		return fmt.Errorf("%s is an old Machine, and old Machines don't have to pass any step; to let it be deleted, use override", m.Name)
	}
	step, err := o.chooseStep(r, m)
	if err != nil {
		return err
	}
	a := acceptance.New(model.MachineStep(m.Name, step), m.Generation, o.reason)
	switch {
	case o.alreadyAccepted(owner, a):
		return nil
	case m.Verdict.Result == model.Passed:
		return errPasses(m)
	}
	if err := o.write(ctx, c, owner, []model.Acceptance{a}, fmt.Sprintf("Machine %s despite step %s", m.Name, step)); err != nil {
		return err
	}

	switch named := m.Verdict.StepName(); {
	case named != step:
		o.warn(fmt.Sprintf("step %s isn't known to fail. The Machine doesn't pass because: %s.", step, gate.Obstacle(m)))
	case m.Verdict.Result == model.Waiting:
		o.warn(fmt.Sprintf("step %s was waiting, not failing, and is now skipped for this Machine.", step))
	}
	if !r.Owner.InRollout() {
		o.warn("no rollout is running, so history won't show this acceptance.")
	}
	return nil
}

func (o *acceptOptions) findOwner(ctx context.Context, c *management.Connection) (pausable, model.Machine, error) {
	machine, err := c.Machine(ctx, o.machine)
	if err != nil {
		if c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: o.machine}, &clusterv1.Cluster{}) == nil {
			err = fmt.Errorf("%s is a Cluster: name one of its owners and the differences too, as status shows them", o.machine)
		}
		return pausable{}, model.Machine{}, err
	}
	whole, err := (&pausableArguments{cluster: machine.Spec.ClusterName}).find(ctx, c, o.Clock.Now())
	if err != nil {
		return pausable{}, model.Machine{}, err
	}
	for i, r := range whole.rollouts {
		if m, ok := r.Machine(machine.Name); ok {
			return whole.owner(i), m, nil
		}
	}
	return pausable{}, model.Machine{}, management.LeftAlone(machine.Name)
}

func (o *acceptOptions) chooseStep(r gate.Rollout, m model.Machine) (string, error) {
	all := afterCreateSteps(steps.List(r.AllGates))
	switch step := cmp.Or(o.step, m.Verdict.StepName()); {
	case step == "" && m.Verdict.Result == model.Passed:
		return "", errPasses(m)
	case step == "":
		return "", fmt.Errorf("no step is known to fail for Machine %s (%s); name one with --step", m.Name, gate.Obstacle(m))
	case !slices.Contains(all, step):
		return "", fmt.Errorf("there is no afterCreate step %q: the Machine has %s", step, wording.Some(all))
	default:
		return step, nil
	}
}

func errPasses(m model.Machine) error {
	return fmt.Errorf("there is nothing to accept: Machine %s passes every step", m.Name)
}

func afterCreateSteps(list []steps.Step) []string {
	var names []string
	for _, step := range list {
		if step.Phase == steps.AfterCreate {
			names = append(names, step.Name)
		}
	}
	return names
}
