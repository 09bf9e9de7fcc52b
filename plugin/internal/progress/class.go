package progress

import (
	"fmt"
	"slices"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// classGrace is how long a change to a ClusterClass gets to reach its Clusters. They don't record
// which generation of it they follow, and a changed patch leaves no other trace to wait for.
const classGrace = 15 * time.Second

func unseenClass(class *inventory.Class, now time.Time) string {
	if class == nil {
		return ""
	}
	unseen := class.Status.ObservedGeneration < class.Generation
	for _, write := range class.ManagedFields {
		// The API server's clock may be ahead of ours.
		unseen = unseen || write.Time != nil && now.Sub(write.Time.Time).Abs() < classGrace
	}
	if unseen {
		return fmt.Sprintf("waiting for a change to ClusterClass %s to arrive", class.Name)
	}
	return ""
}

// behindClass names a template of the class that the topology has yet to hand to an owner.
func behindClass(o inventory.Owner, class *inventory.Class) string {
	if class == nil {
		return ""
	}
	for _, t := range templatesOf(o, class) {
		if t.have != "" && t.have != t.want {
			return fmt.Sprintf("waiting for the topology to apply template %s", t.want)
		}
	}
	return ""
}

// template is the name of a class's template: the one that an owner has a copy of, and the one that it should have.
type template struct{ have, want string }

func templatesOf(o inventory.Owner, class *inventory.Class) []template {
	have := o.Template()
	if o.Traits().ControlPlane {
		return []template{
			{o.Object().GetAnnotations()[clusterv1.TemplateClonedFromNameAnnotation], class.Spec.ControlPlane.TemplateRef.Name},
			{class.ClonedFrom[have.Infrastructure], class.Spec.ControlPlane.MachineInfrastructure.TemplateRef.Name},
		}
	}
	if !o.Traits().RollsOut() {
		return nil
	}
	pools, classes := o.Cluster.Spec.Topology.Workers.MachineDeployments, class.Spec.Workers.MachineDeployments
	i := slices.IndexFunc(pools, func(pool clusterv1.MachineDeploymentTopology) bool {
		return pool.Name == o.Object().GetLabels()[clusterv1.ClusterTopologyMachineDeploymentNameLabel]
	})
	j := slices.IndexFunc(classes, func(c clusterv1.MachineDeploymentClass) bool { return i >= 0 && c.Class == pools[i].Class })
	// Workers that are queued for an upgrade, or whose upgrade is deferred, get no other change until it comes.
	if j < 0 || have.Version != o.Cluster.Spec.Topology.Version {
		return nil
	}
	return []template{
		{class.ClonedFrom[have.Infrastructure], classes[j].Infrastructure.TemplateRef.Name},
		{class.ClonedFrom[have.Bootstrap], classes[j].Bootstrap.TemplateRef.Name},
	}
}
