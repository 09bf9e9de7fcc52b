package steps

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func csiNode(name string, drivers ...string) *storagev1.CSINode {
	node := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, driver := range drivers {
		node.Spec.Drivers = append(node.Spec.Drivers, storagev1.CSINodeDriver{Name: driver})
	}
	return node
}

func nodeWith(name string, change func(*corev1.Node)) *corev1.Node {
	node := readyNode(name)
	change(node)
	return node
}

func gpuNode(name, gpus string) *corev1.Node {
	return nodeWith(name, func(n *corev1.Node) {
		n.Status.Allocatable = corev1.ResourceList{"nvidia.com/gpu": resource.MustParse(gpus), "cpu": resource.MustParse("4"), "hugepages-2Mi": resource.MustParse("1Gi")}
	})
}

func TestLookingStepsFailPassAndRegress(t *testing.T) {
	crashing, working := daemonPod("cni", "new", false), daemonPod("cni", "new", true)
	const crashes = "sys/cni keeps crashing (CrashLoopBackOff)"
	for step, c := range map[string]struct {
		bad, good client.Object
		why       string
	}{
		`daemonSets: {names: [sys/cni]}`:                    {crashing, working, crashes},
		`daemonSets: {selector: {matchLabels: {app: cni}}}`: {crashing, working, crashes},
		`daemonSets: {}`: {crashing, working, crashes},
		`pods: {selector: {matchLabels: {app: cni}}}`: {crashing, working, `0 Ready Pods match "app=cni" on the Node, want 1; Pod sys/cni-new keeps crashing (CrashLoopBackOff)`},
		`pods: {selector: {matchLabels: {app: cni}}, scope: Cluster, atLeast: 2}`: {
			crashing, working, `1 Ready Pods match "app=cni" in the cluster, want 2; Pod sys/cni-new keeps crashing (CrashLoopBackOff)`,
		},
		`csi: {drivers: [ebs, efs]}`: {csiNode("new", "ebs"), csiNode("new", "efs", "ebs"), "driver efs is not registered on the Node"},
		`csi: {}`:                    {csiNode("new"), csiNode("new", "ebs"), "driver ebs is not registered on the Node"},
		`resources: {atLeast: {nvidia.com/gpu: 8}}`: {gpuNode("new", "7"), gpuNode("new", "8"), "nvidia.com/gpu has 7 allocatable, want 8"},
		`resources: {}`: {gpuNode("new", "0"), gpuNode("new", "1"), "nvidia.com/gpu has 0 allocatable, and the old Nodes have some"},
		`node: {conditions: [{type: Ready}]}`: {
			nodeWith("new", func(n *corev1.Node) { n.Status.Conditions = nil }), readyNode("new"), "condition Ready is missing, want True",
		},
		`node: {labels: {pool: gpu}}`: {
			readyNode("new"), nodeWith("new", func(n *corev1.Node) { n.Labels["pool"] = "gpu" }), `label pool is "general", want "gpu"`,
		},
		`node: {annotations: {checked: ""}}`: {
			readyNode("new"), nodeWith("new", func(n *corev1.Node) { n.Annotations = map[string]string{"checked": ""} }), `annotation checked is missing, want ""`,
		},
		`node: {withoutTaints: [closed]}`: {
			nodeWith("new", func(n *corev1.Node) { n.Spec.Taints = []corev1.Taint{{Key: "closed"}} }), readyNode("new"), "taint closed is still on the Node",
		},
		`cel: {expression: "quantity(node.status.allocatable['nvidia.com/gpu']).isGreaterThan(quantity('1')) && machine.spec.version == 'v1.34.0' && cluster.metadata.name == 'prod'", message: too few}`: {
			gpuNode("new", "1"), gpuNode("new", "2"), "too few",
		},
	} {
		t.Run(step, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: a, "+step+"}]", daemon("cni"), daemon("other"), daemonPod("cni", "old", true), csiNode("old", "ebs"))
			s.oldNode = v1alpha1.OldNodes{DaemonSets: []v1alpha1.NamespacedName{"sys/cni"}, CSIDrivers: []string{"ebs"}, Resources: []string{"nvidia.com/gpu"}}
			s.put(c.bad)
			s.want("False a: " + c.why)
			s.put(c.good)
			s.want("True")
			s.put(c.bad)
			s.want("False a: " + c.why)
			s.put(c.good)
			s.failReads(func(metav1.Common) error { return ErrUnreachable })
			if s.want("Unknown a: the workload cluster is unreachable").Again == 0 {
				t.Error("nothing would bring another check")
			}
		})
	}
}

