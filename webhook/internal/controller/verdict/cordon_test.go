package verdict

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

const (
	open     = "false "
	ours     = "true Set"
	theirs   = "true "
	reopened = "false Undone"
)

func (f *fleet) newNode() *corev1.Node {
	f.t.Helper()
	node := &corev1.Node{}
	f.must(f.workload.Get(f.t.Context(), client.ObjectKey{Name: "new"}, node))
	return node
}

func (f *fleet) editNewNode(change func(*corev1.Node)) {
	f.t.Helper()
	node := f.newNode()
	change(node)
	f.must(f.workload.Update(f.t.Context(), node))
}

func (f *fleet) editGate(change func(*v1alpha1.RolloutGateSpec)) {
	f.t.Helper()
	change(&f.gate.Spec)
	f.must(f.client.Update(f.t.Context(), f.gate))
}

// wantCordon requires the new Node's cordon, as "unschedulable annotation", and that a further check writes nothing.
func (f *fleet) wantCordon(want string) {
	f.t.Helper()
	f.check()
	f.check()
	node, machine := f.newNode(), f.machine("new")
	if got := fmt.Sprint(node.Spec.Unschedulable, " ", node.Annotations[v1alpha1.CordonAnnotation]); got != want {
		f.t.Fatalf("the cordon is %q, not %q", got, want)
	}
	if f.check(); f.newNode().ResourceVersion != node.ResourceVersion || f.machine("new").ResourceVersion != machine.ResourceVersion {
		f.t.Fatal("something was written in a steady state")
	}
}

func fixNode(node *corev1.Node)    { node.Labels["ok"] = "" }
func cordonNode(node *corev1.Node) { node.Spec.Unschedulable = true }

// cordoned has a replacement that fails the step good, beside an old Machine that is all the control plane needs.
func cordoned(t *testing.T, spec v1alpha1.RolloutGateSpec) *fleet {
	t.Helper()
	f := newFleet(t, spec).rollout()
	f.breakNode("new")
	f.wantCordon(ours)
	return f
}

func TestWhatLiftsOurCordon(t *testing.T) {
	for name, then := range map[string]func(*fleet){
		"it passes":        func(f *fleet) { f.editNewNode(fixNode) },
		"its gate is gone": func(f *fleet) { f.must(f.client.Delete(f.t.Context(), f.gate)) },
		"its gate audits":  func(f *fleet) { f.editGate(func(g *v1alpha1.RolloutGateSpec) { g.Mode = v1alpha1.ModeAudit }) },
		"it is turned off": func(f *fleet) {
			f.editGate(func(g *v1alpha1.RolloutGateSpec) { g.CordonFailing = v1alpha1.CordonFailingDisabled })
		},
		"it is accepted": func(f *fleet) {
			f.kcp.Annotations = map[string]string{v1alpha1.AcceptedAnnotationPrefix + "x": "machine/new/good in generation 2: fine"}
			f.must(f.client.Update(f.t.Context(), f.kcp))
		},
		"it is needed": func(f *fleet) {
			old := f.machine("old")
			meta.SetStatusCondition(&old.Status.Conditions, metav1.Condition{Type: clusterv1.MachineNodeReadyCondition, Status: "False", Reason: "Dead"})
			f.must(f.client.Status().Update(f.t.Context(), old))
		},
		"it comes to a step that needs a Pod": func(f *fleet) {
			f.editGate(func(g *v1alpha1.RolloutGateSpec) {
				g.AfterCreate = append(g.AfterCreate, v1alpha1.Step{Name: "app", Pods: &v1alpha1.PodsStep{Namespace: "default"}})
			})
			f.editNewNode(fixNode)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := cordoned(t, afterCreate(good))
			noted := steps.Recall(f.machine("new")).Cordoned
			then(f)
			if f.wantCordon(open); !noted || steps.Recall(f.machine("new")).Cordoned {
				t.Error("the Machine's memory doesn't follow the cordon")
			}
		})
	}
}

