package inventory

import (
	"context"
	"fmt"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Class is a topology's ClusterClass, and how far the Cluster has followed it.
type Class struct {
	*clusterv1.ClusterClass
	// ClonedFrom names, for each template that an owner uses, the template of the class that it is a copy of.
	ClonedFrom map[clusterv1.ContractVersionedObjectReference]string
}

// ReadClass reads the class of a Cluster. It returns nil if that has no topology. Give it an uncached
// client: it gets single objects of providers' kinds. After an error, the Class holds what could be read.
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
		if o.ControlPlane != nil {
			templates = append(templates, o.ControlPlane.Spec.MachineTemplate.Spec.InfrastructureRef)
		} else if o.Deployment != nil && o.Deployment.Labels[clusterv1.ClusterTopologyMachineDeploymentNameLabel] != "" {
			templates = append(templates, o.Deployment.Spec.Template.Spec.InfrastructureRef, o.Deployment.Spec.Template.Spec.Bootstrap.ConfigRef)
		}
	}
	for _, ref := range templates {
		name, err := clonedFrom(ctx, reader, c.Namespace, ref)
		if err != nil {
			return class, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
		}
		class.ClonedFrom[ref] = name
	}
	return class, nil
}
