package e2e

import (
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// watchCreations returns what tells of each object of a kind that is made from now on, however soon it goes again.
func (s *story) watchCreations(c client.WithWatch, list client.ObjectList, options ...client.ListOption) func() []client.Object {
	s.t.Helper()
	s.must(c.List(s.t.Context(), list, options...))
	w, err := c.Watch(s.t.Context(), list, append(options, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()}})...)
	s.must(err)
	var mu sync.Mutex
	var made []client.Object
	var ended bool
	go func() {
		for event := range w.ResultChan() {
			if object, ok := event.Object.(client.Object); ok && event.Type == watch.Added {
				mu.Lock()
				made = append(made, object)
				mu.Unlock()
			}
		}
		mu.Lock()
		defer mu.Unlock()
		ended = true
	}()
	return func() []client.Object {
		s.t.Helper()
		mu.Lock()
		defer mu.Unlock()
		s.must(equal("that the watch has ended", ended, false))
		return slices.Clone(made)
	}
}
