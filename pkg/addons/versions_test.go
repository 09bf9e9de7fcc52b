package addons

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
	"github.com/rollout-gate/rollout-gate/pkg/owner/workers"
)

func machinesOf(version string) []*clusterv1.Machine {
	return []*clusterv1.Machine{{Spec: clusterv1.MachineSpec{Version: version}}}
}

func setOf(version string, replicas int32) *clusterv1.MachineSet {
	return &clusterv1.MachineSet{Spec: clusterv1.MachineSetSpec{Replicas: &replicas, Template: clusterv1.MachineTemplateSpec{Spec: machinesOf(version)[0].Spec}}}
}

func clusterOf(spec, running string) *inventory.Cluster {
	adapter, _ := controlplane.Adapt(&controlplanev1.KubeadmControlPlane{Spec: controlplanev1.KubeadmControlPlaneSpec{Version: spec}})
	return &inventory.Cluster{
		Cluster: &clusterv1.Cluster{Status: clusterv1.ClusterStatus{ObservedGeneration: 1}}, ControlPlane: adapter.Versions(),
		Owners: []inventory.Owner{{Objects: owner.Objects{Adapter: adapter, Machines: machinesOf(running)}}},
	}
}

func TestVersionsThatAreRunSpecifiedOrRequestedNeedAddons(t *testing.T) {
	c := clusterOf("v1.34.1", "v1.34.2")
	c.Others = append(machinesOf("v1.34.3"), machinesOf("")...)
	pool := workers.Deployment(&clusterv1.MachineDeployment{Spec: clusterv1.MachineDeploymentSpec{Template: setOf("v1.34.4", 0).Spec.Template}})
	pool.Sets = []*clusterv1.MachineSet{setOf("v1.34.5", 1), setOf("v1.30.0", 0)}
	c.Owners = append(c.Owners, inventory.Owner{Objects: pool}, inventory.Owner{Objects: workers.Standalone(setOf("v1.34.6", 0))})
	var nodes []corev1.Node
	for _, label := range []string{"v1.34.2", "v1.34.7_b.1", "nonsense", ""} {
		nodes = append(nodes, corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.NodeVersionLabel: label}}})
	}
	v := VersionsOf(c, nodes, []string{"1.37.0"})
	if got, want := fmt.Sprint(sets.List(v.InUse), sets.List(v.Requested), v.Distant(), v.Partial),
		"[v1.34.1 v1.34.2 v1.34.3 v1.34.4 v1.34.5 v1.34.6 v1.34.7+b.1] [v1.37.0] [] false"; got != want {
		t.Errorf("got\n%s\nnot\n%s", got, want)
	}
}

func TestAClusterThatIsArrivingMayUseMore(t *testing.T) {
	bare, unseen := clusterOf("v1.34.0", "v1.34.0"), clusterOf("v1.34.0", "v1.34.0")
	bare.Owners[0].Machines, unseen.Status = nil, clusterv1.ClusterStatus{}
	if !VersionsOf(bare, nil, nil).Partial || !VersionsOf(unseen, nil, nil).Partial {
		t.Error("its versions are taken for all")
	}
}

func TestATopologyNeedsTheVersionsOnItsWay(t *testing.T) {
	class := &clusterv1.ClusterClass{Spec: clusterv1.ClusterClassSpec{
		KubernetesVersions: []string{"v1.32.0", "v1.32.5", "v1.33.0", "v1.33.4", "v1.34.1", "v1.35.0", "v1.35.2", "v1.36.0"},
	}}
	for _, c := range []struct {
		topology  string
		requested []string
		want      string
	}{
		{"v1.32.0", []string{"v1.33.0"}, "[v1.32.0] [v1.33.0] map[]"},
		{"v1.32.0", []string{"v1.35.0"}, "[v1.32.0] [v1.33.4 v1.34.1 v1.35.0] map[v1.35.0:[v1.33.4 v1.34.1]]"},
		{"v1.34.1", nil, "[v1.32.0 v1.33.4 v1.34.1] [] map[v1.34.1:[v1.33.4]]"},
	} {
		cluster := clusterOf("v1.32.0", "v1.32.0")
		cluster.Spec.Topology.Version = c.topology
		v, chains := VersionsOf(cluster, nil, c.requested).Chains(class)
		if got := fmt.Sprint(sets.List(v.InUse), sets.List(v.Requested), chains); got != c.want {
			t.Errorf("got\n%s\nnot\n%s", got, c.want)
		}
	}
}
