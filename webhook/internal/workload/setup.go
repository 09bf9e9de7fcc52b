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
	log      *readLog
}

// For returns the Workloads of the named controller. Call it before the manager starts.
func (c *Clusters) For(controller string) *Workloads {
	log := &readLog{controller: controller, reads: map[client.ObjectKey]*reads{}}
	c.readers = append(c.readers, log)
	return &Workloads{clusters: c, log: log}
}

// Watch queues a Cluster in the controller when Wake is called, when an object changes that it has read, and when a connection is made or lost.
func (w *Workloads) Watch(b *builder.Builder) *builder.Builder {
	return b.WatchesRawSource(source.Func(w.log.start)).
		WatchesRawSource(w.clusters.connections.GetClusterSource(w.log.controller, func(_ context.Context, cluster client.Object) []ctrl.Request {
			return []ctrl.Request{{NamespacedName: client.ObjectKeyFromObject(cluster)}}
		}, clustercache.WatchForProbeFailure(15*time.Second), clustercache.WatchForProbeFailure(30*time.Second)))
}

// Wake queues a Cluster.
func (w *Workloads) Wake(cluster client.ObjectKey) { w.log.wakeIn(cluster, 0) }

// Finish ends a Cluster's check, and forgets the reads of the check before it.
func (w *Workloads) Finish(cluster client.ObjectKey) { w.log.finish(cluster) }

// Untried reports whether the first try to reach a workload cluster is still under way. Call it after Connect.
func (w *Workloads) Untried(ctx context.Context, cluster client.ObjectKey) bool {
	return !w.clusters.tried(ctx, cluster)
}
