package gate_test

import (
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestTheFloorHoldsUntilAReplacementServes(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		for name, tc := range map[string]struct {
			traits []trait
			why    string
		}{
			"failing":      {[]trait{failing("daemons")}, "2 would be serving, 3 needed; waiting for d (daemons: not Ready)"},
			"unknown":      {[]trait{verdict(model.Unknown, "daemons")}, "waiting for d (daemons: not Ready)"},
			"unchecked":    {nil, "waiting for d (its steps have yet to run)"},
			"with no Node": {[]trait{starting}, "waiting for d (it has no Node yet)"},
			"passed, dead": {[]trait{passing, dead}, "waiting for d (its Node is not Ready)"},
			"broken again": {[]trait{passing, failing("storage")}, "waiting for d (storage: not Ready)"},
			"deleting":     {[]trait{passing, deleting}, "waiting for a new Machine"},
		} {
			t.Run(name, func(t *testing.T) {
				wantDenied(t, owner(3).old("a", "b", "c").replacement("d", tc.traits...), "a", tc.why)
			})
		}
		wantAllowed(t, owner(3).old("a", "b", "c").replacement("d", passing), "a", gate.Admitted)
		wantAllowed(t, owner(3).old("a", "b", "c").replacement("d", verdict(model.AuditFailed, "trial")), "a", gate.Admitted)
	})
}

func TestADenialExplainsItselfInOneLine(t *testing.T) {
	r, m := controlPlane(3).old("a", "b", "c").replacement("d", failing("daemons")).machine("a")
	want := "KubeadmControlPlane cp: 2 would be serving, 3 needed; waiting for d (daemons: not Ready). See: kubectl rollout-gate status prod -n fleet"
	if got := r.Explain(r.Decide(m)); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatDoesNotServeMayGo(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		s := owner(3).old("a", "b", "c").but("b", dead).replacement("d", failing("daemons"))
		wantAllowed(t, s, "b", gate.Admitted)
		wantAllowed(t, s, "d", gate.Admitted)
		wantDenied(t, s, "a", "1 would be serving, 3 needed")
	})
}

func TestIncumbentsAreNotHeldToTheSteps(t *testing.T) {
	s := workers(2).old("a", "b").but("a", failing("daemons")).but("b", failing("daemons"))
	wantDenied(t, s, "a", "1 would be serving")
	wantAllowed(t, s.replacement("c", passing), "a", gate.Admitted)
}

func TestAnOutdatedReplacementKeepsServingAfterAMove(t *testing.T) {
	s := workers(2).old("a").replacement("b", outdated, served).add("c", 3, v1alpha1.RoleReplacement, served)
	wantDenied(t, s, "b", "1 would be serving, 2 needed; waiting for c")
}

func TestTheFloorIsTheGatesOrTheStrategys(t *testing.T) {
	ten := func() *story { return workers(10).old("a") }
	for name, tc := range map[string]struct {
		story *story
		floor int
	}{
		"surge":                     {ten(), 10},
		"maxUnavailable":            {ten().with(func(o *model.Owner) { o.MaxUnavailable = 3 }), 7},
		"maxUnavailable beyond all": {ten().with(func(o *model.Owner) { o.MaxUnavailable = 30 }), 0},
		"a count":                   {ten().gate("prod", minServing("4")), 4},
		"zero":                      {ten().gate("prod", minServing("0")), 0},
		"a percentage rounds down":  {ten().gate("prod", minServing("99%")), 9},
		"at most the replicas":      {ten().gate("prod", minServing("50")), 10},
		"the highest of two":        {ten().gate("prod", minServing("4")).gate("other", minServing("60%")), 6},
		"a second gate's default":   {ten().gate("prod", minServing("4")).gate("other", func(*v1alpha1.RolloutGateSpec) {}), 10},
		"an auditing gate's is not": {ten().gate("prod", minServing("4")).gate("other", minServing("9")).gate("other", audit), 4},
	} {
		t.Run(name, func(t *testing.T) {
			if got := tc.story.assess().Policy.Floor; got != tc.floor {
				t.Errorf("floor %d, want %d", got, tc.floor)
			}
		})
	}
}

func TestWithNoSurgeOneMayGoFirst(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		wantAllowed(t, owner(3).noSurge().old("a", "b", "c"), "a", gate.Admitted)
		wantDenied(t, owner(3).noSurge().old("b", "c").replacement("d", failing("daemons")), "b", "1 would be serving, 2 needed")
		wantDenied(t, owner(3).noSurge().gate("prod", minServing("3")).old("a", "b", "c"), "a", "lower minServing in gate prod, or raise maxSurge")
	})
}

func TestExemptions(t *testing.T) {
	held := func() *story { return workers(3).paused().old("a", "b", "c") }
	wantDenied(t, held().but("a", chosen), "a", "3 needed")
	for name, s := range map[string]*story{
		"deleting":            held().but("a", deleting),
		"overridden":          held().but("a", func(m *model.Machine) { m.Overridden = true }),
		"moving":              held().but("a", func(m *model.Machine) { m.Moving = true }),
		"remediating":         held().but("a", func(m *model.Machine) { m.Remediation = model.Remediating }),
		"owner deleting":      held().with(func(o *model.Owner) { o.Deleting = true }),
		"MachineSet deleting": held().with(func(o *model.Owner) { o.Sets[0].Deleting = true }),
	} {
		t.Run(name, func(t *testing.T) { wantAllowed(t, s, "a", gate.Exempt) })
	}
}

func TestNothingIsDeniedOutsideARolloutOrWithoutAnEnforcingGate(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		wantAllowed(t, owner(3).paused().current("a", "b", "c"), "a", gate.Unguarded)
		wantAllowed(t, owner(3).ungated().paused().old("a", "b", "c"), "a", gate.Unguarded)
		wantAllowed(t, owner(3).gate("prod", audit).paused().old("a", "b", "c"), "a", gate.Unguarded)
	})
}

func TestAuditSaysWhatItWouldHold(t *testing.T) {
	for name, s := range map[string]*story{
		"an auditing gate": workers(2).gate("prod", audit).old("a", "b").replacement("c", failing("daemons")),
		"an auditing step": workers(2).old("a", "b").replacement("c", verdict(model.AuditFailed, "trial")),
		"a higher floor":   workers(2).gate("prod", minServing("1")).gate("trial", audit).old("a", "b"),
	} {
		t.Run(name, func(t *testing.T) {
			if r, m := s.machine("a"); !r.Decide(m).Allowed() || r.Audit(m).Reason != gate.BelowFloor {
				t.Errorf("decided %+v and audited %+v; want it allowed, and held by the floor in the audit", r.Decide(m), r.Audit(m))
			}
		})
	}
}

func TestPauseAndWindowsHoldWhatHasServed(t *testing.T) {
	for why, delay := range map[string]func(*story) *story{
		`paused: "incident"`:                             (*story).paused,
		"the next window opens Sat 2027-01-09 22:00 UTC": func(s *story) *story { return s.gate("prod", weekends) },
		"must be an IANA time zone": func(s *story) *story {
			return s.gate("prod", weekends).gate("prod", func(spec *v1alpha1.RolloutGateSpec) { spec.Windows.Allow[0].TimeZone = "Mars/Olympus" })
		},
	} {
		t.Run(why, func(t *testing.T) {
			roomy := func() *story { return delay(workers(3).gate("prod", minServing("0")).old("a", "b", "c")) }
			wantDenied(t, roomy().replacement("d", passing), "a", why)
			wantDenied(t, roomy().replacement("d", passing, failing("daemons")), "d", why)
			wantAllowed(t, roomy().replacement("d", failing("daemons")), "d", gate.Admitted)
			wantAllowed(t, roomy().but("a", dead), "a", gate.Admitted)

			// From 3 replicas to 1: Machines beyond replicas plus maxSurge go.
			scaledDown := roomy().with(func(o *model.Owner) { o.Replicas = 1 })
			wantAllowed(t, scaledDown, "a", gate.Admitted)
			wantDenied(t, scaledDown.asked("a"), "b", why)
			wantAllowed(t, delay(workers(0).old("a")), "a", gate.Admitted)
		})
	}
	wantAllowed(t, workers(1).gate("prod", weekends).old("a").replacement("b", passing).after(82*time.Hour), "a", gate.Admitted)
}

func TestMaxDeletingSpansOwners(t *testing.T) {
	one := func(spec *v1alpha1.RolloutGateSpec) { spec.MaxDeleting = ptr.To[int32](1) }
	ready := func(neighbour *story) *story {
		s := workers(2).gate("prod", one).old("a", "b").replacement("c", passing)
		s.neighbour = neighbour
		return s
	}
	wantAllowed(t, ready(controlPlane(1).old("x")), "a", gate.Admitted)
	wantAllowed(t, ready(nil).asked("a"), "a", gate.Admitted)
	wantDenied(t, ready(controlPlane(1).old("x").but("x", deleting)), "a", "gate prod has maxDeleting 1; waiting for x to go")
	wantDenied(t, ready(controlPlane(1).old("x").replacement("y", passing).asked("x")), "a", "waiting for x to go")
	wantAllowed(t, ready(controlPlane(1).old("x").but("x", deleting)).but("a", dead), "a", gate.Admitted)

	workersOnly := ready(controlPlane(1).old("x").but("x", deleting)).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.Targets = &v1alpha1.Targets{Workers: &v1alpha1.WorkersTarget{}}
	})
	wantAllowed(t, workersOnly, "a", gate.Admitted)
}
