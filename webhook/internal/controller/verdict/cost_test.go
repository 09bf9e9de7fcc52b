package verdict

import (
	"fmt"
	"testing"
	"time"

	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

var onlyGood = v1alpha1.RolloutGateSpec{DefaultSteps: v1alpha1.DefaultStepsDisabled, AfterCreate: []v1alpha1.Step{good}}

func TestAChangeDuringARestIsCheckedWhenTheRestEnds(t *testing.T) {
	f := newFleet(t, onlyGood).rollout()
	f.restPerMachine = restPerMachine
	f.want("new", "True Passed")
	f.breakNode("new")
	f.want("new", "True Passed")

	left := f.check().RequeueAfter
	if left != 2*restPerMachine {
		t.Fatalf("the next check is in %s", left)
	}
	f.engine.Clock.(*clocktesting.FakeClock).Step(left)
	f.want("new", "False StepFailed good: not ok")
}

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
	f.client, f.restPerMachine = lagging{f.client, list.Items}, restPerMachine
	return f
}

// BenchmarkReconcile is one check of a pool in mid-rollout, and the checks for a burst of one event for each Machine.
func BenchmarkReconcile(b *testing.B) {
	for _, machines := range []int{50, 500} {
		f := halfReplaced(b, machines)
		reconcileAfter := func(b *testing.B, d time.Duration) {
			f.engine.Clock.(*clocktesting.FakeClock).Step(d)
			if _, err := f.Reconcile(b.Context(), ctrl.Request{NamespacedName: prod}); err != nil {
				b.Fatal(err)
			}
		}
		b.Run(fmt.Sprint("one check of ", machines), func(b *testing.B) {
			for b.Loop() {
				reconcileAfter(b, maxRest)
			}
		})
		b.Run(fmt.Sprint("a burst of ", machines), func(b *testing.B) {
			for b.Loop() {
				for range machines {
					reconcileAfter(b, 20*time.Millisecond)
				}
			}
		})
	}
}
