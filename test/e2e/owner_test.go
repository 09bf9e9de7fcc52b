package e2e

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// owner is an owner of Machines in a story. Its methods end the test when they fail.
type owner struct {
	*fixture.Owner
	s *story
}

func (s *story) owners() []owner {
	owners := make([]owner, len(s.cluster.Owners))
	for i, o := range s.cluster.Owners {
		owners[i] = owner{o, s}
	}
	return owners
}

func (s *story) controlPlane() owner { return s.pool(fixture.ControlPlanePool) }

// pool is the owner that fixture.Workers or fixture.StandaloneSet made under this name.
func (s *story) pool(name string) owner {
	s.t.Helper()
	o := s.cluster.Owner(name)
	if o == nil {
		s.t.Fatalf("the Cluster has no pool %q", name)
	}
	return owner{o, s}
}

func (o owner) setImage(image string) {
	o.s.t.Helper()
	o.s.must(o.SetImage(o.s.t.Context(), image))
}

func (o owner) setVersion(version string) {
	o.s.t.Helper()
	o.s.must(o.SetVersion(o.s.t.Context(), version))
}

func (o owner) setConfig(config string) {
	o.s.t.Helper()
	o.s.must(o.SetConfig(o.s.t.Context(), config))
}

func (o owner) rolloutAfter() {
	o.s.t.Helper()
	o.s.must(o.RolloutAfter(o.s.t.Context()))
}

// scale leaves the floor where it is: before a scale-down, lower it with setFloor.
func (o owner) scale(replicas int32) {
	o.s.t.Helper()
	o.s.must(o.Scale(o.s.t.Context(), replicas))
}

func (o owner) setFloor(floor int) {
	o.s.t.Helper()
	o.s.must(o.s.witness.Recount(o.s.t.Context()))
	o.s.witness.SetFloor(o.Name, floor)
}

// lowest is the fewest working Nodes that the witness has seen.
func (o owner) lowest() int { return o.s.witness.Lowest(o.Name) }

// machines lists the owner's Machines, the oldest first.
func (o owner) machines() fixture.Machines {
	o.s.t.Helper()
	machines, err := o.Machines(o.s.t.Context())
	o.s.must(err)
	return machines
}

func (o owner) waitRolledOut() {
	o.s.t.Helper()
	o.s.eventually(o.Name+" is rolled out", o.RolledOut)
}

// waitWorking waits until the witness counts exactly n working Nodes.
func (o owner) waitWorking(n int) {
	o.s.t.Helper()
	o.s.eventually(fmt.Sprintf("%s has %d working Nodes", o.Name, n), func(context.Context) error {
		return equal("the count", len(o.s.witness.Working(o.Name)), n)
	})
}

// waitMachines waits until at least n living Machines of an image have a Node, and returns them.
func (o owner) waitMachines(image string, n int) (found fixture.Machines) {
	o.s.t.Helper()
	o.s.eventually(fmt.Sprintf("%s has %d Nodes of image %s", o.Name, n, image), func(ctx context.Context) error {
		machines, err := o.Machines(ctx)
		found = machines.Living().OfImage(image).Where(func(m *fixture.Machine) bool { return m.Status.NodeRef.IsDefined() })
		if err == nil && len(found) < n {
			err = fmt.Errorf("it has %v", found.Names())
		}
		return err
	})
	return found
}

// waitGone waits until the owner no longer has this Machine.
func (o owner) waitGone(machine string) {
	o.s.t.Helper()
	o.s.eventually(machine+" is gone", func(ctx context.Context) error {
		machines, err := o.Machines(ctx)
		if slices.Contains(machines.Names(), machine) {
			return fmt.Errorf("%s still exists", machine)
		}
		return err
	})
}

// keeps is a check that none of these Machines is deleting or gone.
func (o owner) keeps(originals fixture.Machines) func(context.Context) error {
	return func(ctx context.Context) error {
		machines, err := o.Machines(ctx)
		if err != nil {
			return err
		}
		for _, name := range originals.Names() {
			if !slices.Contains(machines.Living().Names(), name) {
				return fmt.Errorf("%s was deleted", name)
			}
		}
		return nil
	}
}

func (o owner) waitPhase(phase v1alpha1.Phase) {
	o.s.t.Helper()
	o.s.eventually(fmt.Sprintf("%s is %s", o.Name, phase), o.InPhase(phase))
}

// waitGuarded waits until an enforcing gate has taken hold of the owner's Machines.
func (o owner) waitGuarded() {
	o.s.t.Helper()
	o.s.eventually(o.Name+" is guarded", o.Guarded)
}
