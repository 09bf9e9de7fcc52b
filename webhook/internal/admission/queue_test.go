package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// crowd is a scene whose server is stuck in a read, so that the requests which arrive meanwhile make up its next round.
// It needs a synctest bubble.
type crowd struct {
	*scene
	handler *guard
	writes  atomic.Int32
	unstick chan struct{}
	running sync.WaitGroup
}

func newCrowd(s *scene) *crowd {
	c := &crowd{scene: s, unstick: make(chan struct{})}
	s.faults.Get = func(ctx context.Context, live client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
		<-c.unstick
		return live.Get(ctx, key, object)
	}
	if s.faults.SubResourcePatch == nil {
		s.faults.SubResourcePatch = func(ctx context.Context, live client.Client, _ string, record client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			c.writes.Add(1)
			return live.Status().Patch(ctx, record, patch)
		}
	}
	c.handler = s.guard()
	c.dryRun = true
	c.send(s.t.Context(), "a")
	c.dryRun = false
	return c
}

// send returns once the DELETE waits. Its response is there after finish.
func (c *crowd) send(ctx context.Context, name string) *admission.Response {
	request, response := c.deletionOf(name), &admission.Response{}
	c.running.Go(func() { *response = (&admission.Webhook{Handler: c.handler}).Handle(ctx, request) })
	synctest.Wait()
	return response
}

func (c *crowd) finish() {
	close(c.unstick)
	c.running.Wait()
	synctest.Wait()
	if len(c.handler.queue.waiting) > 0 {
		c.t.Errorf("the queue is left with %v", c.handler.queue.waiting)
	}
}

// grow makes the pool one of 100 outdated Machines, of which 10 may go.
func (s *scene) grow(edit func(*v1alpha1.RolloutGateSpec)) []string {
	names, like := []string{"a", "b"}, s.read().Owner(mdRef).Machine("a")
	for len(names) < 100 {
		m := like.DeepCopy()
		m.Name, m.ResourceVersion = fmt.Sprint("old-", len(names)), ""
		m.UID, names = types.UID(m.Name), append(names, m.Name)
		s.must(s.client.Create(s.t.Context(), m))
	}
	change(s, "md", &clusterv1.MachineDeployment{}, func(md *clusterv1.MachineDeployment) { md.Spec.Replicas = new(int32(100)) })
	change(s, "prod", s.gate, func(g *v1alpha1.RolloutGate) { edit(&g.Spec) })
	return names
}

func TestOfAHundredDeletionsAtOnceExactlyThoseWithRoomAreAdmitted(t *testing.T) {
	for name, c := range map[string]struct {
		gate func(*v1alpha1.RolloutGateSpec)
		// lists includes the one that was stuck.
		lists int32
	}{
		"by the floor": {func(g *v1alpha1.RolloutGateSpec) { g.MinServing.Workers = new(intstr.FromInt32(91)) }, 2},
		"by maxDeleting": {func(g *v1alpha1.RolloutGateSpec) {
			g.MinServing.Workers, g.MaxDeleting = new(intstr.FromInt32(0)), new(int32(10))
		}, 3},
	} {
		synctest.Test(t, func(t *testing.T) {
			s := newScene(t)
			names, crowd := s.grow(c.gate), newCrowd(s)
			var responses []*admission.Response
			for _, name := range names {
				responses = append(responses, crowd.send(t.Context(), name))
			}
			crowd.finish()

			for i, response := range responses {
				if want := i < 10; response.Allowed != want || !want && response.Result.Code != http.StatusForbidden {
					t.Errorf("%s: %s got %+v", name, names[i], response.Result)
				}
			}
			if got := s.reserved(); !slices.Equal(got, names[:10]) {
				t.Errorf("%s: the reservations are %v", name, got)
			}
			if s.machineLists.Load() != c.lists || crowd.writes.Load() != 1 {
				t.Errorf("%s: %d lists and %d writes, want %d and 1", name, s.machineLists.Load(), crowd.writes.Load(), c.lists)
			}
		})
	}
}

func TestADeletionIsNeverDecidedOnAReadFromBeforeItArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		crowd := newCrowd(s) // The stuck read has listed the Machines already.
		change(s, "c", &clusterv1.Machine{}, func(m *clusterv1.Machine) { m.Status.Conditions[2].Status = "False" })
		response := crowd.send(t.Context(), "a")
		if crowd.finish(); response.Allowed {
			t.Error("the deletion was admitted on the word of a Machine that had failed")
		}
	})
}

func TestACallerThatGivesUpTakesNoRoomAndFailsNobodyElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		crowd := newCrowd(s)
		ctx, cancel := context.WithCancel(t.Context())
		a, b := crowd.send(ctx, "a"), crowd.send(t.Context(), "b")
		cancel()
		if crowd.finish(); a.Allowed || !b.Allowed || !slices.Equal(s.reserved(), []string{"b"}) {
			t.Errorf("a got %+v, b got %+v, and the reservations are %v", a.Result, b.Result, s.reserved())
		}
	})
}

func TestDryRunsReserveNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		crowd := newCrowd(s)
		s.dryRun = true
		a := crowd.send(t.Context(), "a")
		s.dryRun = false
		b := crowd.send(t.Context(), "b")
		if crowd.finish(); !a.Allowed || !b.Allowed || !slices.Equal(s.reserved(), []string{"b"}) {
			t.Errorf("a got %+v, b got %+v, and the reservations are %v", a.Result, b.Result, s.reserved())
		}
	})
}

func TestADeletionThatLosesARaceToAnotherReplicaIsDecidedAgain(t *testing.T) {
	s := newScene(t)
	other, b := s.guard(), s.deletionOf("b")
	race := sync.OnceValue(func() bool { return other.Handle(t.Context(), b).Allowed })
	s.faults.SubResourcePatch = func(ctx context.Context, live client.Client, _ string, record client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
		race()
		return live.Status().Patch(ctx, record, patch)
	}
	a := s.guard().Handle(t.Context(), s.deletionOf("a"))
	if a.Result.Code != http.StatusForbidden || !race() || !slices.Equal(s.reserved(), []string{"b"}) {
		t.Errorf("a got %+v, b may go: %t, and the reservations are %v", a.Result, race(), s.reserved())
	}
}

func TestAWriteThatFailsKeepsOnlyTheMachinesThatNeededIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		s.faults.SubResourcePatch = func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
			return errors.New("etcd is full")
		}
		change(s, "b", &clusterv1.Machine{}, func(m *clusterv1.Machine) {
			metav1.SetMetaDataAnnotation(&m.ObjectMeta, v1alpha1.OverrideAnnotation, "disk")
		})
		crowd := newCrowd(s)
		a, b := crowd.send(t.Context(), "a"), crowd.send(t.Context(), "b")
		if crowd.finish(); a.Allowed || !strings.Contains(a.Result.Message, "etcd is full") || !b.Allowed {
			t.Errorf("a got %+v, and the exempt b got %+v", a.Result, b.Result)
		}
	})
}

func TestAConflictThatNeverEndsIsRetriedEverMoreSlowly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		s.faults.SubResourcePatch = func(context.Context, client.Client, string, client.Object, client.Patch, ...client.SubResourcePatchOption) error {
			return apierrors.NewConflict(schema.GroupResource{}, "md", errors.New("it has changed"))
		}
		response := s.guard().Handle(t.Context(), s.deletionOf("a"))
		if lists := s.machineLists.Load(); response.Allowed || lists > 50 {
			t.Errorf("got %+v after %d lists", response.Result, lists)
		}
		time.Sleep(time.Second) // The bubble's clock moves at once, and the queue's last pause ends.
	})
}

func TestAPanicReachesEveryRequestOfItsRoundAndNoLaterOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newScene(t)
		var once sync.Once
		s.faults.SubResourcePatch = func(ctx context.Context, live client.Client, _ string, record client.Object, patch client.Patch, _ ...client.SubResourcePatchOption) error {
			once.Do(func() { panic("a bug") })
			return live.Status().Patch(ctx, record, patch)
		}
		crowd := newCrowd(s)
		responses := []*admission.Response{crowd.send(t.Context(), "a"), crowd.send(t.Context(), "b")}
		crowd.finish()
		for _, response := range responses {
			if response.Allowed || !strings.Contains(response.Result.Message, "a bug") {
				t.Errorf("got %+v, want the panic", response.Result)
			}
		}
		if later := crowd.handler.Handle(t.Context(), s.deletionOf("a")); !later.Allowed {
			t.Errorf("a later deletion got %+v", later.Result)
		}
	})
}

func TestAGroupThatARoundHasOnlyClaimedIsGivenToNoOtherRequestOfThatRound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSharedGroups(t)
		unstick, b := make(chan struct{}), infraMachineOf("b")
		server := infraStamper{s.replica(interceptor.Funcs{
			Get: func(ctx context.Context, live client.WithWatch, key client.ObjectKey, object client.Object, _ ...client.GetOption) error {
				<-unstick
				return live.Get(ctx, key, object)
			},
			// Another replica gives pg-a to b, just before this one records its own claim.
			Create: func(ctx context.Context, live client.WithWatch, record client.Object, _ ...client.CreateOption) error {
				s.admit(infraStamper{s.replica(interceptor.Funcs{})}, b, false)
				return live.Create(ctx, record)
			},
		})}
		var running sync.WaitGroup
		for range 3 {
			running.Go(func() {
				a := infraMachineOf("a")
				s.admit(server, a, false)
				s.want(a, "1 pg-b applied pg-b")
			})
			synctest.Wait()
		}
		close(unstick)
		running.Wait()
	})
}
