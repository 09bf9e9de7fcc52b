package admission

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
