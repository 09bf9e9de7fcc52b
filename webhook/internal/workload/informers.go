package workload

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/metrics"
)

// informers are those of one connection.
type informers struct {
	cache cache.Cache

	mu      sync.Mutex
	running map[schema.GroupKind]*informer
}

type informer struct {
	object client.Object
	// idle is true if the last sweep found no reader, and none has come since.
	idle bool
}

// cacheTaker is a watcher only because that is how the cluster cache hands out a connection's cache, once.
type cacheTaker func(cache.Cache)

func (cacheTaker) Name() string          { return "rollout-gate" }
func (cacheTaker) Object() client.Object { return &corev1.Node{} }

func (take cacheTaker) Watch(c cache.Cache) error {
	take(c)
	return nil
}

// watch makes sure that a kind is watched. The caller must have noted its read, or a sweep may undo this at once.
func (c *Clusters) watch(ctx context.Context, cluster client.ObjectKey, kind schema.GroupKind, object client.Object) error {
	if err := c.connections.Watch(ctx, cluster, cacheTaker(func(fresh cache.Cache) {
		c.caches.Store(cluster, &informers{cache: fresh, running: map[schema.GroupKind]*informer{}})
	})); err != nil {
		return err
	}
	stored, ok := c.caches.Load(cluster)
	if !ok {
		return steps.ErrUnreachable
	}
	in := stored.(*informers)
	in.mu.Lock()
	defer in.mu.Unlock()
	if running := in.running[kind]; running != nil {
		running.idle = false
		return nil
	}

	started, err := in.cache.GetInformer(ctx, object, cache.BlockUntilSynced(false))
	if _, pod := object.(*corev1.Pod); pod && err == nil {
		err = in.cache.IndexField(ctx, object, podstate.NodeField, PodNode)
	}
	if err != nil {
		return err
	}
	in.running[kind] = &informer{object: object}
	metrics.WorkloadWatches.Inc()
	changed := func(item any) { c.changed(cluster, kind, item) }
	_, err = started.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: changed, UpdateFunc: func(_, after any) { changed(after) }, DeleteFunc: changed})
	return err
}

func (c *Clusters) changed(cluster client.ObjectKey, kind schema.GroupKind, item any) {
	object, ok := item.(client.Object)
	for _, reader := range c.readers {
		// What isn't an object is a deletion that the watch missed.
		if !ok || reader.wasRead(cluster, kind, object) {
			reader.wakeSoon(cluster)
		}
	}
}

func (c *Clusters) sweepInformers(ctx context.Context) {
	left := 0
	for key, stored := range c.caches.Range {
		cluster := key.(client.ObjectKey)
		if _, err := c.connections.GetClient(ctx, cluster); err != nil {
			c.caches.CompareAndDelete(cluster, stored) // They ended with their connection.
		} else {
			left += c.stopIdle(ctx, cluster, stored.(*informers))
		}
	}
	metrics.WorkloadWatches.Set(float64(left))
}

// stopIdle returns how many informers are left.
func (c *Clusters) stopIdle(ctx context.Context, cluster client.ObjectKey, in *informers) int {
	in.mu.Lock()
	defer in.mu.Unlock()
	for kind, running := range in.running {
		wasIdle := running.idle
		running.idle = !slices.ContainsFunc(c.readers, func(reader *watches) bool { return reader.readsKind(cluster, kind) })
		if !wasIdle || !running.idle {
			continue
		}
		if err := in.cache.RemoveInformer(ctx, running.object); err != nil {
			ctrl.LoggerFrom(ctx).Error(err, "Can't end a watch", "Cluster", cluster, "kind", kind)
			continue
		}
		delete(in.running, kind)
	}
	return len(in.running)
}

// PodNode is the value of podstate.NodeField.
func PodNode(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }
