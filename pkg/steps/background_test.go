package steps

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// slowScene runs one slow check, which the test answers by hand.
type slowScene struct {
	*scene
	answers chan result
	woken   chan client.ObjectKey
}

func newSlowScene(t *testing.T, step string) *slowScene {
	s := &slowScene{scene: newScene(t, "afterCreate: ["+step+"]"), answers: make(chan result), woken: make(chan client.ObjectKey, 8)}
	s.target.Memory = &Memory{}
	s.engine.Background = NewBackground(t.Context(), s.clock, 1, func(cluster client.ObjectKey) { s.woken <- cluster })
	return s
}

func (s *slowScene) poll(machine types.UID, want string) result {
	s.t.Helper()
	r := &run{Target: s.target, engine: s.engine, step: s.list()[0], now: s.clock.Now(), progress: &progress{}}
	r.Machine = r.Machine.DeepCopy()
	r.Machine.UID = machine
	res := r.poll(s.t.Context(), 10*time.Second, func(ctx context.Context) result {
		select {
		case res := <-s.answers:
			return res
		case <-ctx.Done():
			return result{}
		}
	})
	status, _ := res.state.condition()
	if got := string(status) + " " + res.why; got != want {
		s.t.Fatalf("got %q, want %q", got, want)
	}
	return res
}

func (s *slowScene) answer(res result) {
	s.t.Helper()
	select {
	case s.answers <- res:
		<-s.woken
	case <-time.After(time.Minute):
		s.t.Fatal("no check is under way")
	}
}

func (s *slowScene) wantUnderWay(want int) {
	s.t.Helper()
	got := 0
	s.engine.Background.mu.Lock()
	defer s.engine.Background.mu.Unlock()
	for _, p := range s.engine.Background.polls {
		if p.running {
			got++
		}
	}
	if got != want {
		s.t.Fatalf("%d checks are under way, not %d", got, want)
	}
}

func TestASlowLookKeepsItsResultOnlyWhileThatIsFresh(t *testing.T) {
	for name, outdate := range map[string]func(*slowScene){
		"nothing asked for a while": func(s *slowScene) { s.clock.Step(time.Minute) },
		"the gate changed":          func(s *slowScene) { s.gates[0].Generation++ },
		"an action was done":        func(s *slowScene) { s.target.Memory.set("other", progress{Done: s.clock.Now()}) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSlowScene(t, cniStep)
			s.poll("m", "Unknown checking")
			s.answer(passes())
			s.clock.Step(s.poll("m", "True ").again)
			s.wantUnderWay(0)
			s.poll("m", "True ")
			s.answer(passes())

			outdate(s)
			s.poll("m", "Unknown checking")
			s.answer(failed("no"))
			s.poll("m", "False no")
		})
	}
}

func TestASlowActionBacksOffAndIsNotRepeatedOnceItPasses(t *testing.T) {
	s := newSlowScene(t, okStep)
	s.poll("m", "Unknown checking")
	for _, want := range []time.Duration{10, 20, 40, 60, 60} {
		s.answer(failed("busy"))
		if got := s.poll("m", "False busy").again; got != want*time.Second {
			t.Fatalf("it waits %s, not %ds", got, want)
		}
		s.clock.Step(want * time.Second)
		s.poll("m", "False busy")
	}
	s.answer(passes())
	s.clock.Step(10 * time.Minute)
	s.poll("m", "True ")
	s.wantUnderWay(0)
}

// ask is poll in a bubble: it returns once the check has its slot, or its place in the queue.
func (s *slowScene) ask(machine types.UID, want string) result {
	s.t.Helper()
	defer synctest.Wait()
	return s.poll(machine, want)
}

// free answers the check under way, and returns once its slot is passed on.
func (s *slowScene) free(res result) {
	s.t.Helper()
	s.answer(res)
	synctest.Wait()
}

func TestASlowStepQueuesItsOwnChecksAndNoOtherClusters(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, cniStep)
		s.ask("a", "Unknown checking")
		s.ask("b", "Unknown checking")
		s.wantUnderWay(1)
		s.free(passes())
		s.wantUnderWay(1)

		s.target.Cluster.Name = "other"
		s.ask("c", "Unknown checking")
		s.wantUnderWay(2)
	})
}

func TestAResultDoesNotStandForGoodBehindACheckThatHangs(t *testing.T) {
	s := newSlowScene(t, cniStep)
	s.poll("a", "Unknown checking")
	s.answer(passes())
	s.poll("b", "Unknown checking")
	s.clock.Step(10 * time.Second)
	s.poll("a", "True ")
	s.clock.Step(maxQueued)
	s.poll("a", "True ")
	s.clock.Step(time.Second)
	s.poll("a", "Unknown checking")
}

func TestAFreeSlotGoesToTheCheckThatIsDueLongest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, cniStep)
		s.ask("a", "Unknown checking")
		s.free(passes())
		s.ask("b", "Unknown checking")
		s.ask("c", "Unknown checking")
		s.clock.Step(10 * time.Second)
		s.ask("a", "True ")
		s.ask("c", "Unknown checking")

		s.free(passes())
		s.free(failed("c's turn"))
		s.ask("c", "False c's turn")
	})
}

func TestAQueuedCheckThatNothingWantsIsNotRun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, cniStep)
		s.ask("a", "Unknown checking")
		s.ask("gone", "Unknown checking")
		s.clock.Step(wantedFor + time.Second)
		wantEqual(t, s.ask("b", "Unknown checking").again, askAgain)

		s.free(passes())
		s.free(failed("b's turn"))
		s.wantUnderWay(0)
		s.ask("b", "False b's turn")
	})
}

func TestAnActionThatFoundNoSlotStartsOnlyWhenItsStepIsReachedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, postStep)
		s.ask("a", "Unknown checking")
		s.ask("b", "Unknown checking")
		s.free(passes())
		s.wantUnderWay(0)
		s.ask("b", "Unknown checking")
		s.wantUnderWay(1)
	})
}

func TestAQueuedActionIsNotBegunDuringAStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSlowScene(t, postStep)
		s.ask("a", "Unknown checking")
		s.ask("b", "Unknown checking")
		stopped := s.stop()
		wantEqual(t, stopped(), false)
		s.free(failed("busy"))
		s.ask("b", "Unknown checking")
		s.wantUnderWay(0)
		wantEqual(t, stopped(), true)
	})
}
