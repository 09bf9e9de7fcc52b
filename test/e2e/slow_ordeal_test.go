//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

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
	r.follow(s)
	s.applyGate(append([]func(*v1alpha1.RolloutGate){r.steps}, edits...)...)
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
// new worker fails a step, and the old control-plane Machine waits to be drained. On the way, it does what is given.
func (o *ordeal) hold(onTheWay ...func()) {
	o.t.Helper()
	o.registrar.with(func() { o.registrar.draining = true })
	o.roll(func(image string) {
		if o.real != nil {
			o.real.Hosts.Change(image, failing(daemons.NodeAgent))
		} else {
			o.breakOn(image)
		}
	})
	for _, do := range onTheWay {
		do()
	}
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
		o.fix()
	}
}

// finish waits for the rollout's end. It requires that the registrar has done each of its actions once and no other,
// though it was called so often for each, and for the further actions as often as it took.
func (o *ordeal) finish(atLeast, atMost int, further ...post) {
	o.t.Helper()
	var wanted []post
	for _, each := range o.rolled() {
		each.waitRolledOut()
		wanted = append(wanted, post{"retire", o.originals[each.Name][0].Name}, post{"register", each.machines()[0].Name})
	}
	o.waitAtRest()

	for _, each := range o.rolled() {
		o.must(equal("that the registrar can tell what is written down", o.registrar.writtenDown(o.t.Context(), post{"register", each.machines()[0].Name}), true))
	}
	calls, done := o.registrar.takeLedger()
	for _, p := range wanted {
		o.t.Logf("%s for %s was called %d times", p.step, p.machine, calls[p])
		if calls[p] < atLeast || calls[p] > atMost {
			o.t.Errorf("%s for %s was called %d times, want %d to %d", p.step, p.machine, calls[p], atLeast, atMost)
		}
	}
	for _, p := range append(wanted, further...) {
		if done[p] != 1 {
			o.t.Errorf("%s for %s was done %d times", p.step, p.machine, done[p])
		}
		delete(calls, p)
	}
	if len(calls) > 0 {
		o.t.Errorf("actions were called that this rollout had no need of: %v", calls)
	}
}
