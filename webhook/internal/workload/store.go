package workload

import (
	"context"
	"fmt"
	"reflect"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

const (
	// syncTimeout is how long a read waits for a new watch to deliver its first objects.
	syncTimeout = 10 * time.Second
	// requestTimeout ends a list or a watch that hangs, so that the store doesn't stay behind for good.
	// It is longer than the 5 to 10 minutes for which a Reflector asks to watch.
	requestTimeout = 11 * time.Minute
)

// store has the objects of one kind in one workload cluster. A client-go Reflector fills it.
//
// The cluster cache's own informers aren't used, for two reasons. They run until the connection ends, so a Cluster with
// add-ons would keep all its Pods in memory after each rollout. And each has its own queues and goroutines, which take
// more memory than the Nodes of a small cluster: see BenchmarkConnections.
type store struct {
	mapping *meta.RESTMapping
	trim    toolscache.TransformFunc
	// changed is called after each change. The object is nil if all of them may have changed.
	changed func(client.Object)

	objects    toolscache.ThreadSafeStore
	markSynced func()
	synced     chan struct{}
	stopped    <-chan struct{}
}

// startStore watches a kind until the context ends.
func startStore(ctx context.Context, config *rest.Config, scheme *runtime.Scheme, mapping *meta.RESTMapping, trim toolscache.TransformFunc, changed func(client.Object)) (*store, error) {
	example, err := scheme.New(mapping.GroupVersionKind)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Timeout = requestTimeout
	httpClient, err := rest.HTTPClientFor(config) // It shares the cluster cache's TCP connection.
	if err != nil {
		return nil, err
	}
	api, err := apiutil.RESTClientForGVK(mapping.GroupVersionKind, false, false, config, serializer.NewCodecFactory(scheme), httpClient)
	if err != nil {
		return nil, err
	}

	indexes := toolscache.Indexers{}
	if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		indexes[toolscache.NamespaceIndex] = toolscache.MetaNamespaceIndexFunc
	}
	if _, isPod := example.(*corev1.Pod); isPod {
		indexes[podstate.NodeField] = func(pod any) ([]string, error) { return PodNode(pod.(client.Object)), nil }
	}
	s := &store{
		mapping: mapping, trim: trim, changed: changed,
		objects: toolscache.NewThreadSafeStore(indexes, toolscache.Indices{}), synced: make(chan struct{}), stopped: ctx.Done(),
	}
	s.markSynced = sync.OnceFunc(func() { close(s.synced) })
	source := toolscache.NewListWatchFromClient(api, mapping.Resource.Resource, corev1.NamespaceAll, fields.Everything())
	options := toolscache.ReflectorOptions{Name: "workload", Logger: new(klog.FromContext(ctx))}
	go toolscache.NewReflectorWithOptions(source, example, s, options).RunWithContext(ctx)
	return s, nil
}

// PodNode is the value of podstate.NodeField.
func PodNode(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }

// Transformer implements toolscache.TransformingStore, so that the first objects are trimmed as they arrive.
func (s *store) Transformer() toolscache.TransformFunc {
	return func(object any) (any, error) {
		object.(runtime.Object).GetObjectKind().SetGroupVersionKind(s.mapping.GroupVersionKind) // Decoding drops it.
		if s.trim == nil {
			return object, nil
		}
		return s.trim(object)
	}
}

func (s *store) Add(object any) error { return s.Update(object) }

func (s *store) Update(object any) error {
	key, packed, err := s.pack(object)
	if err != nil {
		return err
	}
	s.objects.Update(key, packed)
	s.changed(object.(client.Object))
	return nil
}

func (s *store) Delete(object any) error {
	s.objects.Delete(toolscache.MetaObjectToName(object.(client.Object)).String())
	s.changed(object.(client.Object))
	return nil
}

func (s *store) Replace(objects []any, resourceVersion string) error {
	byKey := make(map[string]any, len(objects))
	for _, object := range objects {
		key, packed, err := s.pack(object)
		if err != nil {
			return err
		}
		byKey[key] = packed
	}
	s.objects.Replace(byKey, resourceVersion)
	s.markSynced()
	s.changed(nil)
	return nil
}

