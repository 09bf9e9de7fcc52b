package rollout

import (
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func TestAMachineThatIsRestoredBeforeItsOwnerIsLetGoAndStaysAReplacement(t *testing.T) {
	machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{
		Labels:      map[string]string{v1alpha1.RoleLabel: string(v1alpha1.RoleReplacement), v1alpha1.GuardedLabel: "true"},
		Annotations: map[string]string{v1alpha1.ServedAnnotation: "true"},
	}}
	after := orphans(&inventory.Cluster{Cluster: &clusterv1.Cluster{}, Others: []*clusterv1.Machine{machine}})[0].after
	if after.Labels[v1alpha1.GuardedLabel] == "true" || after.Labels[v1alpha1.RoleLabel] != string(v1alpha1.RoleReplacement) || !maps.Equal(after.Annotations, machine.Annotations) {
		t.Errorf("it is left with %v and %v", after.Labels, after.Annotations)
	}
}
