package workload

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
)

const (
	// linger is the least time that a watch or a connection stays after its last use. It bridges the gap between two Machines of a rollout.
	linger = 30 * time.Second
	// firstTry is how long checks wait for a new connection. Without that wait, they would call a cluster unreachable before it was tried.
	firstTry = 5 * time.Second
)

// Clusters connects to a workload cluster, and watches a kind there, only while some controller's checks need that.
// Cluster API's cluster cache makes and probes the connections. By itself it would stay connected to every Cluster.
type Clusters struct {
	connections clustercache.ClusterCache
	// readerOf returns where a check reads a kind.
	readerOf func(ctx context.Context, cluster client.ObjectKey, live client.Client, kind schema.GroupVersionKind) (client.Reader, error)
	trim     toolscache.TransformFunc
	readers  []*readLog
	// unserved has the NoMatch error of each clusterKind that isn't served.
	unserved *cache.Expiring

	mu     sync.Mutex
	wanted map[client.ObjectKey]*want
	// connector is the queue of the cluster cache's controller, once that has started.
	connector workqueue.TypedInterface[ctrl.Request]
}

// want is a connection that some check has asked for.
type want struct {
	since   time.Time
	usage   usage
	watches map[schema.GroupVersionKind]*kindWatch
}

// usage counts the sweeps in a row that have found something unused.
type usage struct{ idleSweeps int }

func (u *usage) use() { u.idleSweeps = 0 }

func (u *usage) sweep(used bool) {
	u.idleSweeps++
	if used {
		u.use()
	}
}

// expired is true after two idle sweeps, since the first may come just after the last use.
func (u *usage) expired() bool { return u.idleSweeps >= 2 }

// NewClusters returns Clusters that watch nothing: every read goes to the connection's own client.
func NewClusters(connections clustercache.ClusterCache) *Clusters {
	return &Clusters{
		connections: connections, unserved: cache.NewExpiring(), wanted: map[client.ObjectKey]*want{},
		readerOf: func(_ context.Context, _ client.ObjectKey, live client.Client, _ schema.GroupVersionKind) (client.Reader, error) {
			return live, nil
		},
	}
}

// Setup adds Clusters to a manager. Of the options' Cache, they use only the DefaultTransform.
func Setup(ctx context.Context, mgr ctrl.Manager, options clustercache.Options, concurrency int) (c *Clusters, err error) {
	c = NewClusters(nil)
	c.readerOf, c.trim = c.watch, options.Cache.DefaultTransform
	options.ClusterFilter = func(cluster *clusterv1.Cluster) bool { return c.wants(client.ObjectKeyFromObject(cluster)) }
	c.connections, err = clustercache.SetupWithManager(ctx, mgr, options, controller.Options{MaxConcurrentReconciles: concurrency, NewQueue: c.newConnector})
	return c, errors.Join(err, mgr.Add(c))
}

// newConnector keeps the queue, so that connect can add to it. Otherwise the cluster cache would ask its filter only when a Cluster changes.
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

// connect asks for a connection, and waits a moment if it is new. The caller must have noted its use, or a sweep may undo this.
func (c *Clusters) connect(ctx context.Context, cluster client.ObjectKey) {
	c.mu.Lock()
	wanted, known := c.wanted[cluster]
	if !known {
		wanted = &want{since: time.Now(), watches: map[schema.GroupVersionKind]*kindWatch{}}
		c.wanted[cluster] = wanted
	}
	wanted.usage.use()
	connector := c.connector
	c.mu.Unlock()

	if connector == nil {
		return // The cluster cache's controller looks at every Cluster when it starts.
	}
	if !known {
		connector.Add(ctrl.Request{NamespacedName: cluster})
	}
	if left := firstTry - time.Since(wanted.since); left > 0 {
		// After a timeout the check goes on without a connection. A connection that comes later queues the Cluster again.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, left, true, func(ctx context.Context) (bool, error) { return c.tried(ctx, cluster), nil })
	}
}

func (c *Clusters) tried(ctx context.Context, cluster client.ObjectKey) bool {
	return !c.connections.GetHealthCheckingState(ctx, cluster).LastProbeTime.IsZero()
}

// Reachable reports whether a workload cluster answered its last probe, and whether it is being probed at all.
// The cluster cache itself disconnects only after five failed probes, and until then a watch may show old objects.
func (c *Clusters) Reachable(ctx context.Context, cluster client.ObjectKey) (reachable, probed bool) {
	_, err := c.connections.GetClient(ctx, cluster)
	health := c.connections.GetHealthCheckingState(ctx, cluster)
	return err == nil && health.ConsecutiveFailures == 0, !health.LastProbeTime.IsZero()
}

// Start ends the watches and the connections that nothing uses any more. When the context ends, it ends all watches.
func (c *Clusters) Start(ctx context.Context) error {
	wait.UntilWithContext(ctx, c.sweep, linger)
	c.mu.Lock()
	defer c.mu.Unlock()
	for cluster := range c.wanted {
		c.forget(cluster)
	}
	return nil
}

func (c *Clusters) sweep(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for cluster, wanted := range c.wanted {
		c.sweepWatches(ctx, cluster, wanted)
		wanted.usage.sweep(slices.ContainsFunc(c.readers, func(reader *readLog) bool { return reader.uses(cluster) }))
		if wanted.usage.expired() {
			c.forget(cluster)
		}
	}
}

// forget ends a Cluster's watches. The cluster cache disconnects when its next probe is due. The caller has locked mu.
func (c *Clusters) forget(cluster client.ObjectKey) {
	for kind := range c.wanted[cluster].watches {
		c.wanted[cluster].stopWatch(kind)
	}
	delete(c.wanted, cluster)
}
