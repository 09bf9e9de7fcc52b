package controlplane

import (
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Providers are the kinds of control plane whose Machines are gated. A management cluster needn't serve any of them.
var Providers = []Provider{Kubeadm}

// Provider is what the server and the plugin need to list, watch and read a kind of control plane.
type Provider struct {
	Kind        schema.GroupVersionKind
	AddToScheme runtime.SchemeBuilder
	NewObject   func() client.Object
	NewList     func() client.ObjectList
	// Adapt wraps an object of this kind, and returns false for any other.
	Adapt func(runtime.Object) (Adapter, bool)
	// MachineConditions are the provider's own conditions that its Adapter reads on a Machine.
	MachineConditions []string
}

// Adapter reads a control plane whose Machines are gated.
type Adapter interface {
	owner.Adapter
	Versions() *model.ControlPlaneVersions
	// Trim drops from the object what the Adapter doesn't read, before a cache keeps it.
	Trim()
}

// ProviderOf returns false for a kind of control plane whose Machines aren't gated.
func ProviderOf(kind schema.GroupKind) (Provider, bool) {
	for _, provider := range Providers {
		if provider.Kind.GroupKind() == kind {
			return provider, true
		}
	}
	return Provider{}, false
}

// Adapt wraps an object if it is the control plane of a Provider.
func Adapt(object runtime.Object) (Adapter, bool) {
	for _, provider := range Providers {
		if adapter, ok := provider.Adapt(object); ok {
			return adapter, true
		}
	}
	return nil, false
}
