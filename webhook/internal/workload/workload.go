package workload

import (
	"context"
	"fmt"
	"strings"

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

// Connect returns the clients of a workload cluster for one check, and may wait a moment for a new connection.
// The connection is kept, or tried again, for as long as the Cluster's checks call Connect.
func (w *Workloads) Connect(ctx context.Context, cluster client.ObjectKey) steps.Workload {
	w.log.note(cluster, read{})
	w.clusters.connect(ctx, cluster)
	live, liveErr := w.clusters.connections.GetUncachedClient(ctx, cluster)
	config, configErr := w.clusters.connections.GetRESTConfig(ctx, cluster)
	reachable, _ := w.clusters.Reachable(ctx, cluster)
	if liveErr != nil || configErr != nil || !reachable {
		return Unconnected
	}
	cached := &watchingReader{workloads: w, cluster: cluster, live: live, kinds: map[schema.GroupVersionKind]watched{}}
	return steps.Workload{Cached: cached, Live: live, Config: config}
}

type unreachable struct{}

func (unreachable) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return steps.ErrUnreachable
}

func (unreachable) List(context.Context, client.ObjectList, ...client.ListOption) error {
	return steps.ErrUnreachable
}

// watchingReader reads a workload cluster for one check, and watches whatever it reads.
type watchingReader struct {
	workloads *Workloads
	cluster   client.ObjectKey
	live      client.Client
	kinds     map[schema.GroupVersionKind]watched
}

// watched is a kind that the check has read.
type watched struct {
	reader client.Reader
	// err is returned for the rest of the check. Otherwise each Machine would wait for the same timeout.
	err error
}

func (w *watchingReader) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	return w.read(ctx, object, read{namespace: key.Namespace, name: key.Name}, func(from client.Reader) error { return from.Get(ctx, key, object, options...) })
}

func (w *watchingReader) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	applied := (&client.ListOptions{}).ApplyOptions(options)
	what := read{namespace: applied.Namespace}
	if applied.FieldSelector != nil {
		if node, ok := applied.FieldSelector.RequiresExactMatch(podstate.NodeField); ok {
			what = read{node: node}
		}
	}
	return w.read(ctx, list, what, func(from client.Reader) error { return from.List(ctx, list, options...) })
}

func (w *watchingReader) read(ctx context.Context, into runtime.Object, what read, do func(client.Reader) error) error {
	gvk, err := w.live.GroupVersionKindFor(into)
	if err != nil {
		return err
	}
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	what.kind = gvk.GroupKind()
	w.workloads.log.note(w.cluster, what)

	kind, known := w.kinds[gvk]
	if kind.err != nil {
		return kind.err
	}
	if !known {
		kind.reader, err = w.workloads.clusters.readerOf(ctx, w.cluster, w.live, gvk)
		if err != nil {
			return w.fail(ctx, gvk, err)
		}
		w.kinds[gvk] = kind
	}
	err = do(kind.reader)
	if client.IgnoreNotFound(err) != nil {
		return w.fail(ctx, gvk, err)
	}
	return err
}

// fail remembers that a kind can't be read, and returns the cause in words that stay the same from check to check.
func (w *watchingReader) fail(ctx context.Context, gvk schema.GroupVersionKind, err error) error {
	if !meta.IsNoMatchError(err) {
		ctrl.LoggerFrom(ctx).Error(err, "Can't read the workload cluster", "kind", gvk.Kind)
		err = fmt.Errorf("can't read %ss: %w", gvk.Kind, steps.Stable(err))
	}
	w.kinds[gvk] = watched{err: err}
	return err
}
