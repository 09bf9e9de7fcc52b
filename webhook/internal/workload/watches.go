package workload

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const delayPerRead, maxDelay = 500 * time.Microsecond, time.Second

// read is some objects of a workload cluster that a check depends on. Empty fields match all,
// but with no kind it is only the connection.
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

// wakeSoon lets a Cluster's changes gather for longer the more that its check reads. Otherwise the Pods of 500 busy
// Nodes would keep a core checking all the time.
func (w *watches) wakeSoon(cluster client.ObjectKey) {
	w.mu.RLock()
	var delay time.Duration
	if r := w.reads[cluster]; r != nil {
		delay = min(time.Duration(len(r.last))*delayPerRead, maxDelay)
	}
	w.mu.RUnlock()
	w.wakeIn(cluster, delay)
}

func (w *watches) wakeIn(cluster client.ObjectKey, delay time.Duration) {
	w.mu.RLock()
	queue := w.queue
	w.mu.RUnlock()
	if queue != nil { // A controller that has yet to start will see every Cluster.
		queue.AddAfter(ctrl.Request{NamespacedName: cluster}, delay)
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

// uses reports whether a Cluster's last check, or the one under way, asked for its workload cluster.
func (w *watches) uses(cluster client.ObjectKey) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	return w.reads[cluster] != nil
}

func (w *watches) readsKind(cluster client.ObjectKey, kind schema.GroupKind) bool {
	w.mu.RLock()
	defer w.mu.RUnlock()
	r := w.reads[cluster]
	return r != nil && slices.ContainsFunc(r.last.Union(r.current).UnsortedList(), func(r read) bool { return r.kind == kind })
}
