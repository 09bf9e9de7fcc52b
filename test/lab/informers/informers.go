// Package informers starts the watches of the lab's stand-ins and witnesses.
package informers

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Watch says what to watch, and whom to tell.
type Watch struct {
	Config *rest.Config
	Scheme *runtime.Scheme
	// Namespace is empty for all.
	Namespace string
	Kinds     []client.Object
	Handler   toolscache.ResourceEventHandler
}

// Start returns a cache that has synced. It runs until life ends, and ctx only bounds the start.
func (w Watch) Start(ctx, life context.Context, running *sync.WaitGroup) (client.Reader, error) {
	cached, err := cache.New(w.Config, cache.Options{Scheme: w.Scheme, DefaultNamespaces: map[string]cache.Config{w.Namespace: {}}})
	if err != nil {
		return nil, err
	}
	for _, kind := range w.Kinds {
		informer, err := cached.GetInformer(ctx, kind)
		if err != nil {
			return nil, err
		}
		if _, err := informer.AddEventHandler(w.Handler); err != nil {
			return nil, err
		}
	}
	running.Go(func() { _ = cached.Start(life) }) // It fails only if it is started twice.
	if !cached.WaitForCacheSync(ctx) {
		return nil, fmt.Errorf("the watch on %s didn't start", w.Config.Host)
	}
	return cached, nil
}

// Changes tells one reader that something has changed since it last looked, however often.
type Changes chan struct{}

// NewChanges returns Changes with none to tell.
func NewChanges() Changes { return make(Changes, 1) }

// Notify never waits for the reader.
func (c Changes) Notify() {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Handler notifies of every event.
func (c Changes) Handler() toolscache.ResourceEventHandler {
	notify := func(any) { c.Notify() }
	return toolscache.ResourceEventHandlerFuncs{AddFunc: notify, DeleteFunc: notify, UpdateFunc: func(_, after any) { notify(after) }}
}
