package steps

import (
	"slices"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const defaults = "defaultSteps: Enabled, startupTimeout: null, "

// defaultScene is a replacement under a gate with the default steps. The daemons cni and logs work on the old Node and on the new one.
func defaultScene(t *testing.T, spec string) *scene {
	t.Helper()
	s := newScene(t, defaults+spec, readyNode("old"), daemon("cni"), daemon("logs"), daemonPod("cni", "new", true), daemonPod("logs", "new", true))
	s.oldNode = v1alpha1.OldNodes{Nodes: 1, DaemonSets: []v1alpha1.NamespacedName{"sys/cni", "sys/logs"}}
	s.target.Replacing = true
	return s
}

// wantState is want, with the reason and the differences too.
func (s *scene) wantState(state State, message string, differences ...v1alpha1.Difference) Outcome {
	s.t.Helper()
	status, reason := state.condition()
	outcome := s.want(string(status) + " " + message)
	if v := outcome.Verdict; v.Reason != reason || !slices.Equal(v.Step.Differences, differences) {
		s.t.Fatalf("the verdict is %s about %v, not %s about %v", v.Reason, v.Step.Differences, reason, differences)
	}
	return outcome
}

func (s *scene) remove(object client.Object) {
	s.t.Helper()
	s.must(s.api.Delete(s.t.Context(), object))
}

// restarted is a Ready Pod whose container has just started again, after a run of 4 seconds.
func (s *scene) restarted(set string, restarts int32) *corev1.Pod {
	pod, now := daemonPod(set, "new", true), s.clock.Now()
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{
		Ready: true, RestartCount: restarts, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(now)}},
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{StartedAt: metav1.NewTime(now.Add(-4 * time.Second)), FinishedAt: metav1.NewTime(now)}},
	}}
	return pod
}

func TestWhatIsAbsentWaitsAndThenFails(t *testing.T) {
	const absent = "default-daemons: sys/cni has no Pod on the Node"
	s := defaultScene(t, "")
	s.remove(daemonPod("cni", "new", true))
	s.clock.Step(time.Hour) // The Machine took that long to boot.
	if again := s.wantState(Waits, absent, "daemonset/sys/cni").Again; again != 10*time.Minute {
		t.Errorf("the next check is in %s", again)
	}
	s.clock.Step(10 * time.Minute)
	s.wantState(Fails, absent, "daemonset/sys/cni")

	s.put(daemonPod("cni", "new", true))
	s.want("True")
	s.remove(daemonPod("cni", "new", true))
	s.wantState(Waits, absent, "daemonset/sys/cni")
}

func TestAWaitHidesNoFailure(t *testing.T) {
	s := defaultScene(t, "afterCreate: [{name: own, cel: {expression: 'false'}}]")
	s.target.OnTrial = true
	s.wantState(Fails, "own: false is false")

	s.remove(daemonPod("cni", "new", true))
	s.oldNode.StaticPods = []v1alpha1.NamespacedName{"sys/vip"}
	vip := daemonPod("vip", "new", false)
	vip.OwnerReferences, vip.Annotations = nil, map[string]string{corev1.MirrorPodAnnotationKey: ""}
	s.put(vip)
	s.wantState(Fails, "default-static-pods: static Pod sys/vip keeps crashing (CrashLoopBackOff)", "static-pod/sys/vip")
}

func TestTheFirstMachineMustStayReady(t *testing.T) {
	for spec, length := range map[string]time.Duration{
		defaults: 2 * time.Minute, defaults + "stableFor: 30s": 45 * time.Second,
		"stableFor: 30s, afterCreate: [{name: a, pods: {selector: {matchLabels: {app: cni}}}}]": 45 * time.Second,
	} {
		s := defaultScene(t, "")
		s.gates[0].Spec = specFrom(t, spec)
		s.put(&appsv1.DaemonSet{ObjectMeta: daemon("cni").ObjectMeta, Spec: appsv1.DaemonSetSpec{MinReadySeconds: 45}})
		s.want("True")

		// The Pods say that they have been Ready for ever, as on a Node object that is reused.
		s.target.OnTrial = true
		if v := s.want("False …").Verdict; v.Reason != v1alpha1.StepWaitingReason || !v.Step.Until.Equal(&metav1.Time{Time: noon.Add(length)}) {
			t.Errorf("%s: %s until %s", spec, v.Reason, v.Step.Until)
		}
		s.clock.Step(length)
		s.want("True")
	}
	s := defaultScene(t, "stableFor: 0s")
	s.target.OnTrial = true
	s.put(s.restarted("cni", 5))
	s.want("True")
}

func TestNothingActsBeforeStableForIsOver(t *testing.T) {
	s := defaultScene(t, "afterCreate: [{name: open, removeTaints: {keys: [closed]}}]")
	s.target.OnTrial = true
	s.taint("closed")
	s.want("False default-daemons: sys/cni must stay Ready for 2m")
	s.clock.Step(2 * time.Minute)
	s.want("Unknown open: lifting closed")
	s.want("True")
}

func TestALaterMachineWaitsOnlyForItsOwnRestarts(t *testing.T) {
	s := defaultScene(t, "")
	s.put(s.restarted("cni", 1))
	s.wantState(Waits, "default-daemons: sys/cni has restarted, and must stay Ready for 2m")
	s.clock.Step(2*time.Minute + 4*time.Second)
	s.want("True")

	s.put(s.restarted("cni", 2))
	again := s.wantState(Fails, "default-daemons: sys/cni keeps crashing (CrashLoopBackOff)", "daemonset/sys/cni").Again
	s.clock.Step(again)
	s.want("True")
}

