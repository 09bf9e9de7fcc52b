package e2e

import (
	"context"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

const (
	diskDriver = "disk.csi.example.com"
	fileDriver = "file.csi.example.com"
	gpus       = "example.com/gpu"
	nics       = "example.com/nic"
)

func withDevices(h *workload.Host) {
	h.Drivers.Insert(diskDriver, fileDriver)
	offering(gpus, "8")(h)
	offering(nics, "4")(h)
}

func offering(name corev1.ResourceName, amount string) func(*workload.Host) {
	return func(h *workload.Host) { h.Allocatable[name] = resource.MustParse(amount) }
}

const lookingGate = `
except: [taint/example.com/dedicated, daemonset/kube-system/by-affinity]
afterCreate:
- {name: start, approval: {}}
- {name: named, daemonSets: {names: [kube-system/proxy, kube-system/by-affinity, kube-system/intolerant]}}
- {name: selected, daemonSets: {selector: {matchLabels: {tier: network}}}}
- {name: usual-daemons, daemonSets: {}}
- {name: here, pods: {selector: {matchLabels: {app: static}}}}
- {name: anywhere, pods: {scope: Cluster, namespace: default, atLeast: 2, selector: {matchLabels: {app: dns}}}}
- {name: disks, csi: {drivers: [disk.csi.example.com]}}
- {name: usual-drivers, csi: {}}
- {name: gpus, resources: {atLeast: {example.com/gpu: 8}}}
- {name: usual-resources, resources: {}}
- name: state
  node:
    conditions: [{type: KernelDeadlock, status: "False"}]
    labels: {example.com/firmware: current}
    withoutTaints: [example.com/flaky]
- name: memory
  cel:
    expression: >-
      node.status.nodeInfo.kubeletVersion == machine.spec.version && cluster.metadata.name == 'prod' &&
      cluster.status.conditions.exists(c, c.type == 'ControlPlaneInitialized' && c.status == 'True') &&
      quantity(node.status.allocatable.memory).isGreaterThan(quantity('16Gi'))
    message: a bank of memory is missing
`

func stepsThatLook(o owner) {
	s, old := o.s, o.allStepped()[0]
	const image = "looking"
	dns := deployment("dns", 2)
	dns.Spec.Template.Spec.NodeSelector = map[string]string{corev1.LabelHostname: old.name}
	// A daemon that works on no old Node is never asked of a new one.
	s.real.Hosts.Change(workload.Everywhere, failing("hopeless"))
	s.install(
		dns, daemonSet("proxy"), daemonSet("logs"),
		daemonSet("cni", func(set *appsv1.DaemonSet) { set.Labels = map[string]string{"tier": "network"} }),
		daemonSet("by-affinity", avoiding("example.com/arch")), daemonSet("intolerant", toleratingNothing),
		daemonSet("hopeless"),
	)
	for _, program := range []string{"proxy", "logs", "cni", "by-affinity", "intolerant"} {
		old.waitReady(program)
	}
	o.gatePool(lookingGate)
	s.real.Hosts.Change(image, func(h *workload.Host) {
		h.Labels["example.com/arch"] = "odd"
		registeredWith("example.com/dedicated")(h)
	})
	o.setImage(image)
	m := o.firstStepped(image)
	m.waitWaits("start", "needs approval")
	s.install(staticPod("static", m.name))

	daemon := func(step, program string) trial {
		return m.hostTrial(step, "kube-system/"+program+" keeps crashing (CrashLoopBackOff)", failing(program), working(program))
	}
	driver := func(step, name string) trial {
		return m.hostTrial(step, "driver "+name+" is not registered", func(h *workload.Host) { h.Drivers.Delete(name) }, func(h *workload.Host) { h.Drivers.Insert(name) })
	}
	node := func(says, spoiled, fixed string, subresource ...string) trial {
		return trial{"state", says, func() { m.patchNode(spoiled, subresource...) }, func() { m.patchNode(fixed, subresource...) }}
	}
	const deadlock, firmware = `{"status":{"conditions":[{"type":"KernelDeadlock","status":%q}]}}`, `{"metadata":{"labels":{"example.com/firmware":%q}}}`
	m.try(func() { m.approve("start") },
		daemon("named", "proxy"),
		daemon("selected", "cni"),
		daemon("usual-daemons", "logs"),
		m.hostTrial("here", `0 Ready Pods match "app=static" on the Node, want 1; Pod `, failing("static"), working("static")),
		trial{"anywhere", `1 Ready Pods match "app=dns" in the cluster, want 2`, func() { s.scaleDeployment(dns, 1) }, func() { s.scaleDeployment(dns, 2) }},
		driver("disks", diskDriver),
		driver("usual-drivers", fileDriver),
		m.hostTrial("gpus", "example.com/gpu has 7 allocatable, want 8", offering(gpus, "7"), offering(gpus, "8")),
		// The old Node has four. Any amount will do.
		m.hostTrial("usual-resources", "example.com/nic has 0 allocatable", offering(nics, "0"), offering(nics, "1")),
		node("condition KernelDeadlock is True, want False", fmt.Sprintf(deadlock, "True"), fmt.Sprintf(deadlock, "False"), "status"),
		node(`label example.com/firmware is "stale"`, fmt.Sprintf(firmware, "stale"), fmt.Sprintf(firmware, "current")),
		trial{"state", "taint example.com/flaky is still", func() { m.setTaint("example.com/flaky", true) }, func() { m.setTaint("example.com/flaky", false) }},
		m.hostTrial("memory", "a bank of memory is missing", offering(corev1.ResourceMemory, "16Gi"), offering(corev1.ResourceMemory, "32Gi")),
	)

	// The step didn't wait for two daemons, and the real controller agrees that they don't belong here.
	// Once it lets them in, they count.
	for program, admit := range map[string]func(){
		"by-affinity": func() { m.patchNode(`{"metadata":{"labels":{"example.com/arch":null}}}`) },
		"intolerant":  func() { m.setTaint("example.com/dedicated", false) },
	} {
		s.must(m.runs(program, 0)(s.t.Context()))
		m.change(failing(program))
		admit()
		m.waitFails("named", "kube-system/"+program+" keeps crashing (CrashLoopBackOff)")
		m.change(working(program))
		m.waitPasses()
	}

	// A daemon of the old Nodes that is deleted holds nothing; one that the gate names does.
	m.change(failing("logs"))
	m.waitFails("usual-daemons", "kube-system/logs")
	s.must(s.real.Client.Delete(s.t.Context(), daemonSet("logs")))
	m.waitPasses()
	s.must(s.real.Client.Delete(s.t.Context(), daemonSet("proxy")))
	m.waitFails("named", "DaemonSet kube-system/proxy doesn't exist")
}

// avoiding keeps a daemon off the Nodes with a label.
func avoiding(label string) func(*appsv1.DaemonSet) {
	return func(set *appsv1.DaemonSet) {
		set.Spec.Template.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: label, Operator: corev1.NodeSelectorOpDoesNotExist}},
			}}},
		}}
	}
}

