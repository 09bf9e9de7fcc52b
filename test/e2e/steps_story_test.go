package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// stepped is a Machine on its way through the steps. Its checks are for eventually and consistently.
type stepped struct {
	s    *story
	name string
}

// firstStepped waits for the first Machine of an image to have a Node.
func (o owner) firstStepped(image string) stepped {
	o.s.t.Helper()
	return stepped{o.s, o.waitMachines(image, 1)[0].Name}
}

// allStepped lists the owner's Machines, the oldest first.
func (o owner) allStepped() []stepped {
	o.s.t.Helper()
	var all []stepped
	for _, name := range o.machines().Names() {
		all = append(all, stepped{o.s, name})
	}
	return all
}

func (m stepped) read(ctx context.Context) (*clusterv1.Machine, error) {
	machine := &clusterv1.Machine{}
	return machine, m.s.client.Get(ctx, client.ObjectKey{Namespace: m.s.cluster.Namespace, Name: m.name}, machine)
}

func (m stepped) condition(ctx context.Context) (metav1.Condition, error) {
	machine, err := m.read(ctx)
	if c := meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.PassedCondition); c != nil {
		return *c, err
	}
	return metav1.Condition{}, err
}

// shows checks that the verdict, written as "status reason message", begins with want.
func (m stepped) shows(want string) func(context.Context) error {
	return func(ctx context.Context) error {
		c, err := m.condition(ctx)
		if got := fmt.Sprintf("%s %s %s", c.Status, c.Reason, c.Message); err == nil && !strings.HasPrefix(got, want) {
			err = fmt.Errorf("%s shows %q", m.name, got)
		}
		return err
	}
}

func (m stepped) waitShows(want string) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s shows %q", m.name, want), m.shows(want))
}

func (m stepped) waitAnnotation(key, want string) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s has %s=%q", m.name, key, want), func(ctx context.Context) error {
		machine, err := m.read(ctx)
		if err != nil {
			return err
		}
		return equal(key, machine.Annotations[key], want)
	})
}

func (m stepped) approve(step string) {
	m.s.t.Helper()
	m.s.must(m.s.cluster.AnnotateMachine(m.s.t.Context(), m.name, "approved.rollout-gate.io/"+step, "looks good"))
}

func (m stepped) node() *corev1.Node {
	m.s.t.Helper()
	node := &corev1.Node{}
	m.s.must(m.s.workload().Get(m.s.t.Context(), client.ObjectKey{Name: m.name}, node))
	return node
}

func (m stepped) editNode(change func(*corev1.Node)) {
	m.s.t.Helper()
	m.s.must(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node := m.node()
		change(node)
		return m.s.workload().Update(m.s.t.Context(), node)
	}))
}

func (m stepped) setTaint(key string, on bool) {
	m.s.t.Helper()
	m.editNode(func(node *corev1.Node) {
		node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
		if on {
			node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
	})
}

func (m stepped) tainted(key string) bool {
	m.s.t.Helper()
	return slices.ContainsFunc(m.node().Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
}

func (m stepped) waitNodeLabel(key, want string) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("Node %s has %s=%q", m.name, key, want), func(context.Context) error {
		return equal(key, m.node().Labels[key], want)
	})
}

// waitCordoned waits until the Node has the server's own cordon, or no cordon at all.
func (m stepped) waitCordoned(want bool) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s is cordoned: %t", m.name, want), func(ctx context.Context) error {
		machine, err := m.read(ctx)
		if err != nil {
			return err
		}
		node := stepped{m.s, machine.Status.NodeRef.Name}.node() // A reused Node has a name of its own.
		return equal("the field and the annotation", [2]bool{node.Spec.Unschedulable, node.Annotations[v1alpha1.CordonAnnotation] != ""}, [2]bool{want, want})
	})
}

// gateWorkers applies a gate to the pool md alone, and waits until its Machines have a verdict.
func gateWorkers(s *story, edit func(*v1alpha1.RolloutGateSpec)) (*v1alpha1.RolloutGate, fixture.Machines) {
	s.t.Helper()
	md := s.pool("md")
	gate := s.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.Targets = &v1alpha1.Targets{Workers: &v1alpha1.WorkersTarget{}}
		edit(&g.Spec)
	})
	for _, m := range md.allStepped() {
		m.waitShows("True Passed")
		m.waitAnnotation(v1alpha1.ServedAnnotation, "true")
	}
	return gate, md.machines()
}
