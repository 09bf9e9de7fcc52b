//go:build slow

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// installedLab starts a lab for one test, with the server in it.
func installedLab(t *testing.T, args ...string) *site {
	t.Helper()
	own := ownLab(t)
	if err := own.install(t.Context(), args...); err != nil {
		t.Fatal(err)
	}
	return own
}

// post is an action for one Machine.
type post struct{ step, machine string }

// registrar is an inventory that Machines are registered with and retired from. It counts what it receives.
type registrar struct {
	*httptest.Server

	mu sync.Mutex
	// keys has the idempotency key of every call.
	keys map[post][]string
	// draining makes the step "drained" fail.
	draining bool
	// losing leaves the first call of each action unanswered, and unanswered counts those under way.
	losing     bool
	unanswered int
}

func newRegistrar(t *testing.T) *registrar {
	r := &registrar{keys: map[post][]string{}}
	r.Server = httptest.NewServer(r)
	t.Cleanup(r.Close)
	return r
}

func (r *registrar) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if request.Method == http.MethodGet {
		if r.draining {
			w.WriteHeader(http.StatusConflict)
		}
		return
	}
	// Only once the body is read to its end does the request's context end with the caller.
	body, err := io.ReadAll(request.Body)
	var about struct{ Step, Machine string }
	if errors.Join(err, json.Unmarshal(body, &about)) != nil {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	p := post{about.Step, about.Machine}
	r.keys[p] = append(r.keys[p], request.Header.Get("Idempotency-Key"))
	if r.losing && len(r.keys[p]) == 1 {
		r.unanswered++
		r.mu.Unlock()
		<-request.Context().Done()
		r.mu.Lock()
		r.unanswered--
	}
}

func (r *registrar) with(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *registrar) calls(p post) (n int) {
	r.with(func() { n = len(r.keys[p]) })
	return n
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

// ordeal rolls out a control plane of one and the pool md, of one, again and again under a registrar's steps.
type ordeal struct {
	*story
	registrar *registrar
	// generation is that of the running or last rollout, and originals are the Machines that it replaces.
	generation int
	originals  map[string]fixture.Machines
}

func newOrdeal(s *story, r *registrar, edits ...func(*v1alpha1.RolloutGate)) *ordeal {
	s.t.Helper()
	o := &ordeal{story: s, registrar: r, generation: 1}
	s.applyGate(append(edits, r.steps)...)
	o.waitAtRest()
	return o
}

func (o *ordeal) rolled() []owner { return []owner{o.controlPlane(), o.pool("md")} }

func (o *ordeal) imageOf(of owner) string { return fmt.Sprintf("%s-%d", of.Pool, o.generation) }

func (o *ordeal) waitAtRest() {
	o.t.Helper()
	for _, each := range o.rolled() {
		each.waitEach("is a guarded incumbent that has passed", func(m *fixture.Machine) error {
			return errors.Join(
				equal("guarded", m.Labels[v1alpha1.GuardedLabel], "true"),
				equal("the role", m.Labels[v1alpha1.RoleLabel], string(v1alpha1.RoleIncumbent)),
				equal("the generation", m.Labels[v1alpha1.GenerationLabel], strconv.Itoa(o.generation)),
				stepped{o.story, m.Name}.shows("True Passed")(o.t.Context()),
			)
		})
		each.waitPhase(v1alpha1.PhaseIdle)
	}
}

// roll starts the next rollout, after prepare has been told the workers' new image.
func (o *ordeal) roll(prepare func(workerImage string)) {
	o.t.Helper()
	o.generation++
	o.originals = o.livingMachines()
	prepare(o.imageOf(o.pool("md")))
	for _, each := range o.rolled() {
		o.eventually(each.Name+" has a new image", func(ctx context.Context) error { return each.SetImage(ctx, o.imageOf(each)) })
	}
}

// hold takes the next rollout to a hold of each kind, with the actions before them done: the
// new worker fails a step, and the old control-plane Machine waits to be drained.
func (o *ordeal) hold() {
	o.t.Helper()
	o.registrar.with(func() { o.registrar.draining = true })
	o.roll(func(image string) {
		if o.real != nil {
			o.real.Hosts.Change(image, failing(daemons.NodeAgent))
		} else {
			o.breakOn(image)
		}
	})
	o.waitHeld()
}

// waitHeld waits until the records and the webhook tell of both holds.
func (o *ordeal) waitHeld() {
	o.t.Helper()
	for each, cause := range map[owner]string{o.controlPlane(): "drained: ", o.pool("md"): daemons.NodeAgent} {
		each.waitHeldBy(cause)
		o.waitRefusal(o.originals[each.Name][0].Name, cause)
		o.must(each.keeps(o.originals[each.Name])(o.t.Context()))
	}
}

// waitRefusal waits until a dry run of a Machine's deletion is refused with a text.
func (s *story) waitRefusal(machine, text string) {
	s.t.Helper()
	s.eventually(fmt.Sprintf("deleting %s is refused with %q", machine, text), func(ctx context.Context) error {
		if err := s.cluster.DeleteMachine(ctx, machine, client.DryRunAll); err == nil || !strings.Contains(err.Error(), text) {
			return fmt.Errorf("the answer is: %s", fmt.Sprint(err))
		}
		return nil
	})
}

// suffer brings a fault upon a hold, and requires that no deletion would be admitted at any time until the hold is back.
func (o *ordeal) suffer(name string, fault func()) {
	o.t.Helper()
	o.t.Logf("fault: %s", name)
	ctx, stop := context.WithCancel(o.t.Context())
	var asking sync.WaitGroup
	defer asking.Wait()
	defer stop()
	for _, each := range o.rolled() {
		asking.Go(func() {
			machine := o.originals[each.Name][0].Name
			for ticks := time.Tick(500 * time.Millisecond); ctx.Err() == nil; <-ticks {
				if o.cluster.DeleteMachine(ctx, machine, client.DryRunAll) == nil {
					o.t.Errorf("%s could have been deleted during the fault: %s", machine, name)
					return
				}
			}
		})
	}
	fault()
	o.waitHeld()
}

// release ends both holds.
func (o *ordeal) release() {
	o.t.Helper()
	o.registrar.with(func() { o.registrar.draining = false })
	if o.real != nil {
		o.real.Hosts.Change(o.imageOf(o.pool("md")), working(daemons.NodeAgent))
	} else {
		o.mend()
	}
}

// finish waits for the rollout's end, and requires that each of its actions was called so often, under one key of its own.
func (o *ordeal) finish(atLeast, atMost int) {
	o.t.Helper()
	var actions []post
	for _, each := range o.rolled() {
		each.waitRolledOut()
		actions = append(actions, post{"retire", o.originals[each.Name][0].Name}, post{"register", each.machines()[0].Name})
	}
	o.waitAtRest()

	o.registrar.with(func() {
		all := sets.New[string]()
		for _, p := range actions {
			keys := o.registrar.keys[p]
			o.t.Logf("%s for %s was called %d times", p.step, p.machine, len(keys))
			if len(keys) < atLeast || len(keys) > atMost || sets.New(keys...).Len() != 1 || all.HasAny(keys...) {
				o.t.Errorf("%s for %s came with the keys %q, want %d to %d times one of its own", p.step, p.machine, keys, atLeast, atMost)
			}
			all.Insert(keys...)
			delete(o.registrar.keys, p)
		}
		if len(o.registrar.keys) > 0 {
			o.t.Errorf("actions were called that this rollout had no need of: %v", o.registrar.keys)
		}
	})
}
