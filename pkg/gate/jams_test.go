package gate_test

import (
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func wantRemedy(t *testing.T, s *story, want gate.Remedy) {
	t.Helper()
	got, ok := s.assess().Remedy()
	if got.Why = ""; !ok || got != want {
		t.Errorf("got remedy %+v (%t), want %+v", got, ok, want)
	}
}

func wantNoRemedy(t *testing.T, s *story) {
	t.Helper()
	if got, ok := s.assess().Remedy(); ok {
		t.Errorf("got remedy %+v, want none", got)
	}
}

func TestAnAbandonedControlPlaneMachineMakesRoomForTheFix(t *testing.T) {
	held := func() *story {
		return controlPlane(3).old("a", "b", "c").replacement("d", failing("daemons")).asked("a")
	}
	wantNoRemedy(t, held())
	wantRemedy(t, held().changedTo(3), gate.Remedy{Action: gate.Choose, Machine: "d"})
	wantNoRemedy(t, held().changedTo(3).but("d", chosenByUs(noon)).after(time.Hour))
	wantNoRemedy(t, held().changedTo(3).with(func(o *model.Owner) { o.CAPIPaused = true }))
	wantNoRemedy(t, held().changedTo(3).gate("prod", audit))

	t.Run("a person took the annotation off", func(t *testing.T) {
		wantNoRemedy(t, held().changedTo(3).but("a", chosen).but("d", chosenByUs(noon), func(m *model.Machine) { m.Chosen = false }).after(time.Hour))
	})
	t.Run("the victim is annotated too", func(t *testing.T) {
		stuck := func() *story { return held().changedTo(3).but("a", chosen).but("d", chosenByUs(noon)) }
		wantNoRemedy(t, stuck())
		wantRemedy(t, stuck().after(5*time.Second), gate.Remedy{Action: gate.Delete, Machine: "d"})
		wantNoRemedy(t, stuck().after(5*time.Second).but("d", served).paused().asked("d"))
		wantNoRemedy(t, stuck().after(5*time.Second).but("b", func(m *model.Machine) { m.MemberHealthy = false }))
	})
}

func TestAnAbandonedWorkerMakesRoomForTheFix(t *testing.T) {
	fixed := func() *story {
		return workers(3).old("a", "b", "c").replacement("d", passing, failing("daemons")).scaled(1, 2).asked("a").changedTo(3)
	}
	wantRemedy(t, fixed(), gate.Remedy{Action: gate.Choose, Machine: "d"})
	wantRemedy(t, fixed().but("d", chosenByUs(noon)), gate.Remedy{Action: gate.Scale, Machine: "d", Set: "set-2", Replicas: 0})
	wantNoRemedy(t, fixed().but("d", chosenByUs(noon)).scaled(2, 0))

	t.Run("not while the fix fails too", func(t *testing.T) {
		wantNoRemedy(t, fixed().add("e", 3, "replacement", failing("daemons")))
	})
	t.Run("not for a person's deletion", func(t *testing.T) { wantNoRemedy(t, fixed().scaled(1, 3)) })
	t.Run("one at a time", func(t *testing.T) {
		wantNoRemedy(t, fixed().replacement("e", outdated, failing("daemons")).but("d", chosenByUs(noon), deleting))
	})
}

func TestADeadIncumbentMakesRoomWhenTheVictimIsInAnotherMachineSet(t *testing.T) {
	held := func() *story {
		return workers(3).old("a", "b", "c").but("c", dead).replacement("d", passing).changedTo(3).scaled(2, 0).asked("d")
	}
	wantRemedy(t, held(), gate.Remedy{Action: gate.Choose, Machine: "c"})
	wantRemedy(t, held().but("c", chosenByUs(noon)), gate.Remedy{Action: gate.Scale, Machine: "c", Set: "set-1", Replicas: 2})
}

func TestAScaleDownIsPointedAtTheFailingMachine(t *testing.T) {
	held := func() *story {
		return workers(2).old("a").but("a", dead).replacement("c", passing).replacement("d", failing("daemons")).
			replacement("e", failing("daemons")).scaled(2, 2).asked("c")
	}
	wantRemedy(t, held(), gate.Remedy{Action: gate.Choose, Machine: "d"})
	wantNoRemedy(t, held().but("e", chosenByUs(noon)))
	wantRemedy(t, held().but("e", chosenByUs(noon)).scaled(2, 1).with(func(o *model.Owner) { o.Replicas = 1 }), gate.Remedy{Action: gate.Choose, Machine: "d"})
	wantRemedy(t, held().but("c", chosen).but("d", chosenByUs(noon)).after(time.Minute), gate.Remedy{Action: gate.Delete, Machine: "d"})
}

func TestAControlPlaneScalesDownByItsFailingMachines(t *testing.T) {
	s := controlPlane(1).old("a").replacement("b", failing("daemons")).replacement("c", failing("daemons")).asked("a")
	wantRemedy(t, s, gate.Remedy{Action: gate.Choose, Machine: "b"})
	wantNoRemedy(t, s.but("b", chosenByUs(noon)))
	wantNoRemedy(t, s.but("b", deleting))

	t.Run("before the end of the rollout leaves them unguarded", func(t *testing.T) {
		s := controlPlane(1).old("a").but("a", deleting).replacement("b", passing).replacement("c", failing("daemons"))
		wantRemedy(t, s, gate.Remedy{Action: gate.Choose, Machine: "c"})
	})
}

func TestAScaleDownIsPointedAtADeadIncumbent(t *testing.T) {
	s := workers(3).old("a", "b", "c").but("c", dead).replacement("d", passing).scaled(1, 2).asked("a")
	wantRemedy(t, s, gate.Remedy{Action: gate.Choose, Machine: "c"})
}

func TestARollbackTakesBackAPendingDeletion(t *testing.T) {
	// The replacement passes, so the floor alone would let the original go.
	s := workers(3).paused().old("a", "b", "c").replacement("d", passing).scaled(1, 2).asked("a").changedTo(1)
	s.Owner.Pause = nil
	wantDenied(t, s, "a", "a rollback made a up to date again")
	wantDenied(t, s, "b", "a rollback made b up to date again")
	wantRemedy(t, s, gate.Remedy{Action: gate.Scale, Set: "set-1", Replicas: 3})
	if wake := s.reviewed().Wake; len(wake) > 0 {
		t.Errorf("woke %v before the MachineSet was raised", wake)
	}

	s.scaled(1, 3).reviewed()
	wantNoRemedy(t, s)
	wantDenied(t, s.after(4*time.Second), "a", "a rollback")
	s.asked("a").after(time.Second).reviewed()
	wantAllowed(t, s, "a", gate.Admitted)
}

func TestARollbackWithNoOutdatedMachineLeftStillKeepsTheOriginals(t *testing.T) {
	lowered := func() *story { return workers(3).current("a", "b", "c").scaled(1, 1) }
	wantDenied(t, lowered(), "a", "a rollback")
	wantRemedy(t, lowered(), gate.Remedy{Action: gate.Scale, Set: "set-1", Replicas: 3})
	wantRemedy(t, lowered().with(func(o *model.Owner) { o.Replicas = 2 }), gate.Remedy{Action: gate.Scale, Set: "set-1", Replicas: 2})

	t.Run("a scale-down is no rollback", func(t *testing.T) {
		s := lowered().with(func(o *model.Owner) { o.Replicas = 1 })
		wantAllowed(t, s, "a", gate.Unguarded)
		wantNoRemedy(t, s)
	})
}

func TestSickOldWorkersAreRebuiltOneAtATime(t *testing.T) {
	sick := func(m *model.Machine) { m.Remediation = model.RemediationRefused }
	held := func() *story {
		return workers(3).old("a", "b", "c").but("b", dead, sick).but("c", dead, sick).replacement("d", failing("daemons"))
	}
	wantRemedy(t, held(), gate.Remedy{Action: gate.Delete, Machine: "b"})
	wantNoRemedy(t, held().but("b", chosenByUs(noon), deleting))
	wantNoRemedy(t, held().but("d", passing))
	wantNoRemedy(t, held().with(func(o *model.Owner) { o.Sets[0].Suspended = true }))
	wantNoRemedy(t, held().with(func(o *model.Owner) { o.Sets[0].Skewed = true }))
}
