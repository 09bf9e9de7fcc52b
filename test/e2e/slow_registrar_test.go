//go:build slow

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// post is an action for one Machine.
type post struct{ step, machine string }

// registrar is an inventory that Machines are registered with and retired from. It acts once for each
// idempotency key, and fails the test if a POST comes whose success its Machine shows already.
type registrar struct {
	*httptest.Server
	t *testing.T

	mu sync.Mutex
	// machines reads the management cluster that has the Machines now.
	machines client.Reader
	// keys are all that it has seen. calls counts the POSTs for each action, and done those that had a new key.
	keys        sets.Set[string]
	calls, done map[post]int
	// draining makes the step "drained" fail.
	draining bool
	// losing leaves the first call of each action unanswered. Until withheld is closed, if it is set, so is every POST.
	losing   bool
	withheld chan struct{}
	// unanswered counts those that are under way.
	unanswered int
}

func newRegistrar(t *testing.T) *registrar {
	r := &registrar{t: t, keys: sets.New[string](), calls: map[post]int{}, done: map[post]int{}}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *registrar) follow(s *story) {
	r.with(func() { r.machines = client.NewNamespacedClient(s.client, s.cluster.Namespace) })
}

func (r *registrar) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	if request.Method == http.MethodPost {
		// Only once the body is read to its end does the request's context end with the caller.
		body, err := io.ReadAll(request.Body)
		var about struct{ Step, Machine string }
		if errors.Join(err, json.Unmarshal(body, &about)) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		r.receive(request.Context(), post{about.Step, about.Machine}, request.Header.Get("Idempotency-Key"))
	}
	r.with(func() {
		if r.draining && request.URL.Path == "/drained" {
			w.WriteHeader(http.StatusConflict)
		}
	})
}

// receive returns when the POST is to be answered.
func (r *registrar) receive(ctx context.Context, p post, key string) {
	if r.writtenDown(ctx, p) {
		r.t.Errorf("%s for %s came again after it was written down", p.step, p.machine)
	}
	var answer chan struct{}
	r.with(func() {
		if r.calls[p]++; !r.keys.Has(key) {
			r.keys.Insert(key)
			r.done[p]++
		}
		if answer = r.withheld; r.losing && r.calls[p] == 1 {
			answer = make(chan struct{})
		}
	})
	if answer == nil {
		return
	}
	r.with(func() { r.unanswered++ })
	defer r.with(func() { r.unanswered-- })
	select {
	case <-answer:
	case <-ctx.Done():
	}
}

// writtenDown reports whether a Machine is seen to say that an action is done.
func (r *registrar) writtenDown(ctx context.Context, p post) bool {
	var machines client.Reader
	r.with(func() { machines = r.machines })
	m := &clusterv1.Machine{}
	var memory struct {
		Steps map[string]struct{ Done string }
	}
	if machines.Get(ctx, client.ObjectKey{Name: p.machine}, m) != nil || json.Unmarshal([]byte(m.Annotations[v1alpha1.StepsAnnotation]), &memory) != nil {
		return false
	}
	for key, progress := range memory.Steps {
		if strings.HasSuffix(key, "/"+p.step+"/http") && progress.Done != "" {
			return true
		}
	}
	return false
}

func (r *registrar) with(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

// withhold leaves POSTs unanswered until answer is called.
func (r *registrar) withhold() { r.with(func() { r.withheld = make(chan struct{}) }) }

func (r *registrar) answer() {
	r.with(func() {
		close(r.withheld)
		r.withheld = nil
	})
}

// calling reports whether a POST waits for its answer.
func (r *registrar) calling() (calling bool) {
	r.with(func() { calling = r.unanswered > 0 })
	return calling
}

func (r *registrar) callsFor(p post) (n int) {
	r.with(func() { n = r.calls[p] })
	return n
}

// takeLedger returns the counts, and starts them over.
func (r *registrar) takeLedger() (calls, done map[post]int) {
	r.with(func() { calls, done, r.calls, r.done = r.calls, r.done, map[post]int{}, map[post]int{} })
	return calls, done
}

func (r *registrar) allowFlag() string { return "--allow-url=" + r.URL }

// steps gives a gate an action in each phase, and after each a step that can hold the Machine.
func (r *registrar) steps(gate *v1alpha1.RolloutGate) {
	call := func(name string, method v1alpha1.HTTPMethod) v1alpha1.Step {
		return v1alpha1.Step{Name: name, HTTP: &v1alpha1.HTTPStep{Method: method, Endpoint: v1alpha1.Endpoint{
			URL: r.URL + "/" + name, Interval: &metav1.Duration{Duration: time.Second}, Timeout: &metav1.Duration{Duration: time.Minute},
		}}}
	}
	gate.Spec.AfterCreate = append([]v1alpha1.Step{call("register", v1alpha1.HTTPMethodPost)}, gate.Spec.AfterCreate...)
	gate.Spec.BeforeDelete = []v1alpha1.Step{call("retire", v1alpha1.HTTPMethodPost), call("drained", v1alpha1.HTTPMethodGet)}
}
