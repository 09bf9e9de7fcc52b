package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// poolLabel is on each owner that realPool makes.
const poolLabel = "pool"

// beginReal is begin with a real workload cluster, in which node-agent is a real DaemonSet.
func beginReal(t *testing.T, hosts *workload.Hosts, options ...fixture.Option) *story {
	t.Helper()
	return shared.beginReal(t, hosts, options...)
}

func (at *site) beginReal(t *testing.T, hosts *workload.Hosts, options ...fixture.Option) *story {
	t.Helper()
	var s *story
	// This comes first so that it runs last: the witness's last count needs the workload cluster.
	t.Cleanup(func() {
		if s != nil && s.real != nil {
			s.must(s.real.Stop())
		}
	})
	s = at.create(t, append(options, fixture.Real())...)
	var err error
	s.real, err = workload.Start(t.Context(), workload.Options{
		Programs:   s.at.lab.Programs(),
		Dir:        filepath.Join(s.at.lab.Dir, s.cluster.Namespace),
		Management: s.at.lab.Config,
		Cluster:    client.ObjectKeyFromObject(s.cluster.Object()),
	}, hosts)
	s.must(err)
	s.install(daemonSet(daemons.NodeAgent, func(set *appsv1.DaemonSet) { set.Spec.Template.Labels[daemons.Label] = daemons.NodeAgent }))
	s.waitReady()
	return s
}

// realPool is a pool that gatePool can give a gate of its own.
func realPool(name string, replicas int32) fixture.Option {
	return fixture.Workers(name, replicas, fixture.Labels(map[string]string{poolLabel: name}))
}

// chapters tells a story of each pool at once. A real cluster is too dear to start one for each.
func (s *story) chapters(tales map[string]func(owner)) {
	for pool, tell := range tales {
		s.t.Run(pool, func(t *testing.T) {
			t.Parallel()
			chapter := *s
			chapter.t = t
			tell(chapter.pool(pool))
		})
	}
}

// gatePool gives a pool its own gate with the spec in this YAML and then more afterCreate steps, and
// waits until that guards it.
func (o owner) gatePool(spec string, more ...v1alpha1.Step) *v1alpha1.RolloutGate {
	o.s.t.Helper()
	created := o.s.applyGate(func(gate *v1alpha1.RolloutGate) {
		gate.Name = o.Pool
		gate.Spec.AfterCreate = nil
		gate.Spec.Targets = &v1alpha1.Targets{Workers: &v1alpha1.WorkersTarget{
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{poolLabel: o.Pool}},
		}}
		o.s.must(yaml.UnmarshalStrict([]byte(spec), &gate.Spec))
		gate.Spec.AfterCreate = append(gate.Spec.AfterCreate, more...)
	})
	o.waitGuarded()
	return created
}

// install creates objects in the workload cluster.
func (s *story) install(objects ...client.Object) {
	s.t.Helper()
	for _, object := range objects {
		s.must(s.real.Client.Create(s.t.Context(), object))
	}
}

// podTemplate runs one program, whose name is also its label "app".
func podTemplate(program string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"app": program}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: program, Image: "example.com/" + program}}},
	}
}

func appSelector(program string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: map[string]string{"app": program}}
}

// daemonSet runs a program on every Node, whatever its taints, unless the edits say otherwise.
func daemonSet(program string, edits ...func(*appsv1.DaemonSet)) *appsv1.DaemonSet {
	set := &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: program},
		Spec:       appsv1.DaemonSetSpec{Selector: appSelector(program), Template: podTemplate(program)},
	}
	set.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
	for _, edit := range edits {
		edit(set)
	}
	return set
}

func toleratingNothing(set *appsv1.DaemonSet) { set.Spec.Template.Spec.Tolerations = nil }

func onNodesWith(key, value string) func(*appsv1.DaemonSet) {
	return func(set *appsv1.DaemonSet) { set.Spec.Template.Spec.NodeSelector = map[string]string{key: value} }
}

func failing(program string) func(*workload.Host) {
	return func(h *workload.Host) { h.Failing.Insert(program) }
}

func working(program string) func(*workload.Host) {
	return func(h *workload.Host) { h.Failing.Delete(program) }
}

func registeredWith(taints ...string) func(*workload.Host) {
	return func(h *workload.Host) {
		for _, key := range taints {
			h.Taints = append(h.Taints, corev1.Taint{Key: key, Effect: corev1.TaintEffectNoSchedule})
		}
	}
}

// change alters the Machine's Host.
func (m stepped) change(change func(*workload.Host)) { m.s.real.Hosts.Change(m.name, change) }

// says checks that the verdict has a reason, and a message that begins with the step and contains the text.
func (m stepped) says(reason, step, text string) func(context.Context) error {
	return func(ctx context.Context) error {
		c, err := m.condition(ctx)
		if err == nil && (c.Reason != reason || !strings.HasPrefix(c.Message, step+": ") || !strings.Contains(c.Message, text)) {
			err = fmt.Errorf("%s shows %s %s %q", m.name, c.Status, c.Reason, c.Message)
		}
		return err
	}
}

func (m stepped) waitFails(step, text string) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s fails %s: %s", m.name, step, text), m.says(v1alpha1.StepFailedReason, step, text))
}

func (m stepped) waitWaits(step, text string) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s waits for %s: %s", m.name, step, text), m.says(v1alpha1.StepWaitingReason, step, text))
}

func (m stepped) waitPasses() {
	m.s.t.Helper()
	m.waitShows("True Passed")
}

func (m stepped) pods(ctx context.Context, program string) ([]corev1.Pod, error) {
	var pods corev1.PodList
	err := m.s.real.Client.List(ctx, &pods, client.MatchingLabels{"app": program}, client.MatchingFields{"spec.nodeName": m.name})
	return pods.Items, err
}

// runs checks how many Pods of a program are on the Node.
func (m stepped) runs(program string, want int) func(context.Context) error {
	return func(ctx context.Context) error {
		pods, err := m.pods(ctx, program)
		if err != nil {
			return err
		}
		return equal("the number of Pods of "+program, len(pods), want)
	}
}

func (m stepped) waitRuns(program string, want int) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s has %d Pods of %s", m.name, want, program), m.runs(program, want))
}

// trial is a step with one way to fail it.
type trial struct {
	step, says string
	spoil, fix func()
}

// hostTrial is a trial whose cause lies in the Machine's Host.
func (m stepped) hostTrial(step, says string, spoil, fix func(*workload.Host)) trial {
	return trial{step, says, func() { m.change(spoil) }, func() { m.change(fix) }}
}

// try shows each step fail, pass and regress. The trials are in the order of their steps, and the
// Machine must be held by an earlier step until release is called.
func (m stepped) try(release func(), trials ...trial) {
	m.s.t.Helper()
	for _, t := range trials {
		t.spoil()
	}
	release()
	for _, t := range trials {
		m.waitFails(t.step, t.says)
		t.fix()
	}
	m.waitPasses()
	for _, t := range trials {
		t.spoil()
		m.waitFails(t.step, t.says)
		t.fix()
		m.waitPasses()
	}
}
