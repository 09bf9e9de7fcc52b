package verdict

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const (
	passed = "True Passed"
	blind  = "Unknown StepUnknown good: the workload cluster is unreachable"
	fails  = "False StepFailed good: not ok"
)

func afterCreate(steps ...v1alpha1.Step) v1alpha1.RolloutGateSpec {
	return v1alpha1.RolloutGateSpec{DefaultSteps: v1alpha1.DefaultStepsDisabled, AfterCreate: steps}
}

func TestOnlyAMachineThatNeverWorkedIsUnproven(t *testing.T) {
	wantUnproven := func(f *fleet, name, want string) {
		f.t.Helper()
		if got := f.machine(name).Labels[v1alpha1.UnprovenLabel]; got != want {
			f.t.Errorf("the label is %q, not %q", got, want)
		}
	}
	t.Run("born failing", func(t *testing.T) {
		f := newFleet(t, afterCreate(good)).rollout()
		f.breakNode("new")
		f.want("new", fails)
		wantUnproven(f, "new", "true")
	})
	t.Run("a replacement that has passed", func(t *testing.T) {
		f := newFleet(t, afterCreate(good)).rollout()
		f.want("new", passed)
		f.breakNode("new")
		f.want("new", fails)
		wantUnproven(f, "new", "")
	})
	t.Run("an incumbent that has passed", func(t *testing.T) {
		f := newFleet(t, afterCreate(good)).rollout()
		f.want("old", passed)
		f.breakNode("old")
		f.want("old", passed)
	})
	t.Run("older than the gate", func(t *testing.T) {
		f := newFleet(t, afterCreate(good)).rollout()
		f.must(f.client.Delete(t.Context(), f.gate))
		f.gate.ResourceVersion, f.gate.CreationTimestamp = "", metav1.NewTime(noon.Add(time.Hour))
		f.must(f.client.Create(t.Context(), f.gate))
		f.breakNode("old")
		f.want("old", fails)
		wantUnproven(f, "old", "")
	})
}

func TestAnUnreachableClusterPassesNothing(t *testing.T) {
	for name, c := range map[string]struct {
		then func(*fleet)
		want string
	}{
		"disconnected":                {func(f *fleet) { f.down = true }, blind},
		"its cache outlives it":       {func(f *fleet) { f.health.ConsecutiveFailures = 1 }, blind},
		"an outdated Machine":         {func(f *fleet) { f.down = true; f.outdate("new") }, passed},
		"the server has just started": {func(f *fleet) { f.down, f.health = true, clustercache.HealthCheckingState{} }, passed},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, afterCreate(good)).rollout()
			f.want("new", passed)
			c.then(f)
			f.want("new", c.want)
			if f.check().RequeueAfter == 0 {
				t.Error("nothing would bring another check")
			}

			f.down, f.health = false, clustercache.HealthCheckingState{LastProbeTime: noon}
			f.breakNode("new")
			f.want("new", fails)
		})
	}
}

func TestAClusterAtRestIsNeitherWatchedNorWritten(t *testing.T) {
	f := newFleet(t, afterCreate(good))
	f.add("only", v1alpha1.RoleIncumbent)
	f.want("only", passed)
	version := f.machine("only").ResourceVersion + "/" + f.record.ResourceVersion

	f.asked = false
	if result := f.check(); !result.IsZero() || f.asked {
		t.Errorf("it returns %v and connects: %t", result, f.asked)
	}
	if now := f.machine("only").ResourceVersion + "/" + f.record.ResourceVersion; now != version {
		t.Errorf("the versions went from %s to %s", version, now)
	}
}

func TestWhatWorkedOnTheOldNodesOutlivesThemAndAMove(t *testing.T) {
	const lacks = "False StepWaiting default-resources: example.com/gpu has 0 allocatable, and the old Nodes have some"
	f := newFleet(t, v1alpha1.RolloutGateSpec{}).rollout()
	old := &corev1.Node{}
	f.must(f.workload.Get(t.Context(), client.ObjectKey{Name: "old"}, old))
	old.Status.Allocatable = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	f.must(f.workload.Status().Update(t.Context(), old))
	f.want("new", lacks)

	f.must(f.workload.Delete(t.Context(), old))
	f.want("new", lacks)

	f.annotateOwner(clusterv1.PausedAnnotation)
	f.must(f.client.Delete(t.Context(), f.gate))
	if f.check(); f.record.Spec.OldNodes == nil {
		t.Error("it was forgotten before the gate could arrive")
	}
}

func TestNoReplacementPassesBeforeTheOldNodesAreRecorded(t *testing.T) {
	f := newFleet(t, v1alpha1.RolloutGateSpec{}).rollout()
	f.record.Spec.OldNodes = &v1alpha1.OldNodes{Generations: []int64{7}}
	f.must(f.client.Update(t.Context(), f.record))
	// A Machine that was just restored has served, and has no status yet.
	old := f.machine("old")
	metav1.SetMetaDataAnnotation(&old.ObjectMeta, v1alpha1.ServedAnnotation, "true")
	f.must(f.client.Update(t.Context(), old))
	old.Status.NodeRef.Name, old.Status.Conditions = "", old.Status.Conditions[1:]
	f.must(f.client.Status().Update(t.Context(), old))

	f.want("new", "Unknown StepUnknown default-daemons: the baseline isn't recorded yet")
	f.want("old", "")
}

func TestABeforeDeleteVerdictStandsOnlyWhileItIsChecked(t *testing.T) {
	spec := afterCreate()
	spec.BeforeDelete = []v1alpha1.Step{good}
	f := newFleet(t, spec).rollout()
	f.want("new", passed)
	f.record.Status.Requests = []v1alpha1.DeletionRequest{{UID: "old", Machine: "old", State: v1alpha1.RequestHeld, Cause: v1alpha1.CauseOutdated}}
	f.must(f.client.Status().Update(t.Context(), f.record))
	want := func(status metav1.ConditionStatus) {
		t.Helper()
		f.check()
		var got metav1.ConditionStatus
		if verdict := f.record.Status.Requests[0].BeforeDelete; verdict != nil {
			got = verdict.Status
		}
		if got != status {
			t.Fatalf("the verdict is %q, not %q", got, status)
		}
	}
	want(metav1.ConditionTrue)
	f.down = true
	want(metav1.ConditionUnknown)
	f.down = false
	f.breakNode("old")
	want(metav1.ConditionFalse)
	f.annotateOwner(v1alpha1.PausedAnnotation)
	want("")
}

func TestANodeLosesItsLabelOnceItCanBeReachedAgain(t *testing.T) {
	const label = v1alpha1.WaitingLabelPrefix + "ok"
	f := newFleet(t, afterCreate(v1alpha1.Step{Name: "ok", Approval: &v1alpha1.ApprovalStep{}}))
	f.addNewborn("only")
	want := func(value string) {
		t.Helper()
		f.check()
		node := &corev1.Node{}
		f.must(f.workload.Get(t.Context(), client.ObjectKey{Name: "only"}, node))
		if node.Labels[label] != value {
			t.Fatalf("the label is %q, not %q", node.Labels[label], value)
		}
	}
	want("afterCreate")
	f.down = true
	f.must(f.client.Delete(t.Context(), f.gate))
	f.want("only", "")
	f.down = false
	want("")
	if left := f.machine("only").Annotations; len(left) > 0 {
		t.Errorf("the Machine keeps %v", left)
	}
}
