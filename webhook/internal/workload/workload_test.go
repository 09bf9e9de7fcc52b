package workload

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

var prod = client.ObjectKey{Namespace: "fleet", Name: "prod"}

// connection stands in for Cluster API's cluster cache. Its config is nil while it isn't connected.
type connection struct {
	clustercache.ClusterCache
	workload client.Client
	config   *rest.Config
}

func newConnection() *connection {
	scheme := inventory.NewScheme()
	return &connection{config: &rest.Config{}, workload: fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).Build()}
}

func (c *connection) GetClient(ctx context.Context, cluster client.ObjectKey) (client.Client, error) {
	_, err := c.GetRESTConfig(ctx, cluster)
	return c.workload, err
}

func (c *connection) GetUncachedClient(ctx context.Context, cluster client.ObjectKey) (client.Client, error) {
	return c.GetClient(ctx, cluster)
}

func (c *connection) GetRESTConfig(context.Context, client.ObjectKey) (*rest.Config, error) {
	if c.config == nil {
		return nil, clustercache.ErrClusterNotConnected
	}
	return c.config, nil
}

func (c *connection) GetHealthCheckingState(context.Context, client.ObjectKey) clustercache.HealthCheckingState {
	return clustercache.HealthCheckingState{}
}

// watching returns Clusters that watch an API server with these Pods. They trim the annotations off each object.
func watching(t *testing.T, pods ...runtime.Object) (*Clusters, *connection, *apiServer) {
	api, c := startAPIServer(someNodes(1), pods), newConnection()
	t.Cleanup(api.Close)
	c.config = api.config()
	clusters := NewClusters(c)
	clusters.readerOf, clusters.trim = clusters.watch, func(object any) (any, error) {
		object.(client.Object).SetAnnotations(nil)
		return object, nil
	}
	t.Cleanup(func() { must(t, clusters.Start(t.Context())) }) // The context has ended, so this ends the watches.
	return clusters, c, api
}

func pod(namespace, name, node string) *corev1.Pod {
	return &corev1.Pod{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"},
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app": name}, Annotations: map[string]string{"large": "text"}},
		Spec:       corev1.PodSpec{NodeName: node},
	}
}

func podNames(t *testing.T, cached client.Reader, options ...client.ListOption) string {
	t.Helper()
	pods, err := podstate.List(t.Context(), cached, options...)
	must(t, err)
	var names []string
	for _, pod := range pods {
		names = append(names, pod.Name)
	}
	return strings.Join(names, " ")
}

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	if wait.PollUntilContextTimeout(t.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) { return done(), nil }) != nil {
		t.Fatalf("it never came true that %s", what)
	}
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

func TestReadsSelectAsTheAPIServerWould(t *testing.T) {
	clusters, _, _ := watching(t, pod("one", "a", "left"), pod("one", "b", "right"), pod("two", "c", "left"), pod("two", "d", ""))
	cached := clusters.For("first").Connect(t.Context(), prod).Cached
	for want, options := range map[string][]client.ListOption{
		"a b c d": nil,
		"a b":     {client.InNamespace("one")},
		"a c":     {client.MatchingFields{podstate.NodeField: "left"}},
		"d":       {client.MatchingFields{podstate.NodeField: ""}},
		"c":       {client.MatchingFields{podstate.NodeField: "left"}, client.InNamespace("two")},
		"b":       {client.MatchingLabels{"app": "b"}},
	} {
		if got := podNames(t, cached, options...); got != want {
			t.Errorf("%v selects %q, want %q", options, got, want)
		}
	}

	got, want := &corev1.Pod{}, pod("one", "a", "left")
	want.Annotations = nil
	for range 2 {
		must(t, cached.Get(t.Context(), client.ObjectKeyFromObject(want), got))
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		got.Labels["app"] = "changed by a reader"
	}
	var nodes corev1.NodeList
	must(t, cached.List(t.Context(), &nodes))
	node := someNodes(1)[0].(*corev1.Node)
	node.Annotations = nil
	if diff := cmp.Diff([]corev1.Node{*node}, nodes.Items); diff != "" {
		t.Error(diff)
	}
	if err := cached.Get(t.Context(), client.ObjectKey{Namespace: "two", Name: "a"}, got); !apierrors.IsNotFound(err) {
		t.Errorf("reading a missing Pod: %v", err)
	}
	if cached.List(t.Context(), &corev1.PodList{}, client.MatchingFields{"status.phase": "Running"}) == nil {
		t.Error("a field that has no index was ignored")
	}
}

