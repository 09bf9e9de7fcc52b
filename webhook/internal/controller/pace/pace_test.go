package pace_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollout-gate/rollout-gate/webhook/internal/controller/pace"
)

// sized is a cache in which every Cluster has so many Machines.
type sized struct {
	client.Reader
	machines int
}

func (s sized) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*clusterv1.MachineList).Items = make([]clusterv1.Machine, s.machines)
	return nil
}

// The clock in a synctest bubble is a fake one.
func TestTheNextReconcileOfAClusterWaitsByItsSize(t *testing.T) {
	for name, c := range map[string]struct {
		machines int
		err      error
		pause    time.Duration
	}{
		"no Machines":    {0, nil, 0},
		"20 Machines":    {20, nil, 40 * time.Millisecond},
		"500 Machines":   {500, nil, time.Second},
		"5000 Machines":  {5000, nil, 5 * time.Second},
		"after an error": {500, errors.New("etcd is slow"), 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			ran := map[string]int{}
			r := pace.BySize(sized{machines: c.machines}, reconcile.Func(func(_ context.Context, req reconcile.Request) (reconcile.Result, error) {
				ran[req.Name]++
				return reconcile.Result{RequeueAfter: time.Hour}, c.err
			}))
			want := func(cluster string, runs int, requeue time.Duration) {
				t.Helper()
				result, err := r.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKey{Name: cluster}})
				if ran[cluster] != runs || result.RequeueAfter != requeue || !errors.Is(err, c.err) {
					t.Errorf("%s: %s ran %d times, and returned %+v, %v", name, cluster, ran[cluster], result, err)
				}
			}
			want("prod", 1, time.Hour)
			want("other", 1, time.Hour)
			if c.pause > 0 {
				want("prod", 1, c.pause)
				time.Sleep(c.pause)
			}
			want("prod", 2, time.Hour)
		})
	}
}
