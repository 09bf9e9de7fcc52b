package management

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// scopeCache is controller-runtime's cache of the kinds that make up a scope's Clusters.
type scopeCache struct {
	reader  client.Reader
	watches []*kindWatch
	stop    func()
}

// startCache waits for no answer. The cache signals each change of an object on changed.
func (c *Connection) startCache(ctx context.Context, watches []*kindWatch, changed chan<- struct{}) (*scopeCache, error) {
	s, mapper := &scopeCache{watches: watches}, meta.NewDefaultRESTMapper(nil)
	// Every request goes through a kindWatch, so the cache needs neither credentials nor discovery.
	informers, err := cache.New(&rest.Config{Host: c.Host}, cache.Options{
		Scheme: c.Scheme(), Mapper: mapper, ReaderFailOnMissingInformer: true, DefaultUnsafeDisableDeepCopy: new(true),
		DefaultWatchErrorHandler: func(context.Context, *toolscache.Reflector, error) {},
		NewInformer: func(_ toolscache.ListerWatcher, object runtime.Object, _ time.Duration, indexers toolscache.Indexers) toolscache.SharedIndexInformer {
			return toolscache.NewSharedIndexInformer(s.watchOf(object).through(c), object, 0, indexers)
		},
	})
	if err != nil {
		return nil, err
	}
	notify := func(any) {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
	handler := toolscache.ResourceEventHandlerFuncs{AddFunc: notify, UpdateFunc: func(_, object any) { notify(object) }, DeleteFunc: notify}
	for _, w := range watches {
		if w.kind, err = c.GroupVersionKindFor(w.object); err != nil {
			return nil, err
		}
		mapper.Add(w.kind, meta.RESTScopeNamespace)
		if w.informer, err = informers.GetInformer(ctx, w.object); err != nil {
			return nil, err
		}
		if _, err := w.informer.AddEventHandler(handler); err != nil {
			return nil, err
		}
	}

	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(ctx)
	running.Go(func() { _ = informers.Start(ctx) }) // Only a second Start fails.
	s.reader, s.stop = informers, func() { cancel(); running.Wait() }
	return s, nil
}

// current reports whether every kind is up to date. It returns the error of the first kind in
// order, not of the first to fail, so that the same fault always gets the same message.
func (s *scopeCache) current() (bool, error) {
	for _, w := range s.watches {
		if current, err := w.current(); !current {
			return false, err
		}
	}
	return true, nil
}

// watchOf takes an object or a list. It returns nil for a kind that isn't watched.
func (s *scopeCache) watchOf(object runtime.Object) *kindWatch {
	for _, w := range s.watches {
		if kind := reflect.TypeOf(object); kind == reflect.TypeOf(w.object) || kind == reflect.TypeOf(w.list) {
			return w
		}
	}
	return nil
}

// Get finds no object of a kind that is absent. The cache would wait for that kind for ever.
func (s *scopeCache) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if w := s.watchOf(object); w != nil && w.isAbsent() {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	return s.reader.Get(ctx, key, object, options...)
}

// List answers as a client would: with NoKindMatchError for a kind that is absent, and otherwise sorted by name.
func (s *scopeCache) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if w := s.watchOf(list); w != nil && w.isAbsent() {
		return &meta.NoKindMatchError{GroupKind: w.kind.GroupKind()}
	}
	if err := s.reader.List(ctx, list, options...); err != nil {
		return err
	}
	objects, err := meta.ExtractList(list)
	if err != nil {
		return err
	}
	slices.SortFunc(objects, func(a, b runtime.Object) int {
		x, y := a.(client.Object), b.(client.Object)
		return cmp.Or(cmp.Compare(x.GetNamespace(), y.GetNamespace()), cmp.Compare(x.GetName(), y.GetName()))
	})
	return meta.SetList(list, objects)
}
