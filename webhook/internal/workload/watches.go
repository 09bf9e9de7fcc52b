package workload

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/metrics"
)

// unservedFor is how long we remember that a cluster doesn't serve a kind. Its REST mapper would ask again in every check.
const unservedFor = time.Minute

type clusterKind struct {
	cluster client.ObjectKey
	kind    schema.GroupVersionKind
}

// kindWatch is a running watch of one kind.
type kindWatch struct {
	store *store
	stop  context.CancelFunc
	// config identifies the connection that the watch was started on. Each new connection has a new one.
	config *rest.Config
	usage  usage
}

// watch returns a reader of a kind, and starts a watch if none runs. The caller must have noted its read, or a sweep may end the watch.
func (c *Clusters) watch(ctx context.Context, cluster client.ObjectKey, live client.Client, kind schema.GroupVersionKind) (client.Reader, error) {
	mapping, err := c.mappingOf(cluster, live.RESTMapper(), kind)
	if err != nil {
		return nil, err
	}
	config, err := c.connections.GetRESTConfig(ctx, cluster)
	if err != nil {
		return nil, err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := c.wanted[cluster]
	if wanted == nil {
		return nil, steps.ErrUnreachable
	}
	if running := wanted.watches[kind]; running != nil && running.config == config {
		running.usage.use()
		return running.store, nil
	}
	wanted.stopWatch(kind) // It is left from a connection that was lost.

	life, stop := context.WithCancel(ctrl.LoggerInto(context.Background(), ctrl.Log.WithValues("Cluster", cluster)))
	started, err := startStore(life, config, live.Scheme(), mapping, c.trim, func(object client.Object) { c.changed(cluster, kind.GroupKind(), object) })
	if err != nil {
		stop()
		return nil, err
	}
	wanted.watches[kind] = &kindWatch{store: started, stop: stop, config: config}
	metrics.WorkloadWatches.Inc()
	return started, nil
}

func (c *Clusters) mappingOf(cluster client.ObjectKey, mapper meta.RESTMapper, kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	if err, known := c.unserved.Get(clusterKind{cluster, kind}); known {
		return nil, err.(error)
	}
	err := steps.Served(mapper, kind)
	if meta.IsNoMatchError(err) {
		c.unserved.Set(clusterKind{cluster, kind}, err, unservedFor)
	}
	if err != nil {
		return nil, err
	}
	return mapper.RESTMapping(kind.GroupKind(), kind.Version)
}

// changed queues the Cluster in each controller that has read the object. A nil object stands for all of its kind.
func (c *Clusters) changed(cluster client.ObjectKey, kind schema.GroupKind, object client.Object) {
	for _, reader := range c.readers {
		if object == nil && reader.readsKind(cluster, kind) || object != nil && reader.wasRead(cluster, kind, object) {
			reader.wakeSoon(cluster)
		}
	}
}

// sweepWatches ends a Cluster's watches that no check reads, and those whose connection is lost.
func (c *Clusters) sweepWatches(ctx context.Context, cluster client.ObjectKey, wanted *want) {
	config, err := c.connections.GetRESTConfig(ctx, cluster)
	for kind, running := range wanted.watches {
		read := slices.ContainsFunc(c.readers, func(reader *readLog) bool { return reader.readsKind(cluster, kind.GroupKind()) })
		running.usage.sweep(read)
		if err != nil || running.config != config || running.usage.expired() {
			wanted.stopWatch(kind)
		}
	}
}

func (w *want) stopWatch(kind schema.GroupVersionKind) {
	if running := w.watches[kind]; running != nil {
		running.stop()
		delete(w.watches, kind)
		metrics.WorkloadWatches.Dec()
	}
}
