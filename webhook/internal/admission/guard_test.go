package admission

import (
	"context"
	"slices"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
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
			s := newCacheScene(t)
			s.cache = frozen{}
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
