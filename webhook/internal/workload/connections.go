package workload

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

const (
	// linger is how long a watch or a connection outlives its last user, at least. It bridges the gap between two Machines of a rollout.
	linger = 30 * time.Second
	// firstTry is how long checks wait for a new connection, so that none calls a cluster unreachable that hasn't been tried.
	firstTry = 5 * time.Second
)

// Clusters connects to a workload cluster, and watches a kind there, for as long as some controller's checks need that.
// Cluster API's cluster cache alone would keep every connection, and every Pod of the fleet, for good.
type Clusters struct {
	connections clustercache.ClusterCache
	readers     []*watches
	// caches holds by Cluster the *informers of its latest connection.
	caches sync.Map
	// unserved holds by clusterKind the error that says so.
	unserved *cache.Expiring

	mu     sync.Mutex
	wanted map[client.ObjectKey]*want
	// connector is the queue of the cluster cache's controller, once that has started.
	connector workqueue.TypedInterface[ctrl.Request]
}

type want struct {
	since time.Time
	// idle is true if the last sweep found no user, and none has come since.
	idle bool
}

// NewClusters returns Clusters over a cluster cache that connects by itself.
func NewClusters(connections clustercache.ClusterCache) *Clusters {
	return &Clusters{connections: connections, unserved: cache.NewExpiring(), wanted: map[client.ObjectKey]*want{}}
}

// Setup adds Clusters to a manager, with a cluster cache that connects only where they want it to.
func Setup(ctx context.Context, mgr ctrl.Manager, options clustercache.Options, concurrency int) (c *Clusters, err error) {
	c = NewClusters(nil)
	options.ClusterFilter = func(cluster *clusterv1.Cluster) bool { return c.wants(client.ObjectKeyFromObject(cluster)) }
	c.connections, err = clustercache.SetupWithManager(ctx, mgr, options, controller.Options{MaxConcurrentReconciles: concurrency, NewQueue: c.newConnector})
	return c, errors.Join(err, mgr.Add(c))
}

// newConnector keeps the queue, since the cluster cache asks its filter again only when a Cluster changes.
func (c *Clusters) newConnector(name string, limiter workqueue.TypedRateLimiter[ctrl.Request]) workqueue.TypedRateLimitingInterface[ctrl.Request] {
	queue := priorityqueue.New(name, func(o *priorityqueue.Opts[ctrl.Request]) { o.RateLimiter = limiter })
	c.mu.Lock()
	defer c.mu.Unlock()
	c.connector = queue
	return queue
}

func (c *Clusters) wants(cluster client.ObjectKey) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.wanted[cluster] != nil
}

// connect has a connection made or kept. The caller must have noted its use, or a sweep may undo this.
func (c *Clusters) connect(ctx context.Context, cluster client.ObjectKey) {
	c.mu.Lock()
	w, connector := c.wanted[cluster], c.connector
	if w == nil {
		w = &want{since: time.Now()}
		if c.wanted[cluster] = w; connector != nil { // A controller that has yet to start will see every Cluster.
			connector.Add(ctrl.Request{NamespacedName: cluster})
		}
	}
	w.idle = false
	c.mu.Unlock()

	if left := firstTry - time.Since(w.since); left > 0 && connector != nil {
		// After a timeout the check goes on without it, and the connection brings the next.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, left, true, func(ctx context.Context) (bool, error) { return c.tried(ctx, cluster), nil })
	}
}

func (c *Clusters) tried(ctx context.Context, cluster client.ObjectKey) bool {
	return !c.connections.GetHealthCheckingState(ctx, cluster).LastProbeTime.IsZero()
}

// Reachable reports whether a workload cluster answered its last probe, and whether it is being probed at all.
// Its cache goes on answering for a minute longer.
func (c *Clusters) Reachable(ctx context.Context, cluster client.ObjectKey) (reachable, probed bool) {
	_, err := c.connections.GetClient(ctx, cluster)
	health := c.connections.GetHealthCheckingState(ctx, cluster)
	return err == nil && health.ConsecutiveFailures == 0, !health.LastProbeTime.IsZero()
}

// Start ends the watches and the connections that nothing uses any more, until the context ends.
func (c *Clusters) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, c.sweep, linger)
	return nil
}

func (c *Clusters) sweep(ctx context.Context) {
	c.sweepInformers(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	for cluster, w := range c.wanted {
		wasIdle := w.idle
		w.idle = !slices.ContainsFunc(c.readers, func(reader *watches) bool { return reader.uses(cluster) })
		if wasIdle && w.idle {
			delete(c.wanted, cluster) // The cluster cache disconnects in place of its next probe.
		}
	}
}
