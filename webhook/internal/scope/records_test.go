package scope

import (
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// The clock in a synctest bubble is a fake one.
func TestOnlyANewReservationQueuesItsClusterLate(t *testing.T) {
	reserve := func(s *v1alpha1.MachineRolloutStatus) {
		s.Reservations = append(s.Reservations, v1alpha1.Reservation{Machine: "b"})
	}
	for name, c := range map[string]struct {
		change func(*v1alpha1.MachineRolloutStatus)
		want   time.Duration
	}{
		"a reservation":           {reserve, afterReservation},
		"one with another change": {func(s *v1alpha1.MachineRolloutStatus) { reserve(s); s.Phase = v1alpha1.PhaseHeld }, 0},
		"one that is taken back":  {func(s *v1alpha1.MachineRolloutStatus) { s.Reservations = nil }, 0},
	} {
		synctest.Test(t, func(t *testing.T) {
			before := &v1alpha1.MachineRollout{Status: v1alpha1.MachineRolloutStatus{Reservations: []v1alpha1.Reservation{{Machine: "a"}}}}
			before.Labels, before.ResourceVersion = map[string]string{clusterv1.ClusterNameLabel: "prod"}, "1"
			after, began := before.DeepCopy(), time.Now()
			after.ResourceVersion = "2"
			c.change(&after.Status)

			queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
			defer queue.ShutDown()
			NewRecords().Update(t.Context(), event.UpdateEvent{ObjectOld: before, ObjectNew: after}, queue)
			if request, _ := queue.Get(); request.Name != "prod" || time.Since(began) != c.want {
				t.Errorf("%s: %v is queued after %s", name, request, time.Since(began))
			}
		})
	}
}
