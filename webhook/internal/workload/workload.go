package workload

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// Unconnected is the Workload of a check that has no connection, or needs none.
var Unconnected = steps.Workload{Cached: unreachable{}}

// Connect returns the way to a workload cluster for one check, and may wait for a connection to be made.
// That is kept, or tried again, until some time after a check of the Cluster has done without it.
func (w *Workloads) Connect(ctx context.Context, cluster client.ObjectKey) steps.Workload {
	w.watches.note(cluster, read{})
	w.clusters.connect(ctx, cluster)
	cached, cachedErr := w.clusters.connections.GetClient(ctx, cluster)
	live, liveErr := w.clusters.connections.GetUncachedClient(ctx, cluster)
	config, configErr := w.clusters.connections.GetRESTConfig(ctx, cluster)
	if reachable, _ := w.clusters.Reachable(ctx, cluster); errors.Join(cachedErr, liveErr, configErr) != nil || !reachable {
		return Unconnected
	}
	reader := &watchingReader{cached: cached, cluster: cluster, clusters: w.clusters, watches: w.watches, kinds: map[schema.GroupVersionKind]error{}}
	return steps.Workload{Cached: reader, Live: live, Config: config}
}

type unreachable struct{}

func (unreachable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return steps.ErrUnreachable
}

func (unreachable) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return steps.ErrUnreachable
}

// watchingReader reads a workload cluster's cache for one check, and watches whatever it reads.
type watchingReader struct {
	cached   client.Client
	cluster  client.ObjectKey
	clusters *Clusters
	watches  *watches
	// kinds has an entry for each kind that was read. An error stands for the rest of the check,
	// or each Machine would wait out the same timeout.
	kinds map[schema.GroupVersionKind]error
}

func (w *watchingReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return w.read(ctx, object, read{namespace: key.Namespace, name: key.Name}, func() error { return w.cached.Get(ctx, key, object, options...) })
}

func (w *watchingReader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	applied := (&client.ListOptions{}).ApplyOptions(options)
	what := read{namespace: applied.Namespace}
	if applied.FieldSelector != nil {
		if node, ok := applied.FieldSelector.RequiresExactMatch(podstate.NodeField); ok {
			what = read{node: node}
		}
	}
	return w.read(ctx, list, what, func() error { return w.cached.List(ctx, list, options...) })
}

func (w *watchingReader) read(ctx context.Context, into runtime.Object, what read, do func() error) error {
	gvk, err := w.cached.GroupVersionKindFor(into)
	if err != nil {
		return err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	what.kind = gvk.GroupKind()
	w.watches.note(w.cluster, what)

	err, watched := w.kinds[gvk]
	if err != nil {
		return err
	}
	if !watched {
		err = w.watch(ctx, gvk)
	}
	if err == nil {
		err = do()
	}
	if err == nil || apierrors.IsNotFound(err) {
		w.kinds[gvk] = nil
		return err
	}
	if !meta.IsNoMatchError(err) {
		ctrl.LoggerFrom(ctx).Error(err, "Can't read the workload cluster", "kind", gvk.Kind)
		err = fmt.Errorf("can't read %ss: %w", gvk.Kind, steps.Stable(err))
	}
	w.kinds[gvk] = err
	return err
}

// unservedFor is how long a kind is taken not to be served. The mapper would ask the cluster again in every check.
const unservedFor = time.Minute

type clusterKind struct {
	cluster client.ObjectKey
	kind    schema.GroupVersionKind
}

func (w *watchingReader) watch(ctx context.Context, gvk schema.GroupVersionKind) error {
	// Discovery goes first: Watch holds a lock that the cluster's health probe needs.
	key := clusterKind{w.cluster, gvk}
	if err, known := w.clusters.unserved.Get(key); known {
		return err.(error)
	}
	if err := steps.Served(w.cached.RESTMapper(), gvk); err != nil {
		if meta.IsNoMatchError(err) {
			w.clusters.unserved.Set(key, err, unservedFor)
		}
		return err
	}
	object, err := w.cached.Scheme().New(gvk)
	if err != nil {
		return err
	}
	return w.clusters.watch(ctx, w.cluster, gvk.GroupKind(), object.(client.Object))
}