func staticPod(program, node string) *corev1.Pod {
	template := podTemplate(program)
	template.Spec.NodeName = node
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: metav1.NamespaceSystem, Name: program + "-" + node,
			Labels: template.Labels, Annotations: map[string]string{corev1.MirrorPodAnnotationKey: program},
		},
		Spec: template.Spec,
	}
}

func deployment(program string, replicas int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: program},
		Spec:       appsv1.DeploymentSpec{Replicas: &replicas, Selector: appSelector(program), Template: podTemplate(program)},
	}
}

func (s *story) scaleDeployment(d *appsv1.Deployment, replicas int) {
	s.t.Helper()
	s.must(s.real.Client.Patch(s.t.Context(), d, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))))
}

func (m stepped) patchNode(patch string, subresource ...string) {
	m.s.t.Helper()
	node, raw := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name}}, client.RawPatch(types.StrategicMergePatchType, []byte(patch))
	if len(subresource) > 0 {
		m.s.must(m.s.real.Client.SubResource(subresource[0]).Patch(m.s.t.Context(), node, raw))
		return
	}
	m.s.must(m.s.real.Client.Patch(m.s.t.Context(), node, raw))
}

// waitReady waits until a program has a Ready Pod on the Node.
func (m stepped) waitReady(program string) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s is Ready on %s", program, m.name), func(ctx context.Context) error {
		pods, err := m.pods(ctx, program)
		if err != nil {
			return err
		}
		return equal("that", len(pods) > 0 && daemons.Ready(&pods[0]), true)
	})
}
