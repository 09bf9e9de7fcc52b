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

// read is some objects of a workload cluster that a check depends on. An empty namespace, name or node matches all.
// A read with no kind says that the check needs only the connection.
type read struct {
	kind            schema.GroupKind
	namespace, name string
	node            string
}

// reads are those of a Cluster's last check, and of the one under way.
type reads struct{ last, current sets.Set[read] }

// readLog has what one controller's checks have read. A change queues a Cluster only if the object was read,
// so a busy workload cluster costs nothing while no Machine is checked.
type readLog struct {
	controller string

	mu    sync.RWMutex
	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
	reads map[client.ObjectKey]*reads
}

func (l *readLog) start(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queue = queue
	return nil
}

// wakeSoon queues a Cluster after a delay that grows with the number of its reads. Otherwise the Pods of 500 busy
// Nodes would keep a core checking all the time.
func (l *readLog) wakeSoon(cluster client.ObjectKey) {
	l.mu.RLock()
	var delay time.Duration
	if r := l.reads[cluster]; r != nil {
		delay = min(time.Duration(len(r.last))*delayPerRead, maxDelay)
	}
	l.mu.RUnlock()
	l.wakeIn(cluster, delay)
}

func (l *readLog) wakeIn(cluster client.ObjectKey, delay time.Duration) {
	l.mu.RLock()
	queue := l.queue
	l.mu.RUnlock()
	if queue != nil { // A controller looks at every Cluster when it starts.
		queue.AddAfter(ctrl.Request{NamespacedName: cluster}, delay)
	}
}

// note must come before the read itself, or a change between the two would be missed.
func (l *readLog) note(cluster client.ObjectKey, r read) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reads[cluster] == nil {
		l.reads[cluster] = &reads{current: sets.New[read]()}
	}
	l.reads[cluster].current.Insert(r)
}

// finish ends a Cluster's check, and forgets the reads of the check before it.
func (l *readLog) finish(cluster client.ObjectKey) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.reads[cluster]; r != nil && len(r.current) > 0 {
		r.last, r.current = r.current, sets.New[read]()
	} else {
		delete(l.reads, cluster)
	}
}

func (l *readLog) wasRead(cluster client.ObjectKey, kind schema.GroupKind, object client.Object) bool {
	covering := []read{
		{kind: kind},
		{kind: kind, namespace: object.GetNamespace()},
		{kind: kind, namespace: object.GetNamespace(), name: object.GetName()},
	}
	if pod, ok := object.(*corev1.Pod); ok {
		covering = append(covering, read{kind: kind, node: pod.Spec.NodeName})
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	r := l.reads[cluster]
	return r != nil && (r.last.HasAny(covering...) || r.current.HasAny(covering...))
}

// uses reports whether a Cluster's last check, or the one under way, asked for its workload cluster.
func (l *readLog) uses(cluster client.ObjectKey) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.reads[cluster] != nil
}

func (l *readLog) readsKind(cluster client.ObjectKey, kind schema.GroupKind) bool {
	l.mu.RLock()
	defer l.mu.RUnlock()
	r := l.reads[cluster]
	return r != nil && slices.ContainsFunc(r.last.Union(r.current).UnsortedList(), func(r read) bool { return r.kind == kind })
}
