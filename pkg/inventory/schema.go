package inventory

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/placement"
)

// ReadSchema reads what the API server accepts of a kind, at a version or else at the preferred one. The client must be uncached.
func ReadSchema(ctx context.Context, c client.Client, kind schema.GroupKind, version ...string) (placement.Schema, error) {
	mapping, err := c.RESTMapper().RESTMapping(kind, version...)
	if err != nil {
		return placement.Schema{}, err
	}
	crd := &unstructured.Unstructured{}
	crd.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	if err := c.Get(ctx, client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, crd); err != nil {
		return placement.Schema{}, err
	}
	return placement.SchemaOf(crd, mapping.Resource.Version)
}
