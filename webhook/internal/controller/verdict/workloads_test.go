package verdict

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

type podEdit = func(*corev1.Pod)

func crashing(p *corev1.Pod) {
	p.Status.Conditions[0].Status = corev1.ConditionFalse
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
}

func unready(p *corev1.Pod) { p.Status.Conditions[0].Status = corev1.ConditionFalse }

func homeless(p *corev1.Pod) {
	p.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no Node fits."}}}
}

func nextRevision(p *corev1.Pod) {
	p.Labels["pod-template-hash"], p.OwnerReferences[0].Name = "2", "web-2"
}

func (f *fleet) pass(d time.Duration) { f.engine.Clock.(*clocktesting.FakeClock).Step(d) }

// runs creates or replaces a Pod of the Deployment web, which is Ready from now on.
func (f *fleet) runs(name, node string, edits ...podEdit) {
	f.t.Helper()
	now := metav1.NewTime(f.engine.Clock.Now())
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: name, CreationTimestamp: now, Labels: map[string]string{"pod-template-hash": "1"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "web-1", Controller: new(true)}},
		},
		Spec:   corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: now}}},
	}
	for _, edit := range edits {
		edit(pod)
	}
	f.evict(name)
	f.must(f.workload.Create(f.t.Context(), pod))
}

func (f *fleet) evict(name string) {
	f.t.Helper()
	f.must(client.IgnoreNotFound(f.workload.Delete(f.t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name}})))
}

func (f *fleet) scaleWeb(replicas int32) {
	f.t.Helper()
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web-1"}, Spec: appsv1.ReplicaSetSpec{Replicas: &replicas}}
	f.must(client.IgnoreNotFound(f.workload.Delete(f.t.Context(), set)))
	f.must(f.workload.Create(f.t.Context(), set))
}

// withWeb is a rollout under the default gate, whose replacement has passed. Web has the Pod a on "old" and b on "older".
func withWeb(t *testing.T, edits ...podEdit) *fleet {
	t.Helper()
	f := newFleet(t, v1alpha1.RolloutGateSpec{}).rollout()
	f.engine.Management = f.client
	f.add("older", v1alpha1.RoleIncumbent)
	f.outdate("older")
	f.scaleWeb(2)
	f.runs("a", "old", edits...)
	f.runs("b", "older", edits...)
	f.want("new", "False StepWaiting default-node: the Node must stay Ready for 2m")
	f.pass(2 * time.Minute)
	f.want("new", passed)
	f.wantDrains("Passed")
	return f
}

// admit reserves a Machine's deletion.
func (f *fleet) admit(name string) {
	f.t.Helper()
	f.record.Status.Reservations = append(f.record.Status.Reservations, v1alpha1.Reservation{UID: f.machine(name).UID, Machine: name, Time: metav1.NewTime(f.engine.Clock.Now())})
	f.must(f.client.Status().Update(f.t.Context(), f.record))
}

// wantDrains checks, and requires the verdict on the drains as "reason message", with "landed" at its end once a drain has.
func (f *fleet) wantDrains(want string) {
	f.t.Helper()
	f.check()
	d := f.record.Status.Drains
	got := strings.TrimSpace(d.Verdict.Reason + " " + strings.TrimPrefix(d.Verdict.Message, "default-workloads: "))
	if d.LandedOn != 0 {
		got += fmt.Sprint(", landed on ", d.LandedOn)
	}
	if got != want {
		f.t.Fatalf("the drains show %q, not %q", got, want)
	}
}

func TestTheFirstDrainMustLand(t *testing.T) {
	f := withWeb(t)
	f.admit("old")
	f.wantDrains("StepWaiting the first drain has yet to move shop/web off old")
	f.evict("a")
	f.wantDrains("StepWaiting shop/web was evicted, and has 1 of its 2 Pods")
	f.runs("c", "", homeless)
	f.wantDrains("StepWaiting shop/web was evicted, and its Pod c can't be scheduled (no Node fits)")
	f.runs("c", "new")
	f.wantDrains("StepWaiting shop/web was evicted, and its Pod c must stay Ready for 10s")
	f.pass(10 * time.Second)
	f.wantDrains("Passed, landed on 2")

	// From now on a drain holds nothing until its Pods are really missing, and they needn't settle.
	f.admit("older")
	f.wantDrains("Passed, landed on 2")
	f.evict("b")
	f.runs("d", "new", unready)
	f.wantDrains("StepWaiting shop/web was evicted, and its Pod d is not Ready (Running), landed on 2")
	f.want("new", passed)
	f.runs("d", "new")
	f.wantDrains("Passed, landed on 2")
}

func TestAnOperatorsPodsAreAwaitedToo(t *testing.T) {
	operated := func(p *corev1.Pod) {
		p.Labels, p.OwnerReferences[0].Kind, p.OwnerReferences[0].Name = nil, "Kafka", "web"
	}
	f := withWeb(t, operated)
	f.admit("old")
	f.wantDrains("StepWaiting the first drain has yet to move shop/web off old")
	f.runs("a", "", operated, homeless)
	f.must(f.client.Delete(t.Context(), f.machine("old")))
	f.wantDrains("StepWaiting shop/web was evicted, and its Pod a can't be scheduled (no Node fits)")

	f.add("needed", v1alpha1.RoleReplacement)
	f.runs("b", "needed", operated)
	f.outdate("needed")
	f.outdate("new")
	if f.check(); !slices.Equal(f.record.Status.Drains.Spare, []string{"new"}) {
		t.Errorf("spare are %v", f.record.Status.Drains.Spare)
	}
}

