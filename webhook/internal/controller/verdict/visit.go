package verdict

import (
	"context"
	"sync"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// retrySoon is how soon to try again after a request to a workload cluster has failed.
const retrySoon = 5 * time.Second

// visit is one reconcile's way to the workload cluster, and when the next reconcile is due.
type visit struct {
	// connect connects when it is first called. The reconcile of a Cluster at rest never calls it.
	connect func() (connected steps.Workload, connecting bool)
	again   time.Duration
}

func newVisit(ctx context.Context, workloads *workload.Workloads, cluster client.ObjectKey) *visit {
	// Both results are taken at one moment. Otherwise a connection that is made in between would look like a failed try.
	return &visit{connect: sync.OnceValues(func() (steps.Workload, bool) {
		connected := workloads.Connect(ctx, cluster)
		return connected, connected.Live == nil && workloads.Untried(ctx, cluster)
	})}
}

func (v *visit) workload() steps.Workload {
	connected, _ := v.connect()
	return connected
}

// connecting is true until the first try to reach the workload cluster has ended.
func (v *visit) connecting() bool {
	_, connecting := v.connect()
	return connecting
}

func (v *visit) checkAgainIn(d time.Duration) { v.again = steps.Sooner(v.again, d) }
