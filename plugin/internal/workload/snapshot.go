package workload

import (
	"context"
	"fmt"
	"reflect"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/pager"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// snapshot replaces the server's cache. It lists a kind once, when that is first read, so 500
// Machines cost no more requests than one. An informer would hang where a kind is forbidden.
type snapshot struct {
	live client.Client

	mu    sync.Mutex
	kinds map[schema.GroupVersionKind]listing
}

// listing has the objects of a kind.
type listing struct {
	byKey map[client.ObjectKey]client.Object
	// byNamespace has all of them under metav1.NamespaceAll too.
	byNamespace map[string][]client.Object
	// byNode has Pods only, and the unbound ones under the empty name.
	byNode map[string][]client.Object
	err    error
}

func (l listing) add(object client.Object) {
	l.byKey[client.ObjectKeyFromObject(object)] = object
	l.byNamespace[metav1.NamespaceAll] = append(l.byNamespace[metav1.NamespaceAll], object)
	if namespace := object.GetNamespace(); namespace != "" {
		l.byNamespace[namespace] = append(l.byNamespace[namespace], object)
	}
	if pod, ok := object.(*corev1.Pod); ok {
		l.byNode[pod.Spec.NodeName] = append(l.byNode[pod.Spec.NodeName], object)
	}
}

// candidates narrows a list down by an index. Like the server's cache, it refuses a field that has none.
func (l listing) candidates(wanted *client.ListOptions) ([]client.Object, error) {
	if wanted.FieldSelector == nil {
		return l.byNamespace[wanted.Namespace], nil
	}
	node, ok := wanted.FieldSelector.RequiresExactMatch(podstate.NodeField)
	if !ok || len(wanted.FieldSelector.Requirements()) > 1 {
		return nil, fmt.Errorf("can't select by %s", wanted.FieldSelector)
	}
	return l.byNode[node], nil
}

func newSnapshot(live client.Client) *snapshot {
	return &snapshot{live: live, kinds: map[schema.GroupVersionKind]listing{}}
}

func (s *snapshot) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	kind, all := s.listingOf(ctx, into)
	if all.err != nil {
		return all.err
	}
	object, ok := all.byKey[key]
	if !ok {
		return apierrors.NewNotFound(schema.GroupResource{Group: kind.Group, Resource: kind.Kind}, key.Name)
	}
	wanted := (&client.GetOptions{}).ApplyOptions(options)
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(handOut(object, wanted.UnsafeDisableDeepCopy)).Elem())
	return nil
}

func (s *snapshot) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	_, all := s.listingOf(ctx, into)
	if all.err != nil {
		return all.err
	}
	wanted := (&client.ListOptions{}).ApplyOptions(options)
	candidates, err := all.candidates(wanted)
	if err != nil {
		return err
	}
	var found []runtime.Object
	for _, object := range candidates {
		inNamespace := wanted.Namespace == metav1.NamespaceAll || wanted.Namespace == object.GetNamespace()
		if inNamespace && (wanted.LabelSelector == nil || wanted.LabelSelector.Matches(labels.Set(object.GetLabels()))) {
			found = append(found, handOut(object, wanted.UnsafeDisableDeepCopy))
		}
	}
	return meta.SetList(into, found)
}

// handOut copies an object, unless the reader has promised not to change it.
func handOut(object client.Object, shared *bool) runtime.Object {
	if ptr.Deref(shared, false) {
		return object
	}
	return object.DeepCopyObject()
}

func (s *snapshot) listingOf(ctx context.Context, object runtime.Object) (schema.GroupVersionKind, listing) {
	kind, err := s.live.GroupVersionKindFor(object)
	if err != nil {
		return kind, listing{err: err}
	}
	kind.Kind = strings.TrimSuffix(kind.Kind, "List")
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, listed := s.kinds[kind]; !listed {
		s.kinds[kind] = s.list(ctx, kind)
	}
	return kind, s.kinds[kind]
}

func (s *snapshot) list(ctx context.Context, kind schema.GroupVersionKind) listing {
	if err := steps.Served(s.live.RESTMapper(), kind); err != nil {
		return listing{err: fmt.Errorf("can't read %ss: %w", kind.Kind, err)}
	}
	pages := pager.New(func(ctx context.Context, page metav1.ListOptions) (runtime.Object, error) {
		list, err := s.live.Scheme().New(kind.GroupVersion().WithKind(kind.Kind + "List"))
		if err != nil {
			return nil, err
		}
		return list, s.live.List(ctx, list.(client.ObjectList), client.Limit(page.Limit), client.Continue(page.Continue))
	})
	all := listing{byKey: map[client.ObjectKey]client.Object{}, byNamespace: map[string][]client.Object{}, byNode: map[string][]client.Object{}}
	err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		object := item.(client.Object)
		object.SetManagedFields(nil)
		all.add(object)
		return nil
	})
	if err != nil {
		return listing{err: fmt.Errorf("can't read %ss: %w", kind.Kind, err)}
	}
	return all
}
