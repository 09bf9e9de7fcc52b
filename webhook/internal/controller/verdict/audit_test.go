package verdict

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// wantFinding lets the verdicts settle, reviews as the rollout controller does, and requires the newest finding.
func (f *fleet) wantFinding(result v1alpha1.AuditResult, step string) {
	f.t.Helper()
	f.check()
	f.check()
	read, err := inventory.Get(f.t.Context(), f.client, prod)
	f.must(err)
	f.record.Status = read.Clusters[0].Assess(f.engine.Clock.Now())[0].Review().Status
	f.must(f.client.Status().Update(f.t.Context(), f.record))
	if got := f.record.Status.History[0].Audit; got.Result != result || got.Step != step {
		f.t.Fatalf("the finding is %+v, want %s %s", got, result, step)
	}
}

func (f *fleet) editNodeStatus(name string, change func(*corev1.NodeStatus)) {
	f.t.Helper()
	node := &corev1.Node{}
	f.must(f.workload.Get(f.t.Context(), client.ObjectKey{Name: name}, node))
	change(&node.Status)
	f.must(f.workload.Status().Update(f.t.Context(), node))
}

func (f *fleet) endRollout() {
	f.t.Helper()
	f.must(f.client.Delete(f.t.Context(), f.machine("old")))
	f.must(f.workload.Delete(f.t.Context(), &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old"}}))
}

func TestAnAuditKeepsTheBaselineUntilWhatIsAbsentFails(t *testing.T) {
	auditingStep := afterCreate(auditing(v1alpha1.Step{Name: "gpus", Resources: &v1alpha1.ResourcesStep{}}))
	auditingGate := v1alpha1.RolloutGateSpec{Mode: v1alpha1.ModeAudit, StableFor: &metav1.Duration{}}
	for step, spec := range map[string]v1alpha1.RolloutGateSpec{"gpus": auditingStep, "default-resources": auditingGate} {
		t.Run(step, func(t *testing.T) {
			spec.StartupTimeout = &metav1.Duration{Duration: 5 * time.Minute}
			f := newFleet(t, spec).rollout()
			f.editNodeStatus("old", func(s *corev1.NodeStatus) {
				s.Allocatable = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
				s.Capacity = s.Allocatable
			})
			f.wantFinding(v1alpha1.AuditChecking, step)
			f.endRollout()
			f.wantFinding(v1alpha1.AuditChecking, step)
			f.wait(5 * time.Minute)
			f.wantFinding(v1alpha1.AuditStopped, step)

			f.wait(30 * time.Minute)
			f.wantFinding(v1alpha1.AuditStopped, step)
			if f.check(); f.record.Spec.OldNodes != nil || f.record.Status.Drains != nil {
				t.Errorf("a final finding leaves the baseline %+v and the drains %+v", f.record.Spec.OldNodes, f.record.Status.Drains)
			}
		})
	}
}

func TestAnAuditWaitsForStableForAfterItsRolloutHasEnded(t *testing.T) {
	for name, beside := range map[string]bool{"alone": false, "beside an enforcing gate": true} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, v1alpha1.RolloutGateSpec{Mode: v1alpha1.ModeAudit}).rollout()
			if beside {
				enforcing := &v1alpha1.RolloutGate{ObjectMeta: inProd("enforcing"), Spec: afterCreate(good)}
				enforcing.Spec.ClusterName = prod.Name
				f.must(f.client.Create(t.Context(), enforcing))
			}
			f.wantFinding(v1alpha1.AuditChecking, "default-node")
			f.endRollout()
			f.wait(time.Minute)
			f.wantFinding(v1alpha1.AuditChecking, "default-node")
			f.wait(time.Minute)
			f.wantFinding(v1alpha1.AuditDelayed, "")
		})
	}
}
