package verdict

import (
	"fmt"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

var onlyGood = v1alpha1.RolloutGateSpec{DefaultSteps: v1alpha1.DefaultStepsDisabled, AfterCreate: []v1alpha1.Step{good}}

// halfReplaced has Machines whose verdicts are published. They are listed as from a cache: the fake client would encode each.
func halfReplaced(b *testing.B, machines int) *fleet {
	f := newFleet(b, onlyGood)
	for i := range machines / 2 {
		f.add(fmt.Sprint("old", i), v1alpha1.RoleIncumbent)
		f.outdate(fmt.Sprint("old", i))
		f.add(fmt.Sprint("new", i), v1alpha1.RoleReplacement)
	}
	f.want("new0", "True Passed")
	list := &clusterv1.MachineList{}
	f.must(f.client.List(b.Context(), list))
	f.client = lagging{f.client, list.Items}
	return f
}

// BenchmarkReconcile is one check of a pool in mid-rollout.
func BenchmarkReconcile(b *testing.B) {
	for _, machines := range []int{50, 500} {
		f := halfReplaced(b, machines)
		b.Run(fmt.Sprint("one check of ", machines), func(b *testing.B) {
			for b.Loop() {
				if _, err := f.Reconcile(b.Context(), ctrl.Request{NamespacedName: prod}); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
