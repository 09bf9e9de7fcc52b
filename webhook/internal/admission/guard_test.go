package admission

import (
	"context"
	"errors"
	"slices"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestARollbackBetweenTheReadsOfMachinesAndOwnersHidesNoRollout(t *testing.T) {
	for name, c := range map[string]struct {
		// missing is how many reads lack the Machine that the rollback outdates.
		missing int32
		allowed bool
	}{
		"its first Machine came just after they were read": {missing: 1},
		"it had made no Machine":                           {missing: 2, allowed: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.pause(true)
			change(s, "md", &clusterv1.MachineDeployment{}, func(md *clusterv1.MachineDeployment) { md.Spec.Template.Spec.Version = "v1.33.0" })
			change(s, "old", &clusterv1.MachineSet{}, func(set *clusterv1.MachineSet) { set.Spec.Replicas = new(int32(2)) })
			change(s, "new", &clusterv1.MachineSet{}, func(set *clusterv1.MachineSet) { set.Spec.Replicas = new(int32(0)) })
			s.faults.List = func(ctx context.Context, live client.WithWatch, list client.ObjectList, options ...client.ListOption) error {
				err := live.List(ctx, list, options...)
				if machines, ok := list.(*clusterv1.MachineList); ok && c.missing > 0 {
					c.missing--
					machines.Items = slices.DeleteFunc(machines.Items, func(m clusterv1.Machine) bool { return m.Name == "c" })
				}
				return err
			}
			if got := s.mayDelete("a"); got != c.allowed {
				t.Errorf("allowed is %t, want %t", got, c.allowed)
			}
		})
	}
}

// unseenGate leaves the scene as it is just after its gate was stored: no label tells of it.
func (s *scene) unseenGate() {
	for _, m := range s.read().Owner(mdRef).Machines {
		change(s, m.Name, &clusterv1.Machine{}, func(m *clusterv1.Machine) {
			delete(m.Labels, v1alpha1.RoleLabel)
			delete(m.Labels, v1alpha1.GuardedLabel)
			m.Labels[v1alpha1.InOutageLabel] = string(v1alpha1.InOutageAllow)
		})
	}
	s.failsOpen = true
}

func TestAGateBindsBeforeAnyMachineIsLabelled(t *testing.T) {
	s := newScene(t)
	s.unseenGate()
	if a, b := s.mayDelete("a"), s.mayDelete("b"); !a || b {
		t.Errorf("with room for one, a may go: %t, and then b: %t", a, b)
	}
}

func TestWhichDeletionsListTheMachines(t *testing.T) {
	for name, c := range map[string]struct {
		arrange func(*scene)
		victim  string
		allowed bool
		lists   int32
	}{
		"no gate":                           {func(s *scene) { s.must(s.client.Delete(s.t.Context(), s.gate)) }, "a", true, 0},
		"a pool at rest":                    {func(s *scene) { s.rollBack(2) }, "a", true, 0},
		"a control plane at rest":           {func(*scene) {}, "member", true, 1},
		"a rollout that its labels show":    {func(s *scene) { s.failsOpen = false }, "a", true, 1},
		"a rollout that no label shows yet": {func(s *scene) { s.pause(true) }, "a", false, 1},
		"a set that a rollback left low":    {func(s *scene) { s.rollBack(1) }, "a", false, 1},
		"a deletion that a rollback took back": {func(s *scene) {
			s.pause(true)
			s.mayDelete("a")
			s.rollBack(2)
		}, "a", false, 1},
		"a budget that other owners share": {func(s *scene) {
			change(s, "prod", s.gate, func(g *v1alpha1.RolloutGate) { g.Spec.MaxDeleting = new(int32(1)) })
		}, "a", true, 2},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.failsOpen = true
			c.arrange(s)
			if allowed := s.mayDelete(c.victim); allowed != c.allowed || s.machineLists.Load() != c.lists {
				t.Errorf("allowed is %t after %d lists, want %t after %d", allowed, s.machineLists.Load(), c.allowed, c.lists)
			}
		})
	}
}

func TestAnErrorKeepsOnlyAMachineThatAGateIsKnownToGuard(t *testing.T) {
	broken := errors.New("etcd is slow")
	failReads := func(s *scene) {
		s.faults.List = func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error { return broken }
	}
	for name, c := range map[string]struct {
		arrange func(*scene)
		allowed bool
	}{
		"nothing tells of a gate":       {failReads, true},
		"the webhook that fails closed": {func(s *scene) { failReads(s); s.failsOpen = false }, false},
		"its label tells": {func(s *scene) {
			failReads(s)
			change(s, "a", &clusterv1.Machine{}, func(m *clusterv1.Machine) { m.Labels[v1alpha1.GuardedLabel] = "true" })
		}, false},
		"the read tells, and the reservation fails": {func(s *scene) {
			s.faults.SubResourcePatch = func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
				return broken
			}
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.unseenGate()
			if c.arrange(s); s.mayDelete("a") != c.allowed {
				t.Errorf("allowed is %t", !c.allowed)
			}
		})
	}
}