func TestOnlyDaemonsThatShouldRunOnTheNodeAreWaitedFor(t *testing.T) {
	const awaited = "False a: sys/cni has no Pod on the Node"
	affinity := func(pool string) func(*corev1.PodSpec) {
		return func(p *corev1.PodSpec) {
			p.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
				NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "pool", Operator: "In", Values: []string{pool}}}}},
			}}}
		}
	}
	plain := func(*corev1.PodSpec) {}
	for name, c := range map[string]struct {
		spec   func(*corev1.PodSpec)
		taint  string
		hasPod bool
		want   string
	}{
		"another pool's selector":       {spec: func(p *corev1.PodSpec) { p.NodeSelector = map[string]string{"pool": "gpu"} }, want: "True"},
		"another pool's affinity":       {spec: affinity("gpu"), want: "True"},
		"this pool's affinity":          {spec: affinity("general"), want: awaited},
		"another Node's name":           {spec: func(p *corev1.PodSpec) { p.NodeName = "old" }, want: "True"},
		"a taint":                       {spec: plain, taint: "closed", want: "True"},
		"a taint that it tolerates":     {spec: func(p *corev1.PodSpec) { p.Tolerations = []corev1.Toleration{{Key: "closed", Operator: "Exists"}} }, taint: "closed", want: awaited},
		"a taint that came after a Pod": {spec: plain, taint: "closed", hasPod: true, want: "False a: sys/cni keeps crashing…"},
		"a cordon":                      {spec: plain, taint: corev1.TaintNodeUnschedulable, want: awaited},
		"a Node that is starting":       {spec: plain, taint: corev1.TaintNodeNotReady, want: awaited},
		"Cluster API's first taint":     {spec: plain, taint: "node.cluster.x-k8s.io/uninitialized", want: awaited},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: a, daemonSets: {names: [sys/cni]}}]", daemon("cni", c.spec))
			s.taint(strings.Fields(c.taint)...)
			if c.hasPod {
				s.put(daemonPod("cni", "new", false))
			}
			s.want(c.want)
		})
	}
}

func TestWhatIsMissingOrLeftOut(t *testing.T) {
	for step, want := range map[string]string{
		`daemonSets: {names: [sys/gone, sys/typo]}`: "False a: DaemonSet sys/gone doesn't exist, and 1 more",
		`daemonSets: {}`:                                "False a: sys/cni has no Pod on the Node",
		`daemonSets: {except: [sys/cni]}`:               "True",
		`daemonSets: {selector: {}, except: [sys/cni]}`: "True",
		`csi: {}`:                               "False a: driver ebs is not registered on the Node",
		`csi: {except: [ebs]}`:                  "True",
		`resources: {except: [nvidia.com/gpu]}`: "True",
		`pods: {namespace: other, scope: Cluster, selector: {matchLabels: {app: cni}}}`:       "False a: 0 Ready Pods…",
		`cel: {expression: "node.metadata.labels.zone == 'a'"}`:                               "Unknown a: the expression can't be evaluated: no such key: zone",
		`cel: {expression: "node.metadata.name"}`:                                             "Unknown a: the expression gives string, not a bool",
		`cel: {expression: "1 > 2"}`:                                                          "False a: 1 > 2 is false",
		`cel: {expression: "lists.range(2000).all(a, lists.range(2000).all(b, a + b >= 0))"}`: "Unknown a: the expression can't be evaluated: operation cancelled: actual cost limit exceeded",
	} {
		t.Run(step, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: a, "+step+"}]", daemon("cni"), daemonPod("cni", "old", true), &storagev1.CSIDriver{ObjectMeta: metav1.ObjectMeta{Name: "ebs"}})
			s.oldNode = v1alpha1.OldNodes{
				DaemonSets: []v1alpha1.NamespacedName{"sys/cni", "sys/gone"}, CSIDrivers: []string{"ebs", "gone"}, Resources: []string{"nvidia.com/gpu"},
			}
			s.want(want)
		})
	}
}

func TestPodsOnNodesThatLeaveDoNotCount(t *testing.T) {
	s := newScene(t, "beforeDelete: [{name: a, pods: {scope: Cluster, selector: {matchLabels: {app: dns}}}}]",
		daemonPod("dns", "new", true), daemonPod("dns", "other", true))
	s.wantIn(BeforeDelete, "True")
	s.target.Leaving.Insert("other")
	s.wantIn(BeforeDelete, `False a: 0 Ready Pods match "app=dns" on the other Nodes, want 1`)
}

func TestAResourceWhosePluginWasUninstalledHoldsNothing(t *testing.T) {
	const lacks = "False a: nvidia.com/gpu has 0 allocatable, and the old Nodes have some"
	s := newScene(t, "afterCreate: [{name: a, resources: {}}]", daemon("plugin"), gpuNode("old", "0"))
	s.oldNode = v1alpha1.OldNodes{DaemonSets: []v1alpha1.NamespacedName{"sys/plugin"}, Resources: []string{"nvidia.com/gpu"}}
	s.want(lacks)
	s.must(s.api.Delete(t.Context(), daemon("plugin")))
	s.want("True")
	s.put(gpuNode("old", "8"))
	s.want(lacks)
}
