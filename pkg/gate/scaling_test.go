package gate_test

import (
	"strings"
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func wantRemedyThat(t *testing.T, s *story, says string) {
	t.Helper()
	if remedy, _ := s.assess().Remedy(); !strings.Contains(remedy.Why, says) || says == "" && remedy.Why != "" {
		t.Errorf("the remedy is %q, want one that says %q", remedy.Why, says)
	}
}

func TestOnlyAMachineThatIsKnownToFailGoesFreely(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		for _, result := range []model.Result{model.Waiting, model.Unknown} {
			s := owner(3).old("a").replacement("b", served, verdict(result, "inspect")).replacement("c", served, verdict(result, "inspect")).
				replacement("d", failing("daemons")).changedTo(3)
			wantAllowed(t, s, "d", gate.Admitted)
			wantDenied(t, s, "a", "0 would be serving, 3 needed")
			if !s.Owner.ControlPlane {
				s.scaled(1, 0)
			}
			s.but("d", func(m *model.Machine) { m.Verdict.Result = result }).asked("a")
			wantDenied(t, s, "b", "2 would be at work, 3 needed")
			wantRemedyThat(t, s, "Annotated d")
		}
	})
}

func TestNoWorkingMachineGoesInPlaceOfAPickedOne(t *testing.T) {
	lowered := func(traits ...trait) *story {
		return workers(2).old("a", "b", "c").replacement("d", traits...).scaled(1, 2)
	}
	wantAllowed(t, lowered(failing("daemons")), "a", gate.Admitted)

	s := lowered(failing("daemons"), chosen)
	wantDenied(t, s, "a", "2 would be serving, 3 needed")
	wantRemedyThat(t, s, "Deleted d")
	successor := workers(2).old("a", "b", "c").replacement("e", failing("daemons"))
	successor.Record.Spec = s.assess().Spec()
	wantDenied(t, successor, "a", "2 would be serving, 3 needed")
	if picked := successor.but("e", passing).assess().Spec().Picked; len(picked) > 0 {
		t.Errorf("%v still raise the floor", picked)
	}

	s = lowered(passing, chosen).paused()
	wantDenied(t, s, "a", "d was picked for this scale-down")
	wantRemedyThat(t, s, "Lowered MachineSet set-2 from 1 to 0")
	wantAllowed(t, s.scaled(2, 0), "d", gate.Admitted)
	wantRemedyThat(t, s, "")
	wantDenied(t, s, "a", "d was picked for this scale-down")
	wantDenied(t, s.asked("d"), "a", "paused")
}

func TestAPoolIsRefilledOnlyWhereTheOldTemplateCanBeBuilt(t *testing.T) {
	lacking := func(second trait) *story {
		return workers(3).old("a").replacement("b", failing("daemons"), awaits).replacement("c", second, awaits)
	}
	wantRemedyThat(t, lacking(failing("daemons")), "Raised MachineSet set-1 from 1 to 3")
	wantRemedyThat(t, lacking(passing), "Raised MachineSet set-1 from 1 to 2")
	wantRemedyThat(t, lacking(passing).but("b", served), "")
	wantRemedyThat(t, lacking(passing).but("b", verdict(model.Waiting, "daemons")), "")
	wantRemedyThat(t, lacking(passing).with(func(o *model.Owner) { o.Sets[0].Skewed = true }), "")
	wantRemedyThat(t, lacking(passing).with(func(o *model.Owner) { o.Sets[0].Suspended = true }), "")
}

func awaits(m *model.Machine) { m.HasReadinessGate = true }

func TestADrainThatNeverEndsIsAStall(t *testing.T) {
	s := workers(1).old("a").replacement("b", passing).but("a", deleting, func(m *model.Machine) { m.DeletionWaitsFor = "Pod shop/db: cannot evict pod" })
	if status := s.reviewed().Status; status.Phase != v1alpha1.PhaseProgressing || status.Message != "waiting for a to go" {
		t.Errorf("it is %s: %s", status.Phase, status.Message)
	}
	if status := s.after(30 * time.Minute).reviewed().Status; status.Phase != v1alpha1.PhaseStalled || !strings.HasSuffix(status.Message, "Pod shop/db: cannot evict pod") {
		t.Errorf("it is %s: %s", status.Phase, status.Message)
	}
}

func TestAPersonsDeletionOfANewWorkerTakesNoSlotAndLapses(t *testing.T) {
	s := workers(1).old("a").replacement("b", passing).scaled(1, 0).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire"}}
	}).asked("b", "a")
	wantDenied(t, s, "b", "override it")
	if due := s.assess().DueForSteps(); len(due) != 1 || due[0].Name != "a" {
		t.Errorf("due are %v", due)
	}
	if requests := s.after(time.Minute).reviewed().Status.Requests; len(requests) != 1 || requests[0].Machine != "a" {
		t.Errorf("the requests are %v", requests)
	}
}
