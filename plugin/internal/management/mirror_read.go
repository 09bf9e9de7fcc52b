package management

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// storeOf returns the store for an object's or a list's kind, or the error of a kind that isn't served.
func (m *mirror) storeOf(object runtime.Object) (cache.Store, error) {
	for _, f := range m.feeds {
		if kind := reflect.TypeOf(object); kind == reflect.TypeOf(f.object) || kind == reflect.TypeOf(f.list) {
			return f.Store, f.absence()
		}
	}
	return nil, fmt.Errorf("%T isn't watched", object)
}

// Get gives a shallow copy.
func (m *mirror) Get(_ context.Context, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	store, err := m.storeOf(object)
	if meta.IsNoMatchError(err) || err == nil {
		stored, found, _ := store.GetByKey(key.String())
		if !found {
			return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
		}
		assign(object, stored)
		return nil
	}
	return err
}

// List gives shallow copies, in the API server's order.
func (m *mirror) List(_ context.Context, list client.ObjectList, options ...client.ListOption) error {
	store, err := m.storeOf(list)
	if err != nil {
		return err
	}
	wanted := new(client.ListOptions).ApplyOptions(options)
	var objects []runtime.Object
	for _, stored := range store.List() {
		object := stored.(client.Object)
		if (wanted.Namespace == "" || wanted.Namespace == object.GetNamespace()) &&
			(wanted.LabelSelector == nil || wanted.LabelSelector.Matches(labels.Set(object.GetLabels()))) {
			objects = append(objects, object)
		}
	}
	slices.SortFunc(objects, func(a, b runtime.Object) int {
		x, y := a.(client.Object), b.(client.Object)
		return cmp.Or(cmp.Compare(x.GetNamespace(), y.GetNamespace()), cmp.Compare(x.GetName(), y.GetName()))
	})
	return meta.SetList(list, objects)
}

func assign(to client.Object, from any) { reflect.ValueOf(to).Elem().Set(reflect.ValueOf(from).Elem()) }
