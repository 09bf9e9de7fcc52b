package validation

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func TestAGateSaysWhereItCannotHoldAVersion(t *testing.T) {
	board := []v1alpha1.Step{{Name: "board", Approval: &v1alpha1.ApprovalStep{}}}
	for name, c := range map[string]struct {
		kind     string
		topology bool
		steps    []v1alpha1.Step
		want     bool
	}{
		"another control plane":  {"TalosControlPlane", false, board, true},
		"the same in a topology": {"TalosControlPlane", true, board, false},
		"nothing to hold it for": {"TalosControlPlane", false, nil, false},
		"kubeadm's":              {"KubeadmControlPlane", false, board, false},
		"none yet":               {"", false, board, false},
	} {
		cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Name: "prod"}}
		if c.kind != "" {
			cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: c.kind, Name: "prod"}
		}
		if c.topology {
			cluster.Spec.Topology.Version = "v1.34.0"
		}
		gate := &v1alpha1.RolloutGate{Spec: v1alpha1.RolloutGateSpec{ClusterName: "prod", BeforeUpgrade: c.steps}}
		_, _, ready := Selection(gate, inventory.Fleet{Clusters: []*inventory.Cluster{{Cluster: cluster}}})
		if (ready.Reason == v1alpha1.UpgradesUnguardedReason) != c.want {
			t.Errorf("%s: the condition is %+v", name, ready)
		}
	}
}

func TestAGateThatHoldsOnlyATopologysVersionIsReady(t *testing.T) {
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"}}
	cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "HostedControlPlane", Name: "prod"}
	cluster.Spec.Topology.Version = "v1.34.0"
	fleet, err := inventory.List(t.Context(), fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(cluster).Build(), "fleet")
	if err != nil {
		t.Fatal(err)
	}
	for want, steps := range map[string][]v1alpha1.Step{
		v1alpha1.SelectingReason:      {{Name: "board", Approval: &v1alpha1.ApprovalStep{}}},
		v1alpha1.SelectsNothingReason: nil,
	} {
		gate := &v1alpha1.RolloutGate{ObjectMeta: cluster.ObjectMeta, Spec: v1alpha1.RolloutGateSpec{ClusterName: "prod", BeforeUpgrade: steps}}
		if _, _, ready := Selection(gate, fleet); ready.Reason != want {
			t.Errorf("with %d steps the condition is %+v, want the reason %s", len(steps), ready, want)
		}
	}
}
