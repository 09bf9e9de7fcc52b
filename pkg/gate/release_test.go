package gate_test

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestParallelDeletionsShareOneBudget(t *testing.T) {
	s := workers(3).old("a", "b", "c").replacement("d", passing).asked("a")
	wantDenied(t, s, "b", "2 would be serving")
	wantAllowed(t, s, "a", gate.Admitted)
	if s.asked("a"); len(s.Record.Status.Reservations) != 1 {
		t.Errorf("asking twice left %+v, want one reservation", s.Record.Status.Reservations)
	}

	wantDenied(t, s.after(44*time.Second), "b", "2 would be serving")
	wantAllowed(t, s.after(time.Second), "b", gate.Admitted)
	if left := s.reviewed().Status.Reservations; len(left) != 0 {
		t.Errorf("a lapsed reservation stays on record: %+v", left)
	}
}

func TestARetriedDeletionRenewsItsReservation(t *testing.T) {
	s := workers(3).old("a", "b", "c").replacement("d", passing).asked("a").after(40 * time.Second).asked("a")
	wantDenied(t, s.after(30*time.Second), "b", "2 would be serving")
}

func TestAReservationOutlastsItsDeletion(t *testing.T) {
	s := workers(3).old("a", "b", "c").replacement("d", passing).asked("a")
	if len(s.but("a", deleting).reviewed().Status.Reservations) != 1 || len(s.after(45*time.Second).reviewed().Status.Reservations) != 0 {
		t.Error("want the reservation kept until it lapses, for a cache that doesn't show the deletion yet")
	}
}

func TestASteadyHoldWritesNothing(t *testing.T) {
	s := controlPlane(3).old("a", "b", "c").replacement("d", failing("daemons")).asked("a")
	held := s.reviewed().Status
	again := s.after(time.Minute).asked("a").reviewed()
	if diff := cmp.Diff(held, again.Status); diff != "" || len(again.Wake) > 0 {
		t.Errorf("woke %v, and the status changed:\n%s", again.Wake, diff)
	}
}

func TestAReleaseWakesTheCallerOnce(t *testing.T) {
	held := func() *story {
		return controlPlane(3).old("a", "b", "c").replacement("d", failing("daemons")).asked("a")
	}
	for name, s := range map[string]*story{
		"the replacement passes": held().but("d", passing),
		"the floor is lowered":   held().gate("prod", minServing("2")),
		"the gate is deleted":    held().ungated(),
		"the gate only audits":   held().gate("prod", audit),
		"it is overridden":       held().but("a", func(m *model.Machine) { m.Overridden = true }),
	} {
		t.Run(name, func(t *testing.T) {
			if first, second := s.reviewed().Wake, s.reviewed().Wake; !slices.Equal(first, []string{"a"}) || len(second) > 0 {
				t.Errorf("woke %v and then %v, want a once", first, second)
			}
		})
	}
}

func TestAReleaseThatNoDeletionFollowsIsRepeated(t *testing.T) {
	s := controlPlane(1).old("a").replacement("b", failing("daemons")).asked("a").but("b", passing)
	var woken []time.Duration
	for ; s.now.Sub(noon) < time.Hour; s.after(time.Second) {
		if len(s.reviewed().Wake) > 0 {
			woken = append(woken, s.now.Sub(noon))
			s.but("a", func(m *model.Machine) { m.ReleasedAt = s.now })
		}
	}
	if want := []time.Duration{0, 15 * time.Second, 90 * time.Second}; !slices.Equal(woken, want) {
		t.Errorf("woken after %v, want %v", woken, want)
	}
}

func TestTheStepsFollowClusterAPIToAnotherVictim(t *testing.T) {
	s := workers(3).old("a", "b", "c").replacement("d", passing).scaled(1, 2).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", Approval: &v1alpha1.ApprovalStep{}}}
	})
	for _, victim := range []string{"a", "b", "a"} {
		s.asked(victim).reviewed()
		if due := s.assess().DueForSteps(); len(due) != 1 || due[0].Name != victim {
			t.Errorf("due for steps: %+v, want only %s", due, victim)
		}
	}
	// When it wants two gone, neither request displaces the other, and the floor has room for the first.
	s.scaled(1, 1).asked("b").reviewed()
	if due := s.assess().DueForSteps(); len(s.Record.Status.Requests) != 2 || len(due) != 1 || due[0].Name != "a" {
		t.Errorf("of %+v, due for steps: %+v; want a", s.Record.Status.Requests, due)
	}
}

