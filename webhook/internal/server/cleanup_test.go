package server

import (
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/cleanup"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func TestTheCleanupChangesNothingBesideAServerAndWarnsOfAddons(t *testing.T) {
	shard := &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "rollout-gate-b"}, Webhooks: []admissionv1.ValidatingWebhook{{Name: cleanup.GuardWebhook}},
	}
	c := fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(
		shard,
		&clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "a"},
			Spec:       clusterv1.MachineSpec{ReadinessGates: []clusterv1.MachineReadinessGate{{ConditionType: v1alpha1.PassedCondition}}},
		},
		&v1alpha1.RolloutGate{
			ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"},
			Spec:       v1alpha1.RolloutGateSpec{Addons: []v1alpha1.Addon{{Name: "kube-proxy"}}},
		},
	).WithStatusSubresource(&v1alpha1.RolloutGate{}).Build()

	var out strings.Builder
	if err := cleanUp(t.Context(), c, &out); err != nil || !strings.HasSuffix(out.String(), "rollout-gate-b is there.\n") {
		t.Errorf("beside a shard, got %v after %q", err, &out)
	}
	out.Reset()
	if err := c.Delete(t.Context(), shard); err != nil {
		t.Fatal(err)
	}
	const want = "fleet machine.cluster.x-k8s.io/a unstamped\nfleet rolloutgate.rollout-gate.io/prod unstamped\n" +
		"Warning: without the server, new Nodes get no version label, and so none of the add-ons of these gates: fleet/prod.\n"
	if err := cleanUp(t.Context(), c, &out); err != nil || out.String() != want {
		t.Errorf("got %v after %q", err, &out)
	}
}
