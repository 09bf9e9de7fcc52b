package inventory

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// ReadBuilds fills the owner's Builds where labels and record leave a Machine's generation open.
// Otherwise it reads nothing. Give it an uncached client: it gets single objects of providers' kinds.
// After an error, Builds holds what could be read.
func (o *Owner) ReadBuilds(ctx context.Context, c client.Client) error {
	if !o.needsBuilds() {
		return nil
	}
	o.Builds = map[string]string{}
	var failure error
	for _, machine := range o.Machines {
		parts, err := readParts(ctx, c, machine, o.ControlPlane != nil)
		if err != nil && failure == nil {
			failure = fmt.Errorf("reading what Machine %s was made from: %w", machine.Name, err)
		}
		o.Builds[machine.Name] = o.BuildOf(machine, parts)
	}
	return failure
}

// IsUnreadable reports whether ReadBuilds failed in a way that trying again won't fix.
func IsUnreadable(err error) bool { return apierrors.IsForbidden(err) || meta.IsNoMatchError(err) }

func (o *Owner) needsBuilds() bool {
	if o.Deployment != nil {
		return false // Its MachineSets tell.
	}
	return slices.ContainsFunc(o.Machines, func(m *clusterv1.Machine) bool {
		number := model.GenerationOf(m)
		if o.ControlPlane != nil {
			return number == 0 && meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
		}
		return !slices.ContainsFunc(o.Recorded().Spec.Generations, func(g v1alpha1.Generation) bool { return g.Number == number })
	})
}

func readParts(ctx context.Context, c client.Client, machine *clusterv1.Machine, controlPlane bool) (model.Parts, error) {
	template, err := clonedFrom(ctx, c, machine.Namespace, machine.Spec.InfrastructureRef)
	if err != nil {
		return model.Parts{}, err
	}
	return withBootstrap(ctx, c, model.Parts{InfraTemplate: template}, machine, controlPlane)
}

func withBootstrap(ctx context.Context, c client.Client, parts model.Parts, machine *clusterv1.Machine, controlPlane bool) (model.Parts, error) {
	var err error
	ref := machine.Spec.Bootstrap.ConfigRef
	switch {
	case !ref.IsDefined():
	case controlPlane:
		config := &bootstrapv1.KubeadmConfig{}
		err = client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: ref.Name}, config))
		parts.KubeadmConfig = &config.Spec
	default:
		parts.BootstrapTemplate, err = clonedFrom(ctx, c, machine.Namespace, ref)
	}
	return parts, err
}

// clonedFrom returns the name of an object's template. It is empty if the object is already gone.
func clonedFrom(ctx context.Context, c client.Client, namespace string, ref clusterv1.ContractVersionedObjectReference) (string, error) {
	mapping, err := c.RESTMapper().RESTMapping(schema.GroupKind{Group: ref.APIGroup, Kind: ref.Kind})
	if err != nil {
		return "", err
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	err = c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, object)
	return object.Annotations[clusterv1.TemplateClonedFromNameAnnotation], client.IgnoreNotFound(err)
}
