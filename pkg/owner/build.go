package owner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Digest hashes what a Machine is made from. MachineRollouts store the result, so a recipe's JSON form must not change.
func Digest[Recipe any](recipe Recipe) string {
	data, err := json.Marshal(recipe)
	if err != nil {
		panic(err) // API types always marshal.
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// ClonedFrom returns the name of an object's template. It is empty if the object is already gone.
func ClonedFrom(ctx context.Context, live client.Client, namespace string, ref clusterv1.ContractVersionedObjectReference) (string, error) {
	template, err := TemplateOf(ctx, live, namespace, ref)
	return template.Name, err
}

// TemplateOf returns a reference to an object's template. It is empty if the object is already gone.
func TemplateOf(ctx context.Context, live client.Client, namespace string, ref clusterv1.ContractVersionedObjectReference) (template clusterv1.ContractVersionedObjectReference, _ error) {
	mapping, err := live.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return template, err
	}
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	err = live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, object)
	kind := schema.ParseGroupKind(object.Annotations[clusterv1.TemplateClonedFromGroupKindAnnotation])
	template.APIGroup, template.Kind, template.Name = kind.Group, kind.Kind, object.Annotations[clusterv1.TemplateClonedFromNameAnnotation]
	return template, client.IgnoreNotFound(err)
}

// IsUnreadable reports whether reading a provider's object failed in a way that trying again won't fix.
func IsUnreadable(err error) bool { return apierrors.IsForbidden(err) || meta.IsNoMatchError(err) }
