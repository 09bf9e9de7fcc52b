package workload

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

var prod = client.ObjectKey{Namespace: "fleet", Name: "prod"}

// connection stands in for Cluster API's cluster cache, which adds a watcher once.
type connection struct {
	clustercache.ClusterCache
	workload client.Client
	cache    *informertest.FakeInformers
}

func newConnection() *connection {
	scheme := inventory.NewScheme()
	return &connection{workload: fake.NewClientBuilder().WithScheme(scheme).
		WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).WithIndex(&corev1.Pod{}, podstate.NodeField, PodNode).Build()}
}

func (c *connection) GetClient(context.Context, client.ObjectKey) (client.Client, error) {
	return c.workload, nil
}

func (c *connection) GetUncachedClient(context.Context, client.ObjectKey) (client.Client, error) {
	return c.workload, nil
}

func (c *connection) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	return &rest.Config{}, nil
}

func (c *connection) GetHealthCheckingState(context.Context, client.ObjectKey) clustercache.HealthCheckingState {
	return clustercache.HealthCheckingState{}
}

func (c *connection) Watch(_ context.Context, _ client.ObjectKey, w clustercache.Watcher) error {
	if c.cache != nil {
		return nil
	}
	c.cache = &informertest.FakeInformers{}
	return w.Watch(c.cache)
}

// lookAt is one check that reads a Node and its Pods.
func lookAt(t *testing.T, w *Workloads, node string) {
	t.Helper()
	defer w.Finish(prod)
	cached := w.Connect(t.Context(), prod).Cached
	if err := client.IgnoreNotFound(cached.Get(t.Context(), client.ObjectKey{Name: node}, &corev1.Node{})); err != nil {
		t.Fatal(err)
	}
	if err := cached.List(t.Context(), &corev1.PodList{}, client.MatchingFields{podstate.NodeField: node}); err != nil {
		t.Fatal(err)
	}
}

func TestOnlyWhatWasReadBringsAnotherCheck(t *testing.T) {
	w := NewClusters(newConnection()).For("first")
	lookAt(t, w, "only")
	for node, want := range map[string]bool{"only": true, "other": false} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pod"}, Spec: corev1.PodSpec{NodeName: node}}
		if got := w.watches.wasRead(prod, schema.GroupKind{Kind: "Pod"}, pod); got != want {
			t.Errorf("a Pod on %s: %t", node, got)
		}
		if got := w.watches.wasRead(prod, schema.GroupKind{Kind: "Node"}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}); got != want {
			t.Errorf("the Node %s: %t", node, got)
		}
	}
	if w.Finish(prod); len(w.watches.reads) > 0 {
		t.Errorf("after a check that read nothing, it wakes for %v", w.watches.reads)
	}
}

func TestAWatchEndsSomeTimeAfterItsLastReader(t *testing.T) {
	c := newConnection()
	clusters := NewClusters(c)
	first, second := clusters.For("first"), clusters.For("second")
	want := func(sweeps, watches int, when string) {
		t.Helper()
		for range sweeps {
			clusters.sweep(t.Context())
		}
		if got := len(c.cache.InformersByGVK); got != watches {
			t.Fatalf("%s, %d kinds are watched, not %d", when, got, watches)
		}
	}

	lookAt(t, first, "a")
	lookAt(t, second, "b")
	first.Finish(prod)
	want(3, 2, "while one controller reads")
	second.Finish(prod)
	want(1, 2, "just after that")
	want(1, 0, "later")
	lookAt(t, first, "a")
	want(0, 2, "at the next read")
}

func TestAConnectionIsWantedWhileSomeCheckAsksForIt(t *testing.T) {
	clusters := NewClusters(newConnection())
	w := clusters.For("first")
	want := func(sweeps int, wanted bool, when string) {
		t.Helper()
		for range sweeps {
			clusters.sweep(t.Context())
		}
		if clusters.wants(prod) != wanted {
			t.Fatalf("%s, wanted isn't %t", when, wanted)
		}
	}

	want(0, false, "at first")
	w.Connect(t.Context(), prod)
	w.Finish(prod)
	want(3, true, "after a check that could read nothing")
	w.Finish(prod)
	want(1, true, "just after one that did without it")
	want(1, false, "later")
}

// The clock in a synctest bubble is a fake one.
func TestACheckWaitsOnceForAConnectionThatIsNeverTried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		clusters, began := NewClusters(newConnection()), time.Now()
		clusters.connector = workqueue.NewTyped[ctrl.Request]()
		defer clusters.connector.ShutDown()
		w := clusters.For("first")
		w.Connect(t.Context(), prod)
		w.Connect(t.Context(), prod)
		if waited := time.Since(began); waited != firstTry || clusters.connector.Len() != 1 || !w.Untried(t.Context(), prod) {
			t.Errorf("it waited for %s, and queued %d Clusters", waited, clusters.connector.Len())
		}
	})
}
