// Package workload is a controller's way to the workload clusters. It queues a Cluster when what was read there changes.
package workload

import (
	"context"
	"time"

	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Workloads belongs to one controller, whose requests are Clusters.
type Workloads struct {
	clusters *Clusters
	watches  *watches
}

// For returns the Workloads of the named controller. Call it before the manager starts.
func (c *Clusters) For(controller string) *Workloads {
	w := &watches{controller: controller, reads: map[client.ObjectKey]*reads{}}
	c.readers = append(c.readers, w)
	return &Workloads{clusters: c, watches: w}
}

// Watch has the controller hear of Wake, of changes to what it read, and of connections made and lost.
func (w *Workloads) Watch(b *builder.Builder) *builder.Builder {
	return b.WatchesRawSource(source.Func(w.watches.start)).
		WatchesRawSource(w.clusters.connections.GetClusterSource(w.watches.controller, func(_ context.Context, cluster client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cluster)}}
		}, clustercache.WatchForProbeFailure(15*time.Second), clustercache.WatchForProbeFailure(30*time.Second)))
}

// Wake queues a Cluster.
func (w *Workloads) Wake(cluster client.ObjectKey) { w.watches.wakeIn(cluster, 0) }

// Finish ends a Cluster's check, and forgets what only earlier ones read.
func (w *Workloads) Finish(cluster client.ObjectKey) { w.watches.finish(cluster) }

// Untried reports whether the first try to reach a workload cluster has yet to end. Ask it after Connect.
func (w *Workloads) Untried(ctx context.Context, cluster client.ObjectKey) bool {
	return !w.clusters.tried(ctx, cluster)
}