func TestAChangeShowsAndQueuesTheCluster(t *testing.T) {
	clusters, _, api := watching(t)
	w, queue := clusters.For("first"), workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[ctrl.Request]())
	defer queue.ShutDown()
	must(t, w.log.start(t.Context(), queue))
	cached := w.Connect(t.Context(), prod).Cached
	wantQueued := func(pods string) {
		t.Helper()
		eventually(t, "the Cluster is queued", func() bool { return queue.Len() == 1 })
		request, _ := queue.Get()
		queue.Done(request)
		if got := podNames(t, cached); got != pods {
			t.Fatalf("the Pods are %q, want %q", got, pods)
		}
	}

	podNames(t, cached)
	wantQueued("")
	api.podEvents <- event(watch.Added, pod("one", "a", "left"))
	wantQueued("a")
	api.podEvents <- event(watch.Deleted, pod("one", "a", "left"))
	wantQueued("")
}

func TestAKindThatNeverArrivesIsUnreachableForTheRestOfTheCheck(t *testing.T) {
	clusters, _, _ := watching(t)
	cached := clusters.For("first").Connect(t.Context(), prod).Cached
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	first := cached.List(ended, &corev1.ServiceList{})
	if second := cached.List(t.Context(), &corev1.ServiceList{}); !errors.Is(first, steps.ErrUnreachable) || !errors.Is(second, first) {
		t.Errorf("got %v, and then %v", first, second)
	}
}

func TestOnlyWhatWasReadBringsAnotherCheck(t *testing.T) {
	clusters, _, _ := watching(t)
	w := clusters.For("first")
	lookAt(t, w, "only")
	for node, want := range map[string]bool{"only": true, "other": false} {
		if got := w.log.wasRead(prod, schema.GroupKind{Kind: "Pod"}, pod("ns", "pod", node)); got != want {
			t.Errorf("a Pod on %s: %t", node, got)
		}
		if got := w.log.wasRead(prod, schema.GroupKind{Kind: "Node"}, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}); got != want {
			t.Errorf("the Node %s: %t", node, got)
		}
	}
	w.Finish(prod)
	if w.log.uses(prod) {
		t.Error("after a check that read nothing, the Cluster is still in use")
	}
}

func TestAWatchEndsSomeTimeAfterItsLastReaderOrWithItsConnection(t *testing.T) {
	clusters, c, api := watching(t)
	first, second := clusters.For("first"), clusters.For("second")
	want := func(sweeps, watches int, when string) {
		t.Helper()
		for range sweeps {
			clusters.sweep(t.Context())
		}
		if got := len(clusters.wanted[prod].watches); got != watches {
			t.Fatalf("%s, %d kinds are watched, not %d", when, got, watches)
		}
		eventually(t, "the API server has as many "+when, func() bool { return int(api.watches.Load()) == watches })
	}

	lookAt(t, first, "a")
	lookAt(t, second, "b")
	first.Finish(prod)
	want(3, 2, "while one controller reads")
	second.Connect(t.Context(), prod)
	second.Finish(prod)
	want(1, 2, "just after a check that read nothing")
	want(1, 0, "later")
	lookAt(t, first, "a")
	want(0, 2, "at the next read")

	lost := first.Connect(t.Context(), prod).Cached
	podNames(t, lost)
	c.config = api.config()
	lookAt(t, first, "a")
	want(0, 2, "on a new connection")
	if err := lost.List(t.Context(), &corev1.PodList{}); !errors.Is(err, steps.ErrUnreachable) {
		t.Errorf("reading through the lost connection: %v", err)
	}
	c.config = nil
	want(1, 0, "with no connection")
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
