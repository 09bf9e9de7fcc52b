package verdict

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/utils/clock"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// acting is the Machine "only", whose action runs in the background as it does in the server.
type acting struct {
	*fleet
	// api is the management cluster, whatever the reconciler is given.
	api   client.WithWatch
	woken chan struct{}
	posts atomic.Int32
}

// newActing goes as far as having the action's start written down.
func newActing(t *testing.T, action func(url string) v1alpha1.Step) *acting {
	a := &acting{}
	endpoint := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { a.posts.Add(1) }))
	t.Cleanup(endpoint.Close)
	a.fleet = newFleet(t, afterCreate(good, action(endpoint.URL)))
	a.must(a.engine.AllowedURLs.Set(endpoint.URL))
	a.api, a.engine.Live = a.client.(client.WithWatch), a.client
	a.restart()
	a.addNewborn("only")
	a.check()
	a.wait(time.Second)
	return a
}

func register(url string) v1alpha1.Step {
	return v1alpha1.Step{Name: "register", HTTP: &v1alpha1.HTTPStep{Method: v1alpha1.HTTPMethodPost, Endpoint: v1alpha1.Endpoint{URL: url}}}
}

// restart loses all that the server has in memory.
func (a *acting) restart() {
	woken := make(chan struct{}, 8)
	a.woken, a.client = woken, a.api
	a.written = cache.NewExpiringWithClock(a.engine.Clock.(clock.Clock))
	a.engine.Background = steps.NewBackground(a.t.Context(), a.engine.Clock, 1, func(client.ObjectKey) { woken <- struct{}{} })
}

// act checks once, and waits for what that starts in the background.
func (a *acting) act() {
	a.t.Helper()
	a.check()
	select {
	case <-a.woken:
	case <-time.After(time.Minute):
		a.t.Fatal("nothing was started")
	}
}

// lagBehind restarts the server with a cache that shows the Machine as it was, and lets it try what it then would.
func (a *acting) lagBehind(was *clusterv1.Machine) {
	a.t.Helper()
	a.restart()
	a.client = lagging{a.api, []clusterv1.Machine{*was}}
	a.act()
}

func (a *acting) wantPosts(want int32) {
	a.t.Helper()
	if got := a.posts.Load(); got != want {
		a.t.Fatalf("%d POSTs were sent, not %d", got, want)
	}
}

func TestAPostIsWrittenDownThoughNoCheckComesToItsStep(t *testing.T) {
	for name, obstruct := range map[string]func(*acting){
		"a step before it fails":       func(a *acting) { a.breakNode("only") },
		"the workload cluster is away": func(a *acting) { a.down = true },
		"a move pauses the Cluster":    func(a *acting) { a.annotateOwner(clusterv1.PausedAnnotation) },
	} {
		t.Run(name, func(t *testing.T) {
			a := newActing(t, register)
			a.act()
			obstruct(a)
			a.check()

			a.restart()
			a.down, a.kcp.Annotations = false, nil
			a.must(errors.Join(a.client.Update(t.Context(), a.kcp), a.workload.Update(t.Context(), a.goodNode())))
			a.want("only", passed)
			a.wantPosts(1)
		})
	}
}

func (a *acting) goodNode() *corev1.Node {
	node := &corev1.Node{}
	a.must(a.workload.Get(a.t.Context(), client.ObjectKey{Name: "only"}, node))
	node.Labels["ok"] = ""
	return node
}

func TestAPostIsNotForgottenWhileItCannotBeWrittenDown(t *testing.T) {
	a := newActing(t, register)
	a.act()
	a.client = interceptor.NewClient(a.api, interceptor.Funcs{
		Patch: func(context.Context, client.WithWatch, client.Object, client.Patch, ...client.PatchOption) error {
			return errors.New("the API server is down")
		},
	})
	if _, err := a.Reconcile(t.Context(), ctrl.Request{NamespacedName: prod}); err == nil {
		t.Fatal("nothing was to be written")
	}
	a.wait(3 * time.Hour)
	a.client = a.api
	a.addNewborn("another") // Its call has old results swept away.
	a.client = lagging{a.api, []clusterv1.Machine{*a.machine("another")}}
	a.check()
	a.wait(time.Second)
	a.client = lagging{a.api, []clusterv1.Machine{*a.machine("another")}}
	a.act()

	a.client = a.api
	a.want("only", passed)
	a.wantPosts(2)
}

func TestANewLeaderWhoseCacheLagsSendsNoPostAgain(t *testing.T) {
	a := newActing(t, register)
	begun := a.machine("only")
	a.act()
	a.want("only", passed)
	a.lagBehind(begun)
	a.wantPosts(1)
}

func TestANewLeaderWhoseCacheLagsMakesNoJobAgain(t *testing.T) {
	a := newActing(t, func(string) v1alpha1.Step { return smoke })
	begun := a.machine("only")
	a.act()
	var jobs batchv1.JobList
	a.must(a.workload.List(t.Context(), &jobs))
	jobs.Items[0].Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	a.must(a.workload.Status().Update(t.Context(), &jobs.Items[0]))
	a.wantJobs(0)
	a.lagBehind(begun)
	a.wantJobs(0)
}