func TestNoStepSeesOurCordonOrItsLateTaint(t *testing.T) {
	untainted := v1alpha1.Step{Name: "untainted", CEL: &v1alpha1.CELStep{Expression: "!has(node.spec.unschedulable) && !has(node.spec.taints)"}}
	f := cordoned(t, v1alpha1.RolloutGateSpec{StableFor: &metav1.Duration{}, AfterCreate: []v1alpha1.Step{untainted, good}})
	f.editNewNode(func(node *corev1.Node) {
		node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	})
	f.want("new", fails)
	f.editNewNode(fixNode)
	f.wantCordon(open)
	f.want("new", passed)
}

func TestAnothersCordonIsLeftAlone(t *testing.T) {
	t.Run("before ours", func(t *testing.T) {
		f := newFleet(t, afterCreate(good)).rollout()
		f.breakNode("new")
		f.editNewNode(cordonNode)
		f.wantCordon(theirs)
		f.editNewNode(fixNode)
		f.wantCordon(theirs)
	})
	t.Run("after an uncordon", func(t *testing.T) {
		f := cordoned(t, afterCreate(good))
		f.editNewNode(func(node *corev1.Node) { node.Spec.Unschedulable = false })
		f.wantCordon(reopened)
		f.editNewNode(cordonNode)
		f.editNewNode(fixNode)
		f.wantCordon(theirs)
	})
	t.Run("written over ours", func(t *testing.T) {
		f := cordoned(t, afterCreate(good))
		f.showManagers(`{"f:spec": {"f:unschedulable": {}}}`)
		f.editNewNode(fixNode)
		f.want("new", "Unknown StepUnknown the steps pass, but the Node can't be uncordoned: someone else has cordoned it too")
		f.wantCordon(theirs)
	})
	t.Run("a drain, even if the gate goes", func(t *testing.T) {
		f := cordoned(t, afterCreate(good))
		m := f.machine("new")
		m.Finalizers = []string{clusterv1.MachineFinalizer}
		f.must(f.client.Update(t.Context(), m))
		f.must(f.client.Delete(t.Context(), m))
		f.must(f.client.Delete(t.Context(), f.gate))
		f.wantCordon(ours)
	})
	t.Run("a drain that the cache doesn't show yet", func(t *testing.T) {
		f := cordoned(t, afterCreate(good))
		m := f.machine("new")
		m.Finalizers, m.DeletionTimestamp = []string{clusterv1.MachineFinalizer}, new(metav1.NewTime(noon))
		f.live = fake.NewClientBuilder().WithScheme(f.client.Scheme()).WithObjects(m).Build()
		f.editNewNode(fixNode)
		f.wantCordon(ours)
	})
}

func TestNoFailedReadLetsAMachinePassUnderOurCordon(t *testing.T) {
	for failing := range 8 {
		f := cordoned(t, afterCreate(good))
		f.editNewNode(fixNode)
		working, reads := f.workload, 0
		f.workload = interceptor.NewClient(working.(client.WithWatch), interceptor.Funcs{
			Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
				if reads++; reads == failing+1 {
					return errors.New("too many requests")
				}
				return c.Get(ctx, key, object)
			},
		})
		f.check()
		f.workload = working
		if meta.IsStatusConditionTrue(f.machine("new").Status.Conditions, v1alpha1.PassedCondition) && f.newNode().Spec.Unschedulable {
			t.Errorf("with read %d failing, the Machine passes while it is cordoned", failing+1)
		}
	}
}

func TestAMachineDoesNotPassWhileOurCordonCantBeLifted(t *testing.T) {
	f := cordoned(t, afterCreate(good))
	f.editNewNode(fixNode)
	working := f.workload
	f.workload = interceptor.NewClient(working.(client.WithWatch), interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return errors.New("refused")
		},
	})
	f.check()
	if c := meta.FindStatusCondition(f.machine("new").Status.Conditions, v1alpha1.PassedCondition); c.Status != metav1.ConditionUnknown {
		t.Fatalf("the verdict is %s: %s", c.Status, c.Message)
	}
	f.workload = working
	f.wantCordon(open)
	f.want("new", passed)
}

