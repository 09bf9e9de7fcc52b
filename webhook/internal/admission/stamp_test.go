package admission

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

func TestOnlyAMachineBornUnderAGateIsNewToIt(t *testing.T) {
	gates := []*v1alpha1.RolloutGate{{ObjectMeta: metav1.ObjectMeta{Name: "prod"}}}
	for name, c := range map[string]struct {
		providerID string
		gates      []*v1alpha1.RolloutGate
		older      bool
	}{
		"born under it":      {"", gates, false},
		"born before it":     {"", nil, true},
		"moved, and at work": {"cloud://a", gates, true},
	} {
		machine := &clusterv1.Machine{Spec: clusterv1.MachineSpec{ProviderID: c.providerID}}
		seedMemory(machine, c.gates)
		memory := steps.Recall(machine)
		if memory.Meet(steps.Arrival{HasNode: true}, gates); memory.Proven() != c.older {
			t.Errorf("%s: older is %t", name, memory.Proven())
		}
	}
}

func TestWhichNewObjectsListTheMachines(t *testing.T) {
	nothing := func(*scene) {}
	for name, c := range map[string]struct {
		arrange func(*scene)
		// maker is the MachineSet, or cp.
		maker, want string
		lists       int32
	}{
		"a pool at rest":                  {func(s *scene) { s.rollBack(2) }, "old", "1 pg-1 hinted", 0},
		"the new MachineSet of a rollout": {nothing, "new", "2 pg-2 hinted", 0},
		"a MachineSet of its own":         {nothing, "alone", "1 fleet-alone-1 hinted", 0},

		"an outdated MachineSet": {nothing, "old", "1 pg-1 hinted", 1},
		"a control plane":        {nothing, "cp", "1 pg-1 hinted", 1},
		"a lost record":          {func(s *scene) { s.must(s.client.Delete(s.t.Context(), s.read().Owner(mdRef).Record)) }, "new", "2 pg-2 hinted", 1},
		"a rollout that only the Machines show": {func(s *scene) {
			change(s, "old", &clusterv1.MachineSet{}, func(set *clusterv1.MachineSet) { set.Spec.Replicas = new(int32(0)) })
		}, "new", "2 pg-2 hinted", 1},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			c.arrange(s)
			infra := infraMachineOf(c.maker)
			if c.maker == "cp" {
				infra.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: controlplanev1.GroupVersion.String(), Kind: "KubeadmControlPlane", Name: "cp"}})
			}
			s.admit(infraStamper{s.server()}, infra, false)
			if s.want(infra, c.want); s.machineLists.Load() != c.lists {
				t.Errorf("the Machines were listed %d times, want %d", s.machineLists.Load(), c.lists)
			}
		})
	}
}