func TestADaemonOfTheBaselineThatIsKeptOff(t *testing.T) {
	const (
		byTaint = "False default-daemons: sys/cni is kept off the Node by the taint x:NoSchedule, and 1 more"
		byLabel = "False default-daemons: sys/cni doesn't select the Node, since it lacks the old Nodes' label pool=general"
	)
	taint := func(s *scene) {
		s.taint("x")
		s.remove(daemonPod("logs", "new", true))
	}
	unlabel := func(s *scene) {
		s.put(daemon("cni", func(p *corev1.PodSpec) { p.NodeSelector = map[string]string{"pool": "general"} }))
		s.editNode(func(n *corev1.Node) { n.Labels = nil })
	}
	for name, c := range map[string]struct {
		spec, accepted string
		spoil          func(*scene)
		want           string
	}{
		"by a taint":                     {spoil: taint, want: byTaint},
		"by a taint that is accepted":    {spoil: taint, accepted: "taint/x", want: "True"},
		"by a taint that is excepted":    {spoil: taint, spec: "except: [taint/x]", want: "True"},
		"by a taint that a step lifts":   {spoil: taint, spec: "afterCreate: [{name: ok, approval: {}}, {name: open, removeTaints: {keys: [x]}}]", want: "False ok: needs approval…"},
		"by a taint that an agent lifts": {spoil: taint, spec: "afterCreate: [{name: agent, node: {withoutTaints: [x]}}]", want: "False agent: taint x is still…"},
		"by a label":                     {spoil: unlabel, want: byLabel},
		"by a label that an agent sets":  {spoil: unlabel, spec: "afterCreate: [{name: agent, node: {labels: {pool: general}}}]", want: "False agent: label pool is missing…"},
		"though a step names it":         {spoil: unlabel, spec: "afterCreate: [{name: a, daemonSets: {names: [sys/cni]}}]", want: "False a: sys/cni doesn't select…"},
		"and accepted":                   {spoil: unlabel, accepted: "daemonset/sys/cni", want: "True"},
		"on a Machine that is accepted":  {spoil: unlabel, accepted: "machine/m/default-daemons", want: "True"},
		"and another Machine accepted":   {spoil: unlabel, accepted: "machine/n/default-daemons", want: byLabel},
	} {
		t.Run(name, func(t *testing.T) {
			s := defaultScene(t, c.spec)
			s.target.Accepted = sets.New(c.accepted)
			s.remove(daemonPod("cni", "new", true))
			c.spoil(s)
			s.want(c.want)
		})
	}
}

func TestATaintWithAnotherValueExcusesNoDaemon(t *testing.T) {
	s := defaultScene(t, "")
	dedicate := func(value string) func(*corev1.Node) {
		return func(n *corev1.Node) {
			n.Spec.Taints = []corev1.Taint{{Key: "pool", Value: value, Effect: corev1.TaintEffectNoSchedule}}
		}
	}
	s.oldNode.Taints = []string{"pool:NoSchedule"}
	s.put(nodeWith("old", dedicate("gpu")))
	s.editNode(dedicate("gpus"))
	s.remove(daemonPod("cni", "new", true))
	s.want("True") // It wouldn't start on an old Node either.
	s.put(daemon("cni", func(p *corev1.PodSpec) { p.Tolerations = []corev1.Toleration{{Key: "pool", Value: "gpu"}} }))
	s.want("False default-daemons: sys/cni is kept off the Node by the taint pool=gpus:NoSchedule")
}

func TestADaemonsUnboundPodGivesTheSchedulersWords(t *testing.T) {
	s := defaultScene(t, "")
	pod := daemonPod("cni", "new", true)
	pod.Spec = corev1.PodSpec{Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: "metadata.name", Operator: "In", Values: []string{"new"}}}}},
	}}}}
	pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "0/2 nodes are available: 1 Too many pods."}}
	s.put(pod)
	s.want("False default-daemons: sys/cni can't be scheduled (0/2 nodes are available: 1 Too many pods)")
}

func TestAListedStepTakesOverOnlyItsNames(t *testing.T) {
	for name, c := range map[string]struct{ g, h, want string }{
		"another name":              {g: "afterCreate: [{name: a, daemonSets: {names: [sys/logs]}}]", want: "False default-daemons: sys/cni…"},
		"its name":                  {g: "afterCreate: [{name: a, daemonSets: {names: [sys/cni]}}]", want: "False a: sys/cni…"},
		"its selector":              {g: "afterCreate: [{name: a, daemonSets: {selector: {matchLabels: {app: cni}}}}]", want: "False a: sys/cni…"},
		"its except":                {g: "afterCreate: [{name: a, daemonSets: {names: [sys/logs], except: [sys/cni]}}]", want: "True"},
		"the gate's except":         {g: "except: [daemonset/sys/cni]", want: "True"},
		"the default is off":        {g: "skipDefaultSteps: [default-daemons]", want: "True"},
		"one gate weakens no other": {g: "except: [daemonset/sys/cni]", h: defaults, want: "False default-daemons: sys/cni…"},
	} {
		t.Run(name, func(t *testing.T) {
			s := defaultScene(t, c.g)
			s.addGate("h", c.h)
			s.put(daemonPod("cni", "new", false))
			s.want(c.want)
		})
	}
}
