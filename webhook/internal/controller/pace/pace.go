// Package pace keeps a controller's cost in proportion to a Cluster's size.
//
// A reconcile looks at every Machine of a Cluster, and every change to a Machine asks for a reconcile. So a change to
// 500 Machines could cost 500 times 500. With a pause that grows with the Cluster, one reconcile covers many changes.
package pace

import (
	"context"
	"sync"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

const (
	// perMachine makes the pause 40 ms for a Cluster of 20 Machines, and a second for one of 500.
	perMachine = 2 * time.Millisecond
	longest    = 5 * time.Second
)

// BySize wraps a reconciler of Clusters, so that it pauses between two reconciles of the same Cluster.
// The first change after a quiet time is reconciled at once.
func BySize(cached client.Reader, inner reconcile.Reconciler) reconcile.Reconciler {
	return &paced{cached: cached, inner: inner, next: map[reconcile.Request]time.Time{}}
}

type paced struct {
	cached client.Reader
	inner  reconcile.Reconciler

	mu sync.Mutex
	// next has the end of the pause of each Cluster that has Machines.
	next map[reconcile.Request]time.Time
}

func (p *paced) Reconcile(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
	if left := p.left(req); left > 0 {
		return reconcile.Result{RequeueAfter: left}, nil
	}
	result, err := p.inner.Reconcile(ctx, req)
	if err != nil {
		return result, err // A pause here would reset the error's backoff.
	}
	var machines clusterv1.MachineList
	if err := p.cached.List(ctx, &machines, client.InNamespace(req.Namespace), inventory.ForCluster(req.Name), client.UnsafeDisableDeepCopy); err != nil {
		return reconcile.Result{}, err
	}
	p.pause(req, min(time.Duration(len(machines.Items))*perMachine, longest))
	return result, nil
}

func (p *paced) left(req reconcile.Request) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Until(p.next[req])
}

func (p *paced) pause(req reconcile.Request, d time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.next[req] = time.Now().Add(d); d == 0 {
		delete(p.next, req)
	}
}
