package gate_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// drains publishes a verdict on the drains so far. It passes if it has no message.
func (s *story) drains(message string, landedOn int64) *story {
	d := &v1alpha1.Drains{Observed: s.assess().DrainsDigest(), LandedOn: landedOn, Verdict: v1alpha1.StepsVerdict{Status: metav1.ConditionTrue}}
	if message != "" {
		d.Verdict = v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Reason: v1alpha1.StepWaitingReason, Message: message}
	}
	s.Record.Status.Drains = d
	return s
}

func surging() *story {
	return workers(3).with(func(o *model.Owner) { o.MaxSurge = 3 }).old("a", "b", "c").replacement("d", passing).replacement("e", passing).replacement("f", passing)
}

func TestTheFirstDrainGoesAlone(t *testing.T) {
	s := surging().drains("", 0).asked("a")
	wantAllowed(t, s, "a", gate.Admitted)
	wantDenied(t, s, "b", "are being checked")
	wantDenied(t, s.drains("web has no place", 0), "b", "web has no place")
	wantAllowed(t, s, "a", gate.Admitted)

	wantAllowed(t, s.drains("", 2).asked("b"), "c", gate.Admitted)
	wantDenied(t, surging().drains("", 1).asked("a"), "b", "are being checked")

	off := func(spec *v1alpha1.RolloutGateSpec) {
		spec.SkipDefaultSteps = []v1alpha1.DefaultStep{v1alpha1.DefaultWorkloads}
	}
	wantAllowed(t, surging().drains("web has no place", 0).gate("prod", off), "a", gate.Admitted)
}

func TestAfterTheFirstDrainAsManyGoAtOnceAsTheStrategySays(t *testing.T) {
	// starting is a pool with room for a deletion, whose Pods have yet to come up after some Machines went.
	starting := func(maxSurge int, gone int32, landedOn int64) *story {
		s := workers(3).with(func(o *model.Owner) { o.MaxSurge = maxSurge }).old("a", "b").replacement("c", passing).replacement("d", passing)
		s.drains("web is starting", landedOn).Record.Status.Drains.Outdated = 2 + gone
		return s
	}
	wantDenied(t, starting(1, 1, 2), "a", "web is starting")
	wantDenied(t, starting(1, 0, 2), "a", "web is starting")
	wantAllowed(t, starting(5, 4, 2), "a", gate.Admitted)
	wantDenied(t, starting(5, 5, 2), "a", "web is starting")
	wantDenied(t, starting(5, 4, 2).replacement("e", passing).asked("a"), "b", "web is starting")
	wantDenied(t, starting(5, 1, 0), "a", "web is starting")

	uncounted := starting(5, 1, 2)
	uncounted.Record.Status.Drains.Outdated = 0
	wantDenied(t, uncounted, "a", "web is starting")

	crashing := starting(5, 1, 2)
	crashing.Record.Status.Drains.Verdict.Reason = v1alpha1.StepFailedReason
	wantDenied(t, crashing, "a", "web is starting")
}

func TestPodsWithNoPlaceJamNoFixAndNoRollback(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		held := func() *story { return owner(3).old("a", "b").replacement("c", passing).replacement("d", passing) }
		wantAllowed(t, held().changedTo(1).drains("web has no place", 0), "d", gate.Admitted)

		s := held().changedTo(3).drains("web has no place", 0)
		if !s.Owner.ControlPlane {
			s.scaled(1, 1)
		}
		wantDenied(t, s.asked("a"), "a", "web has no place")
		if remedy, _ := s.assess().Remedy(); remedy.Action != gate.Choose || remedy.Machine != "d" {
			t.Errorf("the remedy is %+v", remedy)
		}
		wantAllowed(t, s, "d", gate.Admitted)
	})
}

func TestAFixReplacesOnlyTheMachinesThatRunNoAwaitedPod(t *testing.T) {
	s := controlPlane(3).old("a").replacement("b", passing).replacement("c", passing).add("d", 3, v1alpha1.RoleReplacement, passing).changedTo(3)
	s.drains("web has no place", 0).asked("a")
	wantRemedyThat(t, s, "")
	s.Record.Status.Drains.Spare = []string{"b"}
	wantRemedyThat(t, s, "Annotated b")
	wantAllowed(t, s, "b", gate.Admitted)
	wantDenied(t, s, "c", "web has no place")
}

func TestASoakDoesNotCountTowardsTheDeadline(t *testing.T) {
	soaking := func(m *model.Machine) {
		m.Verdict = model.Verdict{Result: model.Waiting, Message: "settle: soaking", Step: &v1alpha1.StepDetail{Name: "settle", Until: &metav1.Time{Time: noon.Add(70 * time.Second)}}}
	}
	s := workers(1).old("a").replacement("b", verdict(model.Waiting, "daemons")).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.ProgressDeadline = &metav1.Duration{Duration: 30 * time.Second}
	})
	want := func(phase v1alpha1.Phase) {
		t.Helper()
		if got := s.reviewed().Status.Phase; got != phase {
			t.Fatalf("%s after noon it is %s, not %s", s.now.Sub(noon), got, phase)
		}
	}
	want(v1alpha1.PhaseHeld)
	s.after(10*time.Second).but("b", soaking)
	want(v1alpha1.PhaseHeld)
	s.after(59 * time.Second)
	want(v1alpha1.PhaseHeld)
	s.after(time.Second).but("b", verdict(model.Waiting, "approval"))
	want(v1alpha1.PhaseHeld)
	if at, _ := s.assess().NextChange(s.Record.Status); !at.Equal(noon.Add(90 * time.Second)) {
		t.Errorf("the next change is at %s", at)
	}
	s.after(20 * time.Second)
	want(v1alpha1.PhaseStalled)
}

func TestAnAcceptanceEndsWithItsRollout(t *testing.T) {
	s := workers(2).old("a", "b").replacement("c", failing("node")).with(func(o *model.Owner) {
		o.Acceptances = []model.Acceptance{{Name: "taint/x", Generation: 2, Reason: "meant"}, {Name: "taint/y", Generation: 7, Reason: "later"}}
	})
	want := func(n int) {
		t.Helper()
		s.reviewed()
		if r, m := s.machine("c"); len(r.Accepted(m)) != n {
			t.Fatalf("accepted are %v", r.Accepted(m))
		}
	}
	want(1)
	s.changedTo(1)
	want(1) // It may be at work until it goes.
	s.changedTo(2)
	want(0)
	history := s.Record.Status.History
	if kept := history[len(history)-1].Accepted; len(kept) != 1 || kept[0] != (v1alpha1.Acceptance{Name: "taint/x", Reason: "meant"}) {
		t.Errorf("the history keeps %v", kept)
	}
}
