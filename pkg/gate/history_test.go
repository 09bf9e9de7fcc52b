package gate_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func (s *story) causedBy(causes ...v1alpha1.RolloutCause) *story {
	s.Owner.Change.Causes = causes
	return s
}

func (s *story) gone(names ...string) *story {
	s.Owner.Machines = slices.DeleteFunc(s.Owner.Machines, func(m model.Machine) bool { return slices.Contains(names, m.Name) })
	for i, set := range s.Owner.Sets {
		if !slices.ContainsFunc(s.Owner.Machines, func(m model.Machine) bool { return m.Set == set.Name }) {
			s.Owner.Sets[i].Replicas = 0
		}
	}
	return s
}

func overriddenFor(reason string) trait {
	return func(m *model.Machine) { m.Overridden, m.OverrideReason = reason != "", reason }
}

// wantHistory lets the controller review, and compares a line for each rollout. Times are minutes after noon.
func wantHistory(t *testing.T, s *story, want ...string) {
	t.Helper()
	minute := func(at *metav1.Time) string {
		if at == nil {
			return ""
		}
		return fmt.Sprint(at.Sub(noon).Minutes())
	}
	var got []string
	for _, r := range s.reviewed().Status.History {
		line := fmt.Sprintf("%d→%d %v %s %s..%s", r.PreviousGeneration, r.Generation, r.Causes, r.Outcome, minute(&r.StartTime), minute(r.EndTime))
		for _, h := range r.Holds {
			line += fmt.Sprintf(", %s %dm", strings.TrimSpace(h.Reason+" "+h.Step), h.Seconds/60)
			if h.Since != nil {
				line += " and since " + minute(h.Since)
			}
		}
		for _, o := range r.Overrides {
			line += fmt.Sprintf(", %s: %s", o.Machine, o.Reason)
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the history (-want +got):\n%s", diff)
	}
	stored := s.Record.Status.DeepCopy().History
	if again := s.after(time.Minute).reviewed(); again.Turns || !cmp.Equal(stored, again.Status.History) {
		t.Fatalf("a minute with no change rewrites the history:\n%s", cmp.Diff(stored, again.Status.History))
	}
}

func TestHistoryCountsTheTimeHeldByEachStep(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		s := owner(1).current("a")
		wantHistory(t, s)
		wantHistory(t, s.changedTo(2).causedBy("Version"), "1→0 [Version] Running 1..")
		wantHistory(t, s.replacement("b", starting), "1→2 [Version] Running 1..")
		wantHistory(t, s.but("b", func(m *model.Machine) { m.Unhealthy = "" }, failing("daemons")), "1→2 [Version] Running 1.., WaitingForSteps daemons 0m and since 3")
		wantHistory(t, s.asked("a"), "1→2 [Version] Running 1.., WaitingForSteps daemons 0m and since 3")
		wantHistory(t, s.but("b", failing("soak")), "1→2 [Version] Running 1.., WaitingForSteps daemons 2m, WaitingForSteps soak 0m and since 5")
		wantHistory(t, s.but("b", failing("daemons")), "1→2 [Version] Running 1.., WaitingForSteps daemons 2m and since 6, WaitingForSteps soak 1m")
		wantHistory(t, s.paused(), "1→2 [Version] Running 1.., WaitingForSteps daemons 3m, WaitingForSteps soak 1m, Paused 0m and since 7")
		wantHistory(t, s.but("b", passing).gone("a"), "1→2 [Version] Completed 1..8, WaitingForSteps daemons 3m, WaitingForSteps soak 1m, Paused 1m")
	})
}

func TestHistoryBlamesNoStepThatHasYetToRun(t *testing.T) {
	s := workers(1).old("a").replacement("b", func(m *model.Machine) {
		m.Verdict = model.Verdict{Result: model.Unknown, Message: "default-csi: the Machine has no Node yet"}
	})
	wantHistory(t, s, "1→2 [] Running 0.., WaitingForSteps 0m and since 0")
}

func TestHistoryNamesTheBeforeDeleteStep(t *testing.T) {
	s := controlPlane(1).old("a").replacement("b", passing).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", Approval: &v1alpha1.ApprovalStep{}}}
	}).asked("a")
	s.Record.Status.Requests[0].BeforeDelete = &v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Step: &v1alpha1.StepDetail{Name: "retire"}}
	wantHistory(t, s, "1→2 [] Running 0.., BeforeDelete retire 0m and since 0")
}

func TestAFixIsARolloutOfItsOwn(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		const first = "1→2 [Version] Superseded 0..1, WaitingForSteps daemons 1m"
		s := owner(1).old("a").replacement("b", failing("daemons")).causedBy("Version")
		wantHistory(t, s, "1→2 [Version] Running 0.., WaitingForSteps daemons 0m and since 0")
		wantHistory(t, s.changedTo(3).causedBy("Infrastructure"), "2→0 [Infrastructure] Running 1..", first)
		// Cluster API calls it up to date for a moment, and then the causes are those of generation 1.
		wantHistory(t, s.but("b", deleting, func(m *model.Machine) { m.Outdated = false }).causedBy("Infrastructure", "Version"), "2→0 [Infrastructure] Running 1..", first)
		wantHistory(t, s.gone("b").add("c", 3, v1alpha1.RoleReplacement, passing), "2→3 [Infrastructure] Running 1..", first)
		wantHistory(t, s.gone("a"), "2→3 [Infrastructure] Completed 1..4", first)
	})
}