func TestABeforeDeleteVerdictLapsesWhenAnotherMachineLeaves(t *testing.T) {
	s := workers(1).old("a").replacement("b", passing).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.BeforeDelete = []v1alpha1.Step{{Name: "apps", Workloads: &v1alpha1.WorkloadsStep{}}}
	}).asked("a")
	request := &s.Record.Status.Requests[0]
	request.BeforeDelete = &v1alpha1.StepsVerdict{Status: metav1.ConditionTrue, Reason: v1alpha1.PassedReason}
	wantAllowed(t, s, "a", gate.Admitted)

	s.neighbour = controlPlane(1).old("x").but("x", deleting)
	wantDenied(t, s, "a", "the beforeDelete steps have yet to run")
	request.Leaving = []string{"x"}
	wantAllowed(t, s, "a", gate.Admitted)
}

func TestADeletionDeniedAfterItsReleaseIsReleasedAgain(t *testing.T) {
	s := controlPlane(3).old("a", "b", "c").replacement("d", failing("daemons")).asked("a")
	s.but("d", passing).reviewed()
	s.but("d", failing("daemons")).asked("a").reviewed()
	if wake := s.but("d", passing).reviewed().Wake; !slices.Equal(wake, []string{"a"}) {
		t.Errorf("woke %v, want a", wake)
	}
}

func TestAWindowReleasesByItself(t *testing.T) {
	s := workers(1).gate("prod", weekends).old("a").replacement("b", passing).asked("a")
	status := s.reviewed().Status
	opens, _ := s.assess().NextChange(status)
	if want := noon.Add(82 * time.Hour); !opens.Equal(want) {
		t.Fatalf("next change at %s, want %s", opens, want)
	}
	if wake := s.after(opens.Sub(noon)).reviewed().Wake; !slices.Equal(wake, []string{"a"}) {
		t.Errorf("woke %v, want a", wake)
	}
}

func TestADeletionThatFailedDuringAnOutageIsFound(t *testing.T) {
	for name, tc := range map[string]struct {
		story *story
		want  bool
	}{
		"a lowered MachineSet":            {workers(2).old("a", "b").replacement("c").scaled(1, 1), true},
		"a scale-down":                    {controlPlane(1).current("a", "b"), true},
		"at rest":                         {controlPlane(3).noSurge().current("a", "b", "c"), false},
		"a full control plane":            {controlPlane(1).old("a").replacement("b"), true},
		"one that is on record":           {controlPlane(1).old("a").replacement("b").asked("a"), false},
		"reserved, but never answered":    {controlPlane(1).old("a").replacement("b", passing).asked("a"), true},
		"another MachineSet is on record": {workers(2).old("a", "b").replacement("c").changedTo(3).scaled(1, 1).asked("a").scaled(2, 0), true},
		"nothing to delete yet":           {workers(2).old("a", "b").replacement("c"), false},
	} {
		t.Run(name, func(t *testing.T) {
			if got := len(tc.story.assess().UnheardVictims()) > 0; got != tc.want {
				t.Errorf("found one: %t, want %t", got, tc.want)
			}
		})
	}
}

func TestAVerdictFromBeforeARestartIsCheckedAgain(t *testing.T) {
	s := controlPlane(1).old("a").replacement("b", passing, func(m *model.Machine) { m.VerdictSince = noon })
	ask := func(started time.Time) gate.Reason {
		r, m := s.machine("a")
		d := r.WatchedSince(started).Decide(m)
		if !d.Allowed() {
			s.Record.Status = r.Note(m, d)
		}
		return d.Reason
	}
	if got := ask(noon.Add(-time.Second)); got != gate.Admitted {
		t.Errorf("by a verdict from after the start: %s", got)
	}
	restart := s.after(time.Hour).now
	if got := ask(restart); got != gate.Rechecking || len(s.reviewed().Wake) > 0 {
		t.Errorf("by a verdict from before the start: %s, with %+v", got, s.Record.Status.Requests)
	}
	s.Record.Status.Recheck = &v1alpha1.Recheck{State: v1alpha1.RecheckDone, Time: metav1.NewTime(restart)}
	if wake, got := s.reviewed().Wake, ask(restart); len(wake) != 1 || got != gate.Admitted {
		t.Errorf("after the steps ran again: woke %v and %s", wake, got)
	}
}

func TestPhases(t *testing.T) {
	bad := func() *story { return workers(2).old("a", "b").replacement("c", failing("daemons")) }
	waited := func(s *story, d time.Duration) *story { s.reviewed(); return s.after(d) }
	deadline := func(spec *v1alpha1.RolloutGateSpec) { spec.ProgressDeadline = &metav1.Duration{Duration: time.Minute} }
	const waiting = "waiting for c (daemons: not Ready)"

	for name, tc := range map[string]struct {
		story   *story
		phase   v1alpha1.Phase
		message string
	}{
		"at rest":              {workers(1).current("a"), v1alpha1.PhaseIdle, ""},
		"starting":             {workers(1).old("a").replacement("c", starting), v1alpha1.PhaseProgressing, "waiting for c (it has no Node yet)"},
		"ungated":              {bad().ungated(), v1alpha1.PhaseProgressing, "no gate selects it"},
		"audited":              {bad().gate("prod", audit), v1alpha1.PhaseProgressing, "would be held, " + waiting},
		"held with no denial":  {bad(), v1alpha1.PhaseHeld, waiting},
		"denied":               {bad().asked("a"), v1alpha1.PhaseHeld, "1 would be serving, 2 needed; " + waiting},
		"paused":               {waited(bad().paused(), time.Hour), v1alpha1.PhasePaused, `paused: "incident"`},
		"paused by CAPI":       {bad().with(func(o *model.Owner) { o.CAPIPaused = true }), v1alpha1.PhasePaused, "Cluster API is paused"},
		"before the deadline":  {waited(bad(), 29*time.Minute), v1alpha1.PhaseHeld, waiting},
		"past the deadline":    {waited(bad(), 30*time.Minute), v1alpha1.PhaseStalled, waiting},
		"the shorter deadline": {waited(bad().gate("other", deadline), time.Minute), v1alpha1.PhaseStalled, waiting},
		"a fix starts the clock again": {waited(bad(), time.Hour).changedTo(3).add("d", 3, v1alpha1.RoleReplacement, failing("daemons")),
			v1alpha1.PhaseHeld, "waiting for d (daemons: not Ready)"},
		"a window is no stall": {waited(workers(1).gate("prod", weekends).old("a").replacement("b", passing).asked("a"), time.Hour),
			v1alpha1.PhaseHeld, "outside its windows; the next window opens Sat 2027-01-09 22:00 UTC"},
		"a floor out of reach": {workers(2).noSurge().gate("prod", minServing("100%")).old("a", "b"), v1alpha1.PhaseStalled,
			"the floor of 2 is out of reach: with maxSurge 0, md has at most 1 left when a Machine goes; lower minServing in gate prod, or raise maxSurge"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := tc.story.reviewed().Status; got.Phase != tc.phase || got.Message != tc.message {
				t.Errorf("got  %s %q\nwant %s %q", got.Phase, got.Message, tc.phase, tc.message)
			}
		})
	}
}

func TestAStalledHoldStillHolds(t *testing.T) {
	s := controlPlane(1).old("a").replacement("b", failing("daemons")).asked("a")
	s.reviewed()
	s.after(1000 * time.Hour).reviewed()
	wantDenied(t, s, "a", "0 would be serving")
}

// Each wake would have the MachineSet ask again, and supersede the other, until the reservation lapsed.
func TestALostDeletionMakesNoVictimSupersedeAnother(t *testing.T) {
	s := workers(3).old("a", "b", "c").replacement("d", passing).scaled(1, 1).asked("a").paused().asked("b", "c")
	if review := s.reviewed(); len(review.Wake) > 0 || len(review.Status.Requests) != 2 {
		t.Errorf("it wakes %v, and keeps the requests %+v", review.Wake, review.Status.Requests)
	}
}
