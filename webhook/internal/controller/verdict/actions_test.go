package verdict

import (
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

var (
	inspect = v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}}
	settle  = v1alpha1.Step{Name: "settle", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: time.Minute}}}
	smoke   = v1alpha1.Step{Name: "smoke", Job: &v1alpha1.JobStep{
		Spec: runtime.RawExtension{Raw: []byte(`{"template": {"spec": {"containers": [{"name": "c", "image": "i"}]}}}`)},
	}}
)

func uninspected(machine string) string {
	return "False StepWaiting inspect: needs approval; run: kubectl rollout-gate approve " + machine + " --step inspect -n fleet"
}

func auditing(step v1alpha1.Step) v1alpha1.Step {
	step.Mode = v1alpha1.ModeAudit
	return step
}

func (f *fleet) wait(d time.Duration) { f.engine.Clock.(*clocktesting.FakeClock).Step(d) }

func (f *fleet) edit(name string, change func(*clusterv1.Machine)) {
	f.t.Helper()
	m := f.machine(name)
	change(m)
	f.must(f.client.Update(f.t.Context(), m))
}

func (f *fleet) wantJobs(want int) {
	f.t.Helper()
	for range 3 {
		f.check()
		f.wait(time.Second)
	}
	var jobs batchv1.JobList
	if f.must(f.workload.List(f.t.Context(), &jobs)); len(jobs.Items) != want {
		f.t.Fatalf("there are %d Jobs, not %d", len(jobs.Items), want)
	}
}

// retiring is a rollout in which Cluster API has asked for the deletion of "old".
func retiring(t *testing.T, beforeDelete ...v1alpha1.Step) *fleet {
	spec := afterCreate()
	spec.BeforeDelete = beforeDelete
	f := newFleet(t, spec).rollout()
	f.edit("old", func(m *clusterv1.Machine) {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1alpha1.ServedAnnotation, "true")
	})
	f.want("new", passed)
	f.request("old")
	return f
}

func (f *fleet) request(machines ...string) {
	f.t.Helper()
	f.record.Status.Requests = nil
	for _, name := range machines {
		cause := v1alpha1.CauseOutdated
		if name != "old" {
			cause = v1alpha1.CauseOther
		}
		f.record.Status.Requests = append(f.record.Status.Requests,
			v1alpha1.DeletionRequest{UID: f.machine(name).UID, Machine: name, State: v1alpha1.RequestHeld, Cause: cause})
	}
	f.must(f.client.Status().Update(f.t.Context(), f.record))
}

func (f *fleet) wantBeforeDelete(want metav1.ConditionStatus) {
	f.t.Helper()
	f.check()
	if got := f.record.Status.Requests[0].BeforeDelete; got == nil || got.Status != want {
		f.t.Fatalf("the verdict is %+v, not %s", got, want)
	}
}

func TestAnOldGateThatComesToSelectAnOwnerSparesItsWorkingMachines(t *testing.T) {
	f := newFleet(t, afterCreate(inspect, good))
	f.add("working", v1alpha1.RoleIncumbent)
	f.breakNode("working")
	f.addNewborn("newborn")
	f.want("working", fails)
	f.want("newborn", uninspected("newborn"))
	if metav1.HasLabel(f.machine("working").ObjectMeta, v1alpha1.UnprovenLabel) {
		t.Error("a working Machine is unproven")
	}
}

func TestAReplacementThatMissedTheWebhookSkipsNoAction(t *testing.T) {
	f := newFleet(t, afterCreate(inspect)).rollout()
	f.want("old", passed)
	f.want("new", uninspected("new"))
}

func TestAnIncumbentThatFailsAnAuditBeginsNoActionAddedLater(t *testing.T) {
	f := newFleet(t, afterCreate(auditing(good)))
	f.addNewborn("only")
	f.breakNode("only")
	f.want("only", "True AuditFailed good: not ok")
	f.gate.Spec.AfterCreate = append(f.gate.Spec.AfterCreate, smoke)
	f.must(f.client.Update(t.Context(), f.gate))
	f.wantJobs(0)
}

