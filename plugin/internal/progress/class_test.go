package progress_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/owner/workers"
	"github.com/rollout-gate/rollout-gate/plugin/internal/progress"
)

var noon = time.Date(2027, 1, 6, 12, 0, 0, 0, time.UTC)

// followingClass is a reconciled topology with one empty pool, whose template is a copy of the class's.
func followingClass() (*inventory.Cluster, *inventory.Class) {
	cluster := &clusterv1.Cluster{}
	cluster.Spec.Topology.Version = "v1.34.0"
	cluster.Spec.Topology.Workers.MachineDeployments = []clusterv1.MachineDeploymentTopology{{Name: "pool", Class: "worker"}}
	cluster.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterTopologyReconciledCondition, Status: metav1.ConditionTrue}}

	md := &clusterv1.MachineDeployment{}
	md.Labels = map[string]string{clusterv1.ClusterTopologyMachineDeploymentNameLabel: "pool"}
	md.Spec.Replicas, md.Spec.Template.Spec.Version, md.Spec.Template.Spec.InfrastructureRef.Name = new(int32(0)), "v1.34.0", "copy"

	class := &clusterv1.ClusterClass{}
	class.Spec.Workers.MachineDeployments = []clusterv1.MachineDeploymentClass{{Class: "worker"}}
	class.Spec.Workers.MachineDeployments[0].Infrastructure.TemplateRef.Name = "v1"
	pool := workers.Deployment(md)
	pool.Cluster = cluster
	return &inventory.Cluster{Cluster: cluster, Owners: []inventory.Owner{{Objects: pool}}},
		&inventory.Class{ClusterClass: class, ClonedFrom: map[clusterv1.ContractVersionedObjectReference]string{{Name: "copy"}: "v1"}}
}

func TestAClassThatWasJustWrittenGetsTimeToArrive(t *testing.T) {
	// A write in the future is one by a clock that is ahead of ours.
	for age, complete := range map[time.Duration]bool{time.Minute: true, 5 * time.Second: false, -5 * time.Second: false, -time.Hour: true} {
		cluster, class := followingClass()
		class.ManagedFields = []metav1.ManagedFieldsEntry{{Time: &metav1.Time{Time: noon.Add(-age)}}}
		if p := progress.Of(cluster, class, noon); p.Complete() != complete {
			t.Errorf("%s after the write: %+v", age, p)
		}
	}
}

func TestWorkersWaitForANewTemplateUnlessTheirUpgradeIsDeferred(t *testing.T) {
	cluster, class := followingClass()
	class.Spec.Workers.MachineDeployments[0].Infrastructure.TemplateRef.Name = "v2"
	if p := progress.Of(cluster, class, noon); p.Owners[0].Awaits != "waiting for the topology to apply template v2" {
		t.Errorf("got %+v", p)
	}
	cluster.Owners[0].Object().(*clusterv1.MachineDeployment).Spec.Template.Spec.Version = "v1.33.2"
	if p := progress.Of(cluster, class, noon); !p.Complete() {
		t.Errorf("the template would never come: %+v", p)
	}
}

func TestAReadingOfOtherSpecsConfirmsNothing(t *testing.T) {
	cluster, class := followingClass()
	earlier := progress.Of(cluster, class, noon)
	md := cluster.Owners[0].Object().(*clusterv1.MachineDeployment)
	md.Generation, md.Status.ObservedGeneration = 2, 2
	if later := progress.Of(cluster, class, noon); !later.Complete() || later.Confirms(earlier) || !later.Confirms(later) {
		t.Errorf("got %+v after %+v", later, earlier)
	}
}
