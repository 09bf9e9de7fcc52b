package verdict

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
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
			then(f)
			f.wantCordon(open)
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

func TestAServerThatOutlivesAnUninstallCordonsNothing(t *testing.T) {
	f := cordoned(t, afterCreate(good))
	f.live = interceptor.NewClient(f.client.(client.WithWatch), interceptor.Funcs{
		Get: func(context.Context, client.WithWatch, client.ObjectKey, client.Object, ...client.GetOption) error {
			return errors.New("forbidden")
		},
	})
	f.editNewNode(func(node *corev1.Node) { node.Spec.Unschedulable, node.Annotations = false, nil })
	f.wantCordon(open)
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
