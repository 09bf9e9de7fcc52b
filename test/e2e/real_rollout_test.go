package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

const providersGate = `
minServing: {controlPlane: 1, workers: 2}
defaultSteps: Disabled
afterCreate:
- {name: daemons, daemonSets: {names: [kube-system/node-agent]}}
- {name: storage, csi: {drivers: [disk.csi.example.com]}}
- {name: balancers, loadBalancer: {}}
- {name: kubelet, kubeletConfig: {fields: {maxPods: 200, syncFrequency: 1m}}}
- {name: open, removeTaints: {keys: [example.com/not-ready]}}
`

// TestRealRolloutKeepsFullyReadyNodes rolls out an image whose Nodes become ready only bit by bit.
// The workers' strategy would spare a Machine at once, so only minServing keeps the witness content.
func TestRealRolloutKeepsFullyReadyNodes(t *testing.T) {
	t.Parallel()
	const image, outage = "v2", "the quota is used up"
	withDisks := func(h *workload.Host) { h.Drivers.Insert(diskDriver) }
	hosts := workload.NewHosts()
	hosts.Change(fixture.FirstImage, withDisks)
	hosts.Change(fixture.FirstImage, withMaxPods(200))
	hosts.Change(image, failing(daemons.NodeAgent))
	hosts.Change(image, registeredWith(notReadyTaint))
	s := beginReal(t, hosts, fixture.Workers("md", 2, fixture.MaxUnavailable(1)))
	cloud, gateway := s.real.Cloud, balancedService("gateway")
	s.install(gateway)
	for _, name := range s.pool("md").machines().Names() {
		s.waitBalanced(gateway, name)
	}

	// The witness knows of the daemon by itself. The rest it takes from the Hosts and the cloud, not from where the steps look.
	s.witness.Require(func(node *corev1.Node) bool {
		host := hosts.Of(node)
		_, excluded := node.Labels[corev1.LabelNodeExcludeBalancers]
		return host.Drivers.Has(diskDriver) && (excluded || cloud.Balances("default/gateway", node.Name)) && host.KubeletConfig["maxPods"] == 200 &&
			!slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == notReadyTaint })
	})
	s.pool("md").setFloor(2)
	s.applyGate(func(gate *v1alpha1.RolloutGate) {
		gate.Spec.AfterCreate = nil
		s.must(yaml.UnmarshalStrict([]byte(providersGate), &gate.Spec))
	})
	s.waitGuarded()

	roll := func(o owner, replicas int) {
		o.setImage(image)
		for i := range replicas {
			m := stepped{o.s, o.waitMachines(image, i+1)[i].Name}
			holdsAt := func(step, says string) {
				o.s.t.Helper()
				m.waitFails(step, says)
				o.s.must(equal("that the Node is still tainted", m.tainted(notReadyTaint), true))
			}
			holdsAt("daemons", "kube-system/node-agent keeps crashing (CrashLoopBackOff)")
			m.change(working(daemons.NodeAgent))
			holdsAt("storage", "is not registered")
			m.change(withDisks)
			// The control plane is in no balancer, so the outage doesn't hold it.
			if o.Kind == fixture.MachineDeployment && i == 0 {
				holdsAt("balancers", outage)
				cloud.Recover()
			}
			holdsAt("kubelet", "maxPods is 110, want 200")
			m.change(withMaxPods(200))
			m.waitPasses()
		}
		o.waitRolledOut()
		o.waitWorking(replicas)
		o.s.must(equal("the fewest fully ready Nodes", o.lowest(), replicas))
		o.waitOnlyNodesOf(image)
	}
	s.chapters(map[string]func(owner){
		fixture.ControlPlanePool: func(o owner) { roll(o, 1) },
		"md": func(o owner) {
			// A chapter may wait minutes for its turn. In an outage that long, the service controller backs off to 5 minutes.
			cloud.Fail(outage)
			roll(o, 2)
		},
	})
}

// waitOnlyNodesOf waits until the owner's Nodes of any other image have left the workload cluster.
func (o owner) waitOnlyNodesOf(image string) {
	o.s.t.Helper()
	o.s.eventually("the old Nodes of "+o.Name+" are gone", func(ctx context.Context) error {
		var nodes corev1.NodeList
		err := o.s.real.Client.List(ctx, &nodes)
		for _, node := range nodes.Items {
			if strings.HasPrefix(node.Name, o.Name) && node.Status.NodeInfo.OSImage != image {
				return fmt.Errorf("%s is still there", node.Name)
			}
		}
		return err
	})
}