func (*store) Resync() error { return nil }

// waitSynced returns ErrUnreachable unless the store has the cluster's objects and still follows them.
func (s *store) waitSynced(ctx context.Context) error {
	select {
	case <-s.synced:
	case <-s.stopped:
	case <-ctx.Done():
		return fmt.Errorf("%w: %w", steps.ErrUnreachable, ctx.Err())
	case <-time.After(syncTimeout):
		return fmt.Errorf("%w: the watch has delivered nothing in %s", steps.ErrUnreachable, syncTimeout)
	}
	select {
	case <-s.stopped:
		return fmt.Errorf("%w: the watch has ended", steps.ErrUnreachable)
	default:
		return nil
	}
}

// Get implements client.Reader.
func (s *store) Get(ctx context.Context, key client.ObjectKey, into client.Object, options ...client.GetOption) error {
	if err := s.waitSynced(ctx); err != nil {
		return err
	}
	stored, exists := s.objects.Get(toolscache.NewObjectName(key.Namespace, key.Name).String())
	if !exists {
		return apierrors.NewNotFound(s.mapping.Resource.GroupResource(), key.Name)
	}
	found, err := unpack(stored, (&client.GetOptions{}).ApplyOptions(options).UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	if reflect.TypeOf(into) != reflect.TypeOf(found) {
		return fmt.Errorf("can't read a %T into a %T", found, into)
	}
	reflect.ValueOf(into).Elem().Set(reflect.ValueOf(found).Elem())
	return nil
}

// List implements client.Reader. It selects by namespace, by labels, and for Pods by podstate.NodeField.
func (s *store) List(ctx context.Context, into client.ObjectList, options ...client.ListOption) error {
	if err := s.waitSynced(ctx); err != nil {
		return err
	}
	o := (&client.ListOptions{}).ApplyOptions(options)
	candidates, err := s.candidates(o)
	if err != nil {
		return err
	}
	found := make([]runtime.Object, 0, len(candidates))
	for _, stored := range candidates {
		object, err := unpack(stored, o.UnsafeDisableDeepCopy)
		if err != nil {
			return err
		}
		inNamespace := o.Namespace == "" || object.GetNamespace() == o.Namespace
		if inNamespace && (o.LabelSelector == nil || o.LabelSelector.Matches(labels.Set(object.GetLabels()))) {
			found = append(found, object)
		}
	}
	return meta.SetList(into, found)
}

func (s *store) candidates(o *client.ListOptions) ([]any, error) {
	switch {
	case o.FieldSelector != nil:
		node, ok := o.FieldSelector.RequiresExactMatch(podstate.NodeField)
		if !ok || len(o.FieldSelector.Requirements()) > 1 {
			return nil, fmt.Errorf("can't select by %s", o.FieldSelector)
		}
		return s.objects.ByIndex(podstate.NodeField, node)
	case o.Namespace != "":
		return s.objects.ByIndex(toolscache.NamespaceIndex, o.Namespace)
	default:
		return s.objects.List(), nil
	}
}

// encodedNode is a Node as protobuf, which takes a third of the memory. Every connection watches Nodes, and checks
// copy them one by one anyway. Other kinds stay decoded, since checks go through long lists of them without copying.
type encodedNode []byte

// pack returns an object's key, and what the store keeps of it.
func (s *store) pack(object any) (key string, packed any, err error) {
	key = toolscache.MetaObjectToName(object.(client.Object)).String()
	trimmed, err := s.Transformer()(object)
	if node, isNode := trimmed.(*corev1.Node); isNode && err == nil {
		encoded, err := node.Marshal()
		return key, encodedNode(encoded), err
	}
	return key, trimmed, err
}

// unpack returns an object that the caller may change, unless the caller has asked to share it.
func unpack(packed any, share *bool) (client.Object, error) {
	if encoded, isNode := packed.(encodedNode); isNode {
		node := &corev1.Node{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"}}
		return node, node.Unmarshal(encoded)
	}
	if ptr.Deref(share, false) {
		return packed.(client.Object), nil
	}
	return packed.(client.Object).DeepCopyObject().(client.Object), nil
}
