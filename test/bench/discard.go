package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// ofCopy matches the name of any object of a copied Cluster.
var ofCopy = regexp.MustCompile(`^c\d{4,}(-|$)`)

// discardCopies removes every Cluster but the specimen, and leaves the server stopped.
// Measuring requests leaves Clusters in a rollout that no controller will end.
func (b *bench) discardCopies(ctx context.Context) error {
	if err := b.server.Stop(); err != nil {
		return err
	}
	kinds := append(slices.Clip(copiedKinds), infrav1.GroupVersion.WithKind("DevMachine"), v1alpha1.GroupVersion.WithKind("RolloutGate"))
	for _, kind := range slices.Backward(kinds) {
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		if err := b.lab.Client.List(ctx, list, client.InNamespace(namespace)); err != nil {
			return err
		}
		for _, object := range list.Items {
			if !ofCopy.MatchString(object.Name) {
				continue
			}
			object.SetGroupVersionKind(kind)
			if err := b.discard(ctx, &object); client.IgnoreNotFound(err) != nil {
				return fmt.Errorf("discarding %s %s: %w", kind.Kind, object.Name, err)
			}
		}
	}
	return nil
}

// discard takes the finalizers off too, since their controllers are idle.
func (b *bench) discard(ctx context.Context, object client.Object) error {
	if err := b.lab.Client.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))); err != nil {
		return err
	}
	return b.lab.Client.Delete(ctx, object)
}