func TestARollbackIsRecordedInWhateverOrderMachinesAreJudged(t *testing.T) {
	upToDate := func(m *model.Machine) { m.Outdated = false }
	for name, between := range map[string]func(*story){
		"all at once":       func(*story) {},
		"the new one first": func(s *story) { s.but("b", outdated) },
		"the old one first": func(s *story) { s.but("a", upToDate) },
	} {
		t.Run(name, func(t *testing.T) {
			s := controlPlane(1).old("a").replacement("b", passing).causedBy("Version")
			wantHistory(t, s, "1→2 [Version] Running 0..")
			between(s)
			s.reviewed()
			wantHistory(t, s.changedTo(1), "2→1 [Rollback] Running 1..", "1→2 [Version] RolledBack 0..1")
			wantHistory(t, s.gone("b"), "2→1 [Rollback] Completed 1..2", "1→2 [Version] RolledBack 0..1")
		})
	}
	t.Run("before any new Machine", func(t *testing.T) {
		s := workers(1).old("a").causedBy("Bootstrap")
		wantHistory(t, s, "1→0 [Bootstrap] Running 0..")
		wantHistory(t, s.changedTo(1), "1→0 [Bootstrap] RolledBack 0..1")
	})
	t.Run("to a MachineSet that was empty", func(t *testing.T) {
		s := workers(1).old("a").replacement("b", passing).causedBy("Bootstrap")
		s.reviewed()
		wantHistory(t, s.gone("a"), "1→2 [Bootstrap] Completed 0..0")
		s.add("c", 1, v1alpha1.RoleReplacement, passing, func(m *model.Machine) { m.Created = s.now })
		wantHistory(t, s.changedTo(1), "2→1 [Rollback] Running 1..", "1→2 [Bootstrap] Completed 0..0")
	})
}

func TestExpiringCertificatesAreNoRollback(t *testing.T) {
	s := controlPlane(2).current("a").add("b", 2, v1alpha1.RoleIncumbent, outdated, func(m *model.Machine) { m.ExpiredSince = &noon }).causedBy("Certificates")
	wantHistory(t, s, "2→0 [Certificates] Running 0..")
	wantHistory(t, s.gone("b"), "2→0 [Certificates] Completed 0..1")
	// With maxSurge 0, the new Machine comes after the end.
	wantHistory(t, s.add("c", 3, v1alpha1.RoleIncumbent), "2→3 [Certificates] Completed 0..1")
}

func TestHistoryKeepsOverridesThatWereNotTakenBack(t *testing.T) {
	s := workers(2).old("a", "b").replacement("c", passing).but("a", overriddenFor("disk")).but("b", overriddenFor("oops"))
	wantHistory(t, s, "1→2 [] Running 0.., a: disk, b: oops")
	wantHistory(t, s.but("a", deleting).but("b", overriddenFor("")), "1→2 [] Running 0.., a: disk")
	wantHistory(t, s.changedTo(3), "2→0 [] Running 2..", "1→2 [] Superseded 0..2, a: disk")
	wantHistory(t, s.gone("a"), "2→0 [] Running 2..", "1→2 [] Superseded 0..2, a: disk")
}

func TestHistoryIsBounded(t *testing.T) {
	s := workers(30).replacement("new", passing)
	for i := range 30 {
		s.old(fmt.Sprint("old", i)).but(fmt.Sprint("old", i), overriddenFor(strings.Repeat("é", 500)))
		s.but("new", failing(fmt.Sprint("step", i))).reviewed()
		s.after(time.Minute)
	}
	past := s.but("new", passing).reviewed().Status.History[0]
	var held int64
	for _, h := range past.Holds {
		held += h.Seconds
	}
	if len(past.Holds) != v1alpha1.MaxHolds || held != 30*60 {
		t.Errorf("all 30 minutes should be in %d holds: %+v", v1alpha1.MaxHolds, past.Holds)
	}
	if len(past.Overrides) != v1alpha1.MaxOverrides || len([]rune(past.Overrides[0].Reason)) != v1alpha1.MaxOverrideReasonLength {
		t.Errorf("the overrides are %+v", past.Overrides)
	}

	s = controlPlane(1).current("1")
	for generation := int64(2); generation <= 15; generation++ {
		if !s.changedTo(generation).add(fmt.Sprint(generation), generation, v1alpha1.RoleReplacement, passing).reviewed().Turns || !s.gone(fmt.Sprint(generation-1)).reviewed().Turns {
			t.Fatal("the beginning and the end must be decided on what is really there")
		}
	}
	if h := s.Record.Status.History; len(h) != v1alpha1.MaxRecentRollouts || h[0].Generation != 15 {
		t.Errorf("the history is %+v", h)
	}
}

func TestHistoryKeepsTheTemplatesThatWereReadOnce(t *testing.T) {
	old, fresh := v1alpha1.Templates{Infrastructure: "ami-1"}, v1alpha1.Templates{Infrastructure: "ami-2"}
	wantTemplates := func(s *story) {
		t.Helper()
		if got := s.reviewed().Status.History[0]; got.PreviousTemplates != old || got.Templates != fresh {
			t.Fatalf("the history has %+v → %+v", got.PreviousTemplates, got.Templates)
		}
	}
	s := controlPlane(1).current("a").changedTo(2)
	s.Owner.Change.PreviousTemplates, s.Owner.Change.Templates = old, fresh
	wantTemplates(s)
	s.Owner.Change.PreviousTemplates = v1alpha1.Templates{}
	wantTemplates(s)
	wantTemplates(s.replacement("b", starting))
}
