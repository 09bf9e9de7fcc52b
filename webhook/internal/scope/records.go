package scope

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// afterReservation is how long a controller leaves a reservation alone. The deletion that follows normally
// queues it sooner. A write of the record before then would send the next deletion to a live read.
const afterReservation = time.Second

// Records queues the Cluster of a MachineRollout that has changed.
type Records struct{ handler.EventHandler }

// NewRecords returns the handler.
func NewRecords() Records { return Records{handler.EnqueueRequestsFromMapFunc(ClusterOf)} }

// Update implements handler.EventHandler.
func (r Records) Update(ctx context.Context, e event.UpdateEvent, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	if !onlyReserves(e.ObjectOld.(*v1alpha1.MachineRollout), e.ObjectNew.(*v1alpha1.MachineRollout)) {
		r.EventHandler.Update(ctx, e, queue)
		return
	}
	for _, request := range ClusterOf(ctx, e.ObjectNew) {
		queue.AddAfter(request, afterReservation)
	}
}

func onlyReserves(before, after *v1alpha1.MachineRollout) bool {
	rest := *after
	rest.ResourceVersion, rest.Status.Reservations = before.ResourceVersion, before.Status.Reservations
	return len(after.Status.Reservations) > len(before.Status.Reservations) && equality.Semantic.DeepEqual(before, &rest)
}