func TestAMachineThatPassedAheadOfAnAuditingGateStillDoesItsActions(t *testing.T) {
	f := newFleet(t, afterCreate())
	audit := &v1alpha1.RolloutGate{ObjectMeta: inProd("audit"), Spec: afterCreate(settle, smoke)}
	audit.Spec.ClusterName, audit.Spec.Mode = prod.Name, v1alpha1.ModeAudit
	f.must(f.client.Create(t.Context(), audit))
	f.addNewborn("only", audit)
	f.wantJobs(0)
	f.wait(time.Minute)
	f.wantJobs(1)
}

func TestARetryStartsAnActionOnAnOutdatedIncumbent(t *testing.T) {
	f := newFleet(t, afterCreate(smoke))
	f.add("old", v1alpha1.RoleIncumbent)
	f.outdate("old")
	f.want("old", passed)
	f.edit("old", func(m *clusterv1.Machine) {
		_, err := steps.Retry(steps.List(policy.Policy{Gates: []*v1alpha1.RolloutGate{f.gate}}), m, "smoke")
		f.must(err)
	})
	f.wantJobs(1)
}

func TestAPauseStartsABeforeDeleteSoakOver(t *testing.T) {
	f := retiring(t, good, settle)
	f.wantBeforeDelete(metav1.ConditionFalse)
	f.annotateOwner(v1alpha1.PausedAnnotation)
	f.check()
	f.wait(time.Hour)
	f.kcp.Annotations = nil
	f.must(f.client.Update(t.Context(), f.kcp))
	f.wantBeforeDelete(metav1.ConditionFalse)
	f.wait(time.Minute)
	f.wantBeforeDelete(metav1.ConditionTrue)
}

func TestWhatWasDoneBeforeADeletionOutlivesItsRequest(t *testing.T) {
	f := retiring(t, settle)
	f.wantBeforeDelete(metav1.ConditionFalse)
	f.wait(time.Minute)
	f.wantBeforeDelete(metav1.ConditionTrue)
	f.request()
	f.check()
	f.request("old")
	f.wantBeforeDelete(metav1.ConditionTrue)
}

func TestWhatWasDoneForAnUpToDateMachineOutlivesOnlyARequestThatIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		recordMade time.Duration
		want       metav1.ConditionStatus
	}{"the request lapses": {-time.Hour, metav1.ConditionFalse}, "the record is deleted or moved": {time.Minute, metav1.ConditionTrue}} {
		t.Run(name, func(t *testing.T) {
			f := retiring(t, settle)
			f.edit("new", func(m *clusterv1.Machine) {
				metav1.SetMetaDataAnnotation(&m.ObjectMeta, clusterv1.DeleteMachineAnnotation, "")
			})
			f.request("new")
			f.wantBeforeDelete(metav1.ConditionFalse)
			f.wait(time.Minute)
			f.wantBeforeDelete(metav1.ConditionTrue)

			f.must(f.client.Delete(t.Context(), f.record))
			f.record.ResourceVersion, f.record.CreationTimestamp = "", metav1.NewTime(noon.Add(c.recordMade))
			f.must(f.client.Create(t.Context(), f.record))
			f.request()
			f.check()
			f.request("new")
			f.wantBeforeDelete(c.want)
		})
	}
}

func TestANodeWaitsForNoAgentOnceAnotherMachineIsToGo(t *testing.T) {
	f := retiring(t, inspect)
	for _, want := range []string{"beforeDelete", ""} {
		f.check()
		node := &corev1.Node{}
		f.must(f.workload.Get(t.Context(), client.ObjectKey{Name: "old"}, node))
		if got := node.Labels[v1alpha1.WaitingLabelPrefix+"inspect"]; got != want {
			t.Fatalf("the label is %q, not %q", got, want)
		}
		f.request()
	}
}

func TestAnAuditedActionOfAnEnforcingGateRunsThoughTheMachineIsReleased(t *testing.T) {
	f := retiring(t, good, auditing(smoke))
	f.wantBeforeDelete(metav1.ConditionTrue)
	f.edit("old", func(m *clusterv1.Machine) { m.Finalizers = []string{clusterv1.MachineFinalizer} })
	f.must(f.client.Delete(t.Context(), f.machine("old")))
	f.wantJobs(1)
	if audit := f.record.Status.Audit; audit.WouldHaveHeld > 0 {
		t.Errorf("the deletion is counted again: %s", audit.Message)
	}
}