func TestAServerThatOutlivesAnUninstallPutsNoStampBack(t *testing.T) {
	waits := v1alpha1.Step{Name: "agent", Node: &v1alpha1.NodeStep{Labels: map[string]string{"vetted": "true"}}}
	for name, f := range map[string]*fleet{"a cordon": cordoned(t, afterCreate(good)), "a waiting label": newFleet(t, afterCreate(waits)).rollout()} {
		f.check()
		clean, stamped := steps.NodeStamp{}.On(f.newNode())
		if !stamped {
			t.Fatalf("the Node lacks %s", name)
		}
		f.live = interceptor.NewClient(f.client.(client.WithWatch), interceptor.Funcs{
			Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
				return errors.New("forbidden")
			},
		})
		f.must(f.workload.Update(t.Context(), clean))
		if f.wantCordon(open); f.newNode().ResourceVersion != clean.ResourceVersion {
			t.Errorf("%s is back: %+v", name, f.newNode().ObjectMeta)
		}
	}
}

func TestOurCordonOutlastsALostConnectionAndAPause(t *testing.T) {
	f := cordoned(t, afterCreate(good))
	version := f.newNode().ResourceVersion
	f.down = true
	f.want("new", blind)
	f.down = false
	f.wantCordon(ours)
	f.annotateOwner(clusterv1.PausedAnnotation)
	if f.wantCordon(ours); f.newNode().ResourceVersion != version {
		t.Error("the Node was written")
	}
}

// showManagers gives each Node that is read a manager for each set of fields.
func (f *fleet) showManagers(fields ...string) {
	f.workload = interceptor.NewClient(f.workload.(client.WithWatch), interceptor.Funcs{
		Get: func(ctx context.Context, c client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
			err := c.Get(ctx, key, object)
			var entries []metav1.ManagedFieldsEntry
			for i, set := range fields {
				entries = append(entries, metav1.ManagedFieldsEntry{
					Manager: fmt.Sprint(i), Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(set),
				})
			}
			object.SetManagedFields(entries)
			return err
		},
	})
}

func TestOurCordonAndItsEndEachHaveOneEvent(t *testing.T) {
	f := cordoned(t, afterCreate(good))
	f.showManagers(`{"f:metadata": {"f:annotations": {"f:rollout-gate.io/cordon": {}}}, "f:spec": {"f:unschedulable": {}}}`, `{"f:spec": {"f:taints": {}}}`)
	f.editNewNode(fixNode)
	f.wantCordon(open)
	var got []string
	for recorded := f.recorder.(*events.FakeRecorder).Events; len(recorded) > 0; {
		got = append(got, <-recorded)
	}
	if len(got) != 2 || !strings.HasPrefix(got[0], "Warning NodeCordoned Cordoned Node new") || !strings.HasPrefix(got[1], "Normal NodeUncordoned") {
		t.Errorf("the Events are %q", got)
	}
}

func (f *fleet) retryNew(step string) {
	f.t.Helper()
	f.edit("new", func(m *clusterv1.Machine) {
		_, err := steps.Retry(steps.List(policy.Policy{Gates: []*v1alpha1.RolloutGate{f.gate}}), m, step)
		f.must(err)
	})
}

// addCrashingPod puts a Pod of a controller of this kind on the new Node.
func (f *fleet) addCrashingPod(kind string) {
	f.t.Helper()
	f.must(f.workload.Create(f.t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "default", Name: "app", OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: "app", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{NodeName: "new"},
		Status: corev1.PodStatus{Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{{
			Name: "app", RestartCount: 9, State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
		}}},
	}))
}

