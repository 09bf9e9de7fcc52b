package inventory

import (
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Class is a topology's ClusterClass, and how far the Cluster has followed it.
type Class struct {
	*clusterv1.ClusterClass
	// ClonedFrom names, for each template that an owner uses, the template of the class that it is a copy of.
	ClonedFrom map[clusterv1.ContractVersionedObjectReference]string
}

// ReadClass reads the class of a Cluster. It returns nil if that has no topology. Give it an uncached
// client: it gets single objects of providers' kinds. After an error, the Class has what could be read.
func (c *Cluster) ReadClass(ctx context.Context, reader client.Client) (*Class, error) {
	if !c.Spec.Topology.IsDefined() {
		return nil, nil
	}
	class := &Class{ClusterClass: &clusterv1.ClusterClass{}, ClonedFrom: map[clusterv1.ContractVersionedObjectReference]string{}}
	if err := reader.Get(ctx, c.GetClassKey(), class.ClusterClass); err != nil {
		return nil, fmt.Errorf("reading ClusterClass %s: %w", c.GetClassKey().Name, err)
	}
	var templates []clusterv1.ContractVersionedObjectReference
	for _, o := range c.Owners {
		if o.Traits().ControlPlane || o.Traits().RollsOut() && o.Object().GetLabels()[clusterv1.ClusterTopologyMachineDeploymentNameLabel] != "" {
			templates = append(templates, o.Template().Infrastructure, o.Template().Bootstrap)
		}
	}
	for _, ref := range templates {
		if !ref.IsDefined() {
			continue
		}
		name, err := owner.ClonedFrom(ctx, reader, c.Namespace, ref)
		if err != nil {
			return class, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
		}
		class.ClonedFrom[ref] = name
	}
	return class, nil
}