func TestABacklogOnASurgeNodeIsNotAwaited(t *testing.T) {
	f := withWeb(t)
	f.record.Status.Conditions = []metav1.Condition{{Type: v1alpha1.RollingOutCondition, Status: metav1.ConditionTrue, LastTransitionTime: metav1.NewTime(noon)}}
	f.scaleWeb(3)
	f.runs("backlog", "new", func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(noon.Add(-time.Hour)) })
	f.admit("old")
	f.check()
	f.evict("a")
	f.runs("c", "", homeless)
	f.wantDrains("Passed")
}

func TestADrainThatNoServerSawIsStillAwaited(t *testing.T) {
	f := withWeb(t)
	f.must(f.client.Delete(t.Context(), f.machine("old")))
	f.evict("a")
	f.runs("c", "", homeless)
	f.pass(10 * time.Minute)
	const lost = "StepFailed shop/web was evicted, and its Pod c can't be scheduled (no Node fits)"
	f.wantDrains(lost)

	f.record.Status = v1alpha1.MachineRolloutStatus{} // As after a move.
	f.must(f.client.Status().Update(t.Context(), f.record))
	f.wantDrains(lost)

	metav1.SetMetaDataAnnotation(&f.kcp.ObjectMeta, v1alpha1.AcceptedAnnotationPrefix+"web", "workload/shop/web in generation 2: it is pinned\n")
	f.must(f.client.Update(t.Context(), f.kcp))
	f.wantDrains("Passed")
}

func TestWhatADrainIsNotBlamedFor(t *testing.T) {
	for name, c := range map[string]struct {
		before []podEdit
		then   func(*fleet)
	}{
		"a workload that was broken before": {before: []podEdit{crashing}, then: func(f *fleet) { f.evict("a"); f.runs("c", "new", crashing) }},
		"a new revision": {then: func(f *fleet) {
			f.scaleWeb(1)
			f.evict("a")
			f.runs("c", "new", nextRevision, crashing)
		}},
		"a budget with no room": {then: func(f *fleet) {
			f.must(f.workload.Create(f.t.Context(), &policyv1.PodDisruptionBudget{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web"}, Spec: policyv1.PodDisruptionBudgetSpec{Selector: &metav1.LabelSelector{}},
			}))
		}},
		"a further Pod that has no place": {then: func(f *fleet) {
			f.scaleWeb(3)
			f.evict("a")
			f.runs("c", "new")
			f.runs("d", "", homeless)
			f.pass(10 * time.Second)
		}},
		"a Pod that broke on an old Node meanwhile": {then: func(f *fleet) {
			f.runs("b", "older", crashing, func(p *corev1.Pod) { p.CreationTimestamp = metav1.NewTime(noon) })
			f.evict("a")
			f.runs("c", "new")
			f.pass(10 * time.Second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			f := withWeb(t, c.before...)
			f.admit("old")
			c.then(f)
			f.wantDrains("Passed")
			f.want("new", passed)
		})
	}
}

func TestAReplacementFailsByItsApplications(t *testing.T) {
	f := withWeb(t)
	f.runs("c", "new", crashing)
	f.want("new", "False StepFailed default-workloads: shop/web worked on the old Nodes, and its Pod c keeps crashing (CrashLoopBackOff)")
	if got, want := f.machine("new").Annotations[v1alpha1.VerdictStepAnnotation], `{"name":"default-workloads","differences":["workload/shop/web"],"pod":{"name":"shop/c"}}`; got != want {
		t.Errorf("the step is %s", got)
	}

	f.runs("a", "old", crashing)
	f.runs("b", "older", crashing)
	f.want("new", passed)

	// A standby is never Ready. That is a fault only when a Pod that worked is missing.
	f.runs("a", "old")
	f.runs("b", "older")
	f.runs("c", "new", unready)
	f.pass(10 * time.Minute)
	f.want("new", passed)
	f.evict("a")
	f.want("new", "False StepFailed default-workloads: shop/web worked on the old Nodes, and its Pod c is not Ready (Running)")
}

func TestOnlyTheFirstMachineOfAGenerationWaitsForStableFor(t *testing.T) {
	f := withWeb(t)
	f.add("second", v1alpha1.RoleReplacement)
	f.want("second", passed)

	// One that was only accepted speaks for no other.
	f.must(f.client.Delete(t.Context(), f.machine("second")))
	accepted := model.Acceptance{Name: model.MachineStep("new", "default-node"), Generation: 2, Reason: "known"}
	metav1.SetMetaDataAnnotation(&f.kcp.ObjectMeta, v1alpha1.AcceptedAnnotationPrefix+"new", accepted.Value())
	f.must(f.client.Update(t.Context(), f.kcp))
	f.add("third", v1alpha1.RoleReplacement)
	f.want("third", "False StepWaiting default-node: the Node must stay Ready for 2m")
}

func TestABaselineOfTheFirstReleaseStillCountsAndGrows(t *testing.T) {
	f := newFleet(t, v1alpha1.RolloutGateSpec{StableFor: &metav1.Duration{}}).rollout()
	f.must(f.client.Patch(t.Context(), f.record, client.RawPatch(client.Merge.Type(),
		[]byte(`{"spec":{"oldNodes":{"generations":[1],"daemonSets":["sys/cni"],"resources":["example.com/gpu"]}}}`))))
	f.must(f.workload.Create(t.Context(), &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "sys", Name: "cni"}}))
	f.want("new", "False StepWaiting default-daemons: sys/cni has no Pod on the Node")
	if old := f.record.Spec.OldNodes; old.Nodes != 1 || len(old.DaemonSets) != 1 || len(old.Resources) != 1 {
		t.Errorf("the baseline is %+v", old)
	}
}
