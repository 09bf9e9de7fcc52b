package reach

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// read is some objects of a workload cluster that a check depends on. Empty fields match all.
type read struct {
	kind            schema.GroupKind
	namespace, name string
	node            string
}

// reads are those of a Cluster's last check, and of the one under way.
type reads struct{ last, current sets.Set[read] }

// watches queues a Cluster when something changes that its last check read. So a busy
// workload cluster costs nothing while no Machine is checked.
type watches struct {
	controller string

	mu    sync.RWMutex
	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
	reads map[client.ObjectKey]*reads
}

func (w *watches) start(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = queue
	return nil
}

func (w *watches) wake(cluster client.ObjectKey) {
	w.mu.RLock()
	queue := w.queue
	w.mu.RUnlock()
	if queue != nil { // A controller that has yet to start will see every Cluster.
		queue.Add(ctrl.Request{NamespacedName: cluster})
	}
}

// note must come before the read itself, or a change between the two would be missed.
func (w *watches) note(cluster client.ObjectKey, r read) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.reads[cluster] == nil {
		w.reads[cluster] = &reads{current: sets.New[read]()}
	}
	w.reads[cluster].current.Insert(r)
}

// finish ends a Cluster's check, and forgets what only earlier ones read.
func (w *watches) finish(cluster client.ObjectKey) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.reads[cluster]; r != nil && len(r.current) > 0 {
		r.last, r.current = r.current, sets.New[read]()
	} else {
		delete(w.reads, cluster)
	}
}

func (w *watches) wasRead(cluster client.ObjectKey, kind schema.GroupKind, object client.Object) bool {
	covering := []read{
		{kind: kind},
		{kind: kind, namespace: object.GetNamespace()},
		{kind: kind, namespace: object.GetNamespace(), name: object.GetName()},
	}
	if pod, ok := object.(*corev1.Pod); ok {
		covering = append(covering, read{kind: kind, node: pod.Spec.NodeName})
	}
	w.mu.RLock()
	defer w.mu.RUnlock()
	r := w.reads[cluster]
	return r != nil && (r.last.HasAny(covering...) || r.current.HasAny(covering...))
}

// watcher watches one kind in one workload cluster. The cluster cache adds it once per connection.
type watcher struct {
	ctx     context.Context
	watches *watches
	cluster client.ObjectKey
	kind    schema.GroupKind
	object  client.Object
}

func (w watcher) Name() string          { return w.watches.controller + "-" + w.kind.String() }
func (w watcher) Object() client.Object { return w.object }

func (w watcher) Watch(c cache.Cache) error {
	informer, err := c.GetInformer(w.ctx, w.object, cache.BlockUntilSynced(false))
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    w.changed,
		UpdateFunc: func(_, after any) { w.changed(after) },
		DeleteFunc: w.changed,
	})
	return err
}

func (w watcher) changed(item any) {
	// What isn't an object is a deletion that the watch missed.
	if object, ok := item.(client.Object); !ok || w.watches.wasRead(w.cluster, w.kind, object) {
		w.watches.wake(w.cluster)
	}
}

// podIndex is a watcher only so that the cluster cache adds it once per connection, whichever controller asks.
type podIndex struct{ ctx context.Context }

func (podIndex) Name() string          { return "pods-by-node" }
func (podIndex) Object() client.Object { return &corev1.Pod{} }

func (p podIndex) Watch(c cache.Cache) error {
	return c.IndexField(p.ctx, p.Object(), steps.PodNodeField, PodNode)
}

// PodNode is the value of steps.PodNodeField.
func PodNode(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }
