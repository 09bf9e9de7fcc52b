package gate_test

import (
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// moved drops the status, as clusterctl move does.
func (s *story) moved() *story { s.Record.Status = v1alpha1.MachineRolloutStatus{}; return s }

// wantRollout lets the controller store the record, and compares its identity as "number to generation" or "none".
func wantRollout(t *testing.T, s *story, want string) {
	t.Helper()
	history := s.reviewed().Status.History
	got, listed := "none", "none"
	if id := s.Record.Spec.Rollout; id != nil {
		got = fmt.Sprint(id.Number, " to ", id.Generation)
	}
	if len(history) > 0 && history[0].Outcome == v1alpha1.OutcomeRunning {
		listed = fmt.Sprint(history[0].Number, " to ", history[0].Generation)
	}
	if got != want || listed != want {
		t.Fatalf("the spec has the rollout %q and the history %q, want %q", got, listed, want)
	}
	stored := s.Record.Spec.DeepCopy()
	if s.reviewed(); !cmp.Equal(*stored, s.Record.Spec) {
		t.Fatalf("the same objects rewrite the spec:\n%s", cmp.Diff(*stored, s.Record.Spec))
	}
}

func TestEachRolloutHasItsOwnNumber(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		s := owner(1).current("a")
		wantRollout(t, s, "none")
		wantRollout(t, s.changedTo(2), "1 to 0")
		wantRollout(t, s.replacement("b", passing), "1 to 2")
		wantRollout(t, s.moved(), "1 to 2")
		wantRollout(t, s.changedTo(1), "2 to 1")
		wantRollout(t, s.moved().changedTo(2), "3 to 2")
		wantRollout(t, s.changedTo(3), "4 to 0")
		wantRollout(t, s.add("c", 3, v1alpha1.RoleReplacement, passing), "4 to 3")
		wantRollout(t, s.gone("a", "b"), "none")
		wantRollout(t, s.moved().changedTo(4), "5 to 0")
	})
}

func TestARolloutOutlastsTheJudgingOfMovedMachines(t *testing.T) {
	unjudged := func(m *model.Machine) { m.Unjudged, m.Outdated = true, false }
	judged := func(m *model.Machine) { m.Unjudged, m.Outdated = false, m.Generation != 1 }
	s := controlPlane(1).current("a").replacement("b", passing).add("c", 3, v1alpha1.RoleReplacement, passing).changedTo(1)
	wantRollout(t, s, "1 to 1")
	s.Record.Spec.Rollout.Canaries = []v1alpha1.Canary{{Step: "inspect", Machine: "a"}}

	s.moved().but("a", unjudged).but("b", unjudged).but("c", unjudged).reviewed()
	for _, name := range []string{"c", "a", "b"} {
		wantRollout(t, s.but(name, judged), "1 to 1")
	}
	if len(s.Record.Spec.Rollout.Canaries) != 1 {
		t.Error("the canary is lost")
	}
}

func TestARecordOfAnEarlierReleaseGetsANumberInMidRollout(t *testing.T) {
	s := workers(1).old("a").replacement("b", failing("daemons"))
	s.reviewed()
	want := s.Record.Status.DeepCopy().History
	s.Record.Spec, s.Record.Status.History[0].Number = v1alpha1.MachineRolloutSpec{}, 0
	wantRollout(t, s, "1 to 2")
	if diff := cmp.Diff(want, s.Record.Status.History); diff != "" {
		t.Errorf("the history (-want +got):\n%s", diff)
	}
}

func TestTheHistoryCatchesUpWhenOnlyTheSpecWasStored(t *testing.T) {
	s := workers(1).old("a").replacement("b", passing)
	wantRollout(t, s, "1 to 2")
	wantRollout(t, s.changedTo(1).recorded().changedTo(2), "3 to 2")
	if ended := s.Record.Status.History[1]; ended.Number != 1 || ended.Outcome != v1alpha1.OutcomeSuperseded {
		t.Errorf("the first rollout is %+v", ended)
	}
}

func TestNoRolloutGetsANumberThatIsApprovedAlready(t *testing.T) {
	s := workers(1).old("a").replacement("b", passing)
	s.Owner.Approvals = []model.Approval{{Step: "inspect", Rollout: 7}}
	if id, stored := s.assess().Identity(); stored {
		t.Errorf("an empty record has the rollout %d", id.Number)
	}
	wantRollout(t, s, "8 to 2")
	s.Owner.Approvals[0].Rollout = 8
	wantRollout(t, s, "8 to 2")
}

func TestAnAcceptanceEndsWithItsRolloutAcrossMoves(t *testing.T) {
	for name, earlierRelease := range map[string]bool{"of this release": false, "that only an earlier release's history has": true} {
		t.Run(name, func(t *testing.T) {
			s := workers(2).old("a", "b").replacement("c", failing("node"))
			s.Owner.Acceptances = []model.Acceptance{{Name: "taint/x", Generation: 2, Reason: "meant"}}
			want := func(n int) {
				t.Helper()
				if s.reviewed(); len(s.assess().AcceptedNow()) != n {
					t.Fatalf("accepted are %v, want %d", s.assess().AcceptedNow(), n)
				}
			}
			want(1)
			s.moved()
			want(1)
			s.changedTo(1).reviewed()
			if earlierRelease {
				s.Record.Spec.UsedAcceptances = nil
			} else {
				s.moved()
			}
			s.changedTo(2)
			want(0)
			s.moved()
			want(0)
			s.Owner.Acceptances[0].Reason = "still meant"
			want(1)
		})
	}
}

func TestAnAcceptanceStillCountsWhileAuditFollowsItsRollout(t *testing.T) {
	s := workers(1).gate("prod", audit).old("a").replacement("b", verdict(model.Waiting, "node"))
	s.Owner.Acceptances = []model.Acceptance{{Name: "taint/x", Generation: 2, Reason: "meant"}}
	wantRollout(t, s, "1 to 2")
	wantRollout(t, s.gone("a"), "none")
	if ended, ok := s.assess().AsItEnded(); !ok || len(ended.AcceptedNow()) != 1 {
		t.Errorf("followed: %t, with the acceptances %v", ok, ended.AcceptedNow())
	}
}

func TestUsedAcceptancesAreBounded(t *testing.T) {
	s := workers(1).old("a").replacement("b", passing)
	for i := range v1alpha1.MaxUsedAcceptances + 5 {
		s.Owner.Acceptances = append(s.Owner.Acceptances, model.Acceptance{Name: fmt.Sprint("taint/", i), Generation: 2, Reason: "meant"})
	}
	wantRollout(t, s, "1 to 2")
	if n := len(s.Record.Spec.UsedAcceptances); n != v1alpha1.MaxUsedAcceptances {
		t.Errorf("the record has %d", n)
	}
	s.Owner.Acceptances = s.Owner.Acceptances[v1alpha1.MaxUsedAcceptances:]
	wantRollout(t, s, "1 to 2")
	if n := len(s.Record.Spec.UsedAcceptances); n != 5 {
		t.Errorf("the record has %d, and not those that are still annotated", n)
	}
}

func TestAHoldNamesTheCanaryAndNotAMachineThatWaitsForIt(t *testing.T) {
	s := workers(2).old("a", "b").
		replacement("c", verdict(model.Waiting, "inspect"), func(m *model.Machine) { m.Verdict.Step.Canary = "d" }).
		replacement("d", verdict(model.Waiting, "inspect"))
	if got, want := s.reviewed().Status.Message, "waiting for d (inspect: not Ready) and 1 more"; got != want {
		t.Errorf("the message is %q, want %q", got, want)
	}
}