func TestAFailingNodeStaysOpenOnlyWhereACordonCouldJamItsStep(t *testing.T) {
	app := v1alpha1.Step{Name: "app", Pods: &v1alpha1.PodsStep{Namespace: "default"}}
	node := func(want v1alpha1.NodeStep) v1alpha1.Step { return v1alpha1.Step{Name: "node", Node: &want} }
	labelled := node(v1alpha1.NodeStep{Labels: map[string]string{"name": "new"}})
	for name, c := range map[string]struct {
		spec  v1alpha1.RolloutGateSpec
		given func(*fleet)
		want  string
	}{
		"a DaemonSet's Pod crashes":   {afterCreate(app), func(f *fleet) { f.addCrashingPod("DaemonSet") }, ours},
		"a Deployment's Pod crashes":  {afterCreate(app), func(f *fleet) { f.addCrashingPod("ReplicaSet") }, open},
		"no Pod has come":             {afterCreate(app), func(*fleet) {}, open},
		"a condition is missing":      {afterCreate(node(v1alpha1.NodeStep{Conditions: []v1alpha1.NodeCondition{{Type: "DiskReady"}}})), func(*fleet) {}, ours},
		"an agent's label is missing": {afterCreate(node(v1alpha1.NodeStep{Labels: map[string]string{"agent": "done"}})), func(*fleet) {}, open},
		"a step after an agent's":     {afterCreate(labelled, good), func(f *fleet) { f.breakNode("new") }, ours},
		"a taint is new": {v1alpha1.RolloutGateSpec{}, func(f *fleet) {
			f.editNewNode(func(n *corev1.Node) {
				n.Spec.Taints = []corev1.Taint{{Key: "gpu", Effect: corev1.TaintEffectNoSchedule}}
			})
		}, ours},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFleet(t, c.spec).rollout()
			c.given(f)
			f.check()
			f.wait(time.Hour)
			f.wantCordon(c.want)
			if got := meta.FindStatusCondition(f.machine("new").Status.Conditions, v1alpha1.PassedCondition); got.Reason != v1alpha1.StepFailedReason {
				t.Errorf("the verdict is %s: %s", got.Reason, got.Message)
			}
		})
	}
}

func TestAFailedJobIsCordonedUntilItsRetry(t *testing.T) {
	f := newFleet(t, afterCreate(once(smoke))).surge("new")
	f.wantJobs(1)
	f.wantCordon(open)
	f.failJob()
	f.wantCordon(ours)
	f.retryNew("smoke")
	f.wantJobs(1)
	f.wantCordon(open)
}

// refusing makes a fleet whose first step calls an endpoint that says no whenever refuses does.
func refusing(t *testing.T, method v1alpha1.HTTPMethod, refuses func(*fleet) bool) (f *fleet) {
	endpoint := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if refuses(f) {
			w.WriteHeader(http.StatusConflict)
		}
	}))
	t.Cleanup(endpoint.Close)
	f = newFleet(t, afterCreate(v1alpha1.Step{Name: "ask", HTTP: &v1alpha1.HTTPStep{Method: method, Endpoint: v1alpha1.Endpoint{URL: endpoint.URL}}}, good)).rollout()
	f.must(f.engine.AllowedURLs.Set(endpoint.URL))
	return f
}

func TestAPostThatKeepsFailingIsCordonedUntilARetry(t *testing.T) {
	f := refusing(t, v1alpha1.HTTPMethodPost, func(*fleet) bool { return true })
	f.gate.Spec.StartupTimeout = &metav1.Duration{Duration: time.Minute}
	f.must(f.client.Update(t.Context(), f.gate))
	f.check()
	f.wait(time.Second)
	f.wantCordon(open)
	f.wait(time.Minute)
	f.wantCordon(ours)
	f.retryNew("ask")
	f.check()
	f.wait(time.Hour)
	f.wantCordon(open)
}

func TestAStepThatFailsUnderOurCordonMakesNoEndlessLoop(t *testing.T) {
	f := refusing(t, v1alpha1.HTTPMethodGet, func(f *fleet) bool { return f.newNode().Spec.Unschedulable })
	f.breakNode("new")
	for range 10 {
		f.check()
	}
	f.wantCordon(open)
	if n := steps.Recall(f.machine("new")).Cordons; n != 3 {
		t.Errorf("the Node was cordoned %d times", n)
	}
	f.editNewNode(fixNode)
	f.want("new", passed)
}
