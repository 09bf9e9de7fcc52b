package doctor

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// get reads an object of a kind that the plugin's scheme lacks into a type that has the fields wanted.
func get[T any](ctx context.Context, c client.Reader, kind schema.GroupVersionKind, key client.ObjectKey) (into T, err error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	if err := c.Get(ctx, key, object); err != nil {
		return into, err
	}
	return as[T](object)
}

// list is get for all the objects of a kind. A kind that isn't served has none.
func list[T any](ctx context.Context, c client.Reader, kind schema.GroupVersionKind) ([]T, error) {
	objects := &unstructured.UnstructuredList{}
	objects.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := c.List(ctx, objects); err != nil && !meta.IsNoMatchError(err) {
		return nil, err
	}
	all := make([]T, len(objects.Items))
	for i := range all {
		var err error
		if all[i], err = as[T](&objects.Items[i]); err != nil {
			return nil, err
		}
	}
	return all, nil
}

func as[T any](object *unstructured.Unstructured) (into T, err error) {
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &into)
	return into, err
}

// shippedOf returns the built-in objects of a kind.
func (e *exam) shippedOf(kind string) []*unstructured.Unstructured {
	return slices.DeleteFunc(slices.Clone(e.shipped), func(o *unstructured.Unstructured) bool { return o.GetKind() != kind })
}
