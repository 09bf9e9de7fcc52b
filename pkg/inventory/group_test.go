package inventory

import (
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
)

// restored is a Cluster as Velero brings it back, with no owner references. Its control plane is called prod.
func restored(deployments, standaloneSets []string, machines map[string]map[string]string) *Cluster {
	named := func(name string, labels map[string]string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "fleet", Name: name, Labels: labels}
	}
	var l lists
	addSet := func(name string, labels map[string]string) {
		l.sets.Items = append(l.sets.Items, clusterv1.MachineSet{ObjectMeta: named(name, labels), Spec: clusterv1.MachineSetSpec{
			ClusterName: "prod", Selector: metav1.LabelSelector{MatchLabels: map[string]string{"set": name}},
		}})
	}
	controlPlane, _ := controlplane.Adapt(&controlplanev1.KubeadmControlPlane{ObjectMeta: named("prod", nil)})
	l.controlPlanes = []controlplane.Adapter{controlPlane}
	for _, name := range deployments {
		l.deployments.Items = append(l.deployments.Items, clusterv1.MachineDeployment{ObjectMeta: named(name, nil), Spec: clusterv1.MachineDeploymentSpec{ClusterName: "prod"}})
		addSet(name+"-1", map[string]string{clusterv1.MachineDeploymentNameLabel: name})
	}
	for _, name := range standaloneSets {
		addSet(name, nil)
	}
	for name, labels := range machines {
		l.machines.Items = append(l.machines.Items, clusterv1.Machine{ObjectMeta: named(name, labels), Spec: clusterv1.MachineSpec{ClusterName: "prod"}})
	}
	return l.group([]clusterv1.Cluster{{ObjectMeta: named("prod", nil), Spec: clusterv1.ClusterSpec{
		ControlPlaneRef: clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "prod"},
	}}}).Clusters[0]
}

func TestARestoredMachineBelongsToTheOwnerThatWillAdoptIt(t *testing.T) {
	cluster := restored([]string{"md"}, nil, map[string]map[string]string{
		"member": {clusterv1.MachineControlPlaneLabel: ""},
		"worker": {"set": "md-1"},
		"orphan": {"set": "gone"},
	})
	var got []string
	for _, o := range cluster.Owners {
		for _, m := range o.Read(time.Now()).Machines {
			got = append(got, o.Ref().Name+"/"+m.Set+"/"+m.Name)
		}
	}
	if want := []string{"prod//member", "md/md-1/worker"}; !slices.Equal(got, want) || len(cluster.Others) != 1 {
		t.Errorf("the owners have %v and leave %d, want %v and the orphan", got, len(cluster.Others), want)
	}
}

func TestOwnersOfOneNameHaveDefaultGroupsOfTheirOwn(t *testing.T) {
	var got []string
	for _, o := range restored([]string{"prod", "prod-md"}, []string{"prod", "spare"}, nil).Owners {
		got = append(got, generation.InfraLabels(o.Read(time.Now()), model.Machine{Generation: 2})["rollout-gate.io/placement-group"])
	}
	if want := []string{"fleet-prod-2", "fleet-prod--md-2", "fleet-prod--ms-2", "fleet-prod-md-2", "fleet-spare-2"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
