package gate_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

const (
	stepFails   = v1alpha1.StepFailedReason
	stepWaits   = v1alpha1.StepWaitingReason
	stepUnknown = v1alpha1.StepUnknownReason
)

// audited is the verdict of a step that only audits.
func audited(reason, step string) trait {
	return func(m *model.Machine) {
		verdict(model.AuditFailed, step)(m)
		m.Verdict.Step.AuditReason = reason
	}
}

func auditedVerdict(reason, step string) v1alpha1.StepsVerdict {
	return v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Reason: reason, Message: step + ": not yet", Step: &v1alpha1.StepDetail{Name: step, AuditReason: reason}}
}

func approvalStep(name string) v1alpha1.Step {
	return v1alpha1.Step{Name: name, Approval: &v1alpha1.ApprovalStep{}}
}

// auditedRollout replaces a with b under a gate that audits.
func auditedRollout(b ...trait) *story {
	s := workers(1).gate("prod", audit).old("a").replacement("b", b...)
	s.reviewed()
	return s
}

// wantFindings lets the controller review, and compares a line for each rollout. A result that may still change ends in "?".
func wantFindings(t *testing.T, s *story, want ...string) {
	t.Helper()
	var got []string
	for _, r := range s.reviewed().Status.History {
		if r.Audit == nil {
			continue
		}
		line := strings.TrimSpace(fmt.Sprint(r.Audit.Result, " ", r.Audit.Step))
		if r.Audit.EndTime == nil {
			line += "?"
		}
		for _, d := range r.Audit.Delays {
			line += ", " + strings.TrimSpace(d.Reason+" "+d.Step)
		}
		got = append(got, line)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the findings (-want +got):\n%s", diff)
	}
	stored := s.Record.Status.DeepCopy().History
	if again := s.after(time.Minute).reviewed().Status.History; !cmp.Equal(stored, again) {
		t.Fatalf("a minute with no change rewrites the history:\n%s", cmp.Diff(stored, again))
	}
}

func TestAnEnforcingGateHasNoFinding(t *testing.T) {
	s := workers(1).old("a").replacement("b", failing("daemons"))
	wantFindings(t, s)
	wantFindings(t, s.gone("a"))
	if _, ok := s.assess().AsItEnded(); ok {
		t.Error("its steps would go on after the rollout")
	}
}

func TestASoakOnlyDelaysButThatIsNotKnownUntilItEnds(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		s := owner(1).gate("prod", audit).old("a").replacement("b", audited(stepWaits, "settle"), func(m *model.Machine) {
			m.Verdict.Step.Until = &metav1.Time{Time: noon.Add(24 * time.Hour)}
		})
		wantFindings(t, s, "Checking settle?, WaitingForSteps settle")
		wantFindings(t, s.gone("a"), "Checking settle?, WaitingForSteps settle")
		wantFindings(t, s.after(24*time.Hour), "Checking settle?, WaitingForSteps settle")
		wantFindings(t, s.but("b", passing), "Delayed, WaitingForSteps settle")
		wantFindings(t, s.but("b", audited(stepFails, "daemons")), "Delayed, WaitingForSteps settle")
	})
}

func TestAFailureAfterTheLastOldMachineWouldHaveStoppedTheRollout(t *testing.T) {
	s := auditedRollout(audited(stepWaits, "daemons")).gone("a")
	wantFindings(t, s, "Checking daemons?, WaitingForSteps daemons")
	wantFindings(t, s.but("b", audited(stepFails, "daemons")), "Stopped daemons?, WaitingForSteps daemons")
	if at, _ := s.assess().NextChange(s.Record.Status); !at.Equal(noon.Add(31 * time.Minute)) {
		t.Errorf("the next change is at %s, want the progressDeadline after the failure", at)
	}
	wantFindings(t, s.after(29*time.Minute), "Stopped daemons, WaitingForSteps daemons")
	wantFindings(t, s.but("b", passing), "Stopped daemons, WaitingForSteps daemons")
}

func TestAFaultThatPassesByItselfOnlyDelays(t *testing.T) {
	s := auditedRollout(audited(stepFails, "daemons")).gone("a")
	wantFindings(t, s.but("b", audited(stepWaits, "daemons")), "Stopped daemons?, WaitingForSteps daemons")
	wantFindings(t, s.but("b", audited(stepUnknown, "csi")), "Stopped daemons?, WaitingForSteps daemons")
	wantFindings(t, s.but("b", passing), "Delayed, StepFailed daemons")
}

func TestTheStepThatStillFailsIsTheOneThatStops(t *testing.T) {
	s := auditedRollout(audited(stepFails, "daemons"))
	wantFindings(t, s.but("b", audited(stepFails, "smoke")), "Stopped smoke?, StepFailed daemons")
}

func TestTheNextRolloutKeepsAFinding(t *testing.T) {
	for reason, want := range map[string]string{stepFails: "Stopped daemons", stepUnknown: "Unknown daemons", stepWaits: "Unknown daemons, WaitingForSteps daemons"} {
		wantFindings(t, auditedRollout(audited(reason, "daemons")).changedTo(3), "Checking?", want)
		wantFindings(t, auditedRollout(audited(reason, "daemons")).changedTo(1), "Checking?", want)
		wantFindings(t, auditedRollout(audited(reason, "daemons")).gone("b").gone("a"), want)

		s := auditedRollout(audited(reason, "daemons")).gone("a")
		s.reviewed()
		wantFindings(t, s.changedTo(3).but("b", passing), "Checking?", want)
	}
}

func TestWhatIsNeverSeenToPassIsUnknown(t *testing.T) {
	s := auditedRollout(audited(stepUnknown, "daemons"))
	wantFindings(t, s.after(time.Hour), "Checking daemons?")
	wantFindings(t, s.gone("a"), "Checking daemons?")
	wantFindings(t, s.after(30*time.Minute), "Unknown daemons")

	wantFindings(t, auditedRollout(passing, dead).gone("a"), "Checking?")
	wantFindings(t, auditedRollout(passing).ungated(), "Unknown")
	wantFindings(t, auditedRollout(passing).gone("a"), "NotHeld")
}

func TestAnApprovalOnlyDelaysUnlessItHidesOtherSteps(t *testing.T) {
	waitsAmong := func(steps ...v1alpha1.Step) *story {
		return auditedRollout(audited(stepWaits, "inspect")).gate("prod", func(spec *v1alpha1.RolloutGateSpec) { spec.AfterCreate = steps }).gone("a")
	}
	smoke := v1alpha1.Step{Name: "smoke", Job: &v1alpha1.JobStep{}}
	wantFindings(t, waitsAmong(smoke, approvalStep("inspect")), "Delayed, WaitingForSteps inspect")
	s := waitsAmong(approvalStep("inspect"), smoke)
	wantFindings(t, s, "Checking inspect?, WaitingForSteps inspect")
	wantFindings(t, s.after(time.Hour), "Unknown inspect, WaitingForSteps inspect")
}

func TestAnAuditingStepInAnEnforcingGateHasAFindingOfItsOwn(t *testing.T) {
	s := workers(1).old("a").replacement("b", failing("daemons")).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = []v1alpha1.Step{{Name: "trial", Mode: v1alpha1.ModeAudit, CEL: &v1alpha1.CELStep{}}}
	})
	wantFindings(t, s, "Checking daemons?")
	wantFindings(t, s.but("b", audited(stepFails, "trial")).gone("a"), "Stopped trial?")
}

func TestEvictedPodsCountForTheFinding(t *testing.T) {
	s := auditedRollout(passing).gone("a")
	s.Record.Status.Drains = &v1alpha1.Drains{Verdict: auditedVerdict(stepWaits, "default-workloads")}
	wantFindings(t, s, "Checking default-workloads?, WaitingForSteps default-workloads")
	s.Record.Status.Drains.Verdict = auditedVerdict(stepFails, "default-workloads")
	wantFindings(t, s, "Stopped default-workloads?, WaitingForSteps default-workloads")
}

func TestAFloorOutOfReachWouldHaveStoppedTheRollout(t *testing.T) {
	wantFindings(t, auditedRollout(passing).noSurge().gate("prod", minServing("100%")).gone("a"), "Stopped")
}

func TestAPauseOrAWindowOnlyDelays(t *testing.T) {
	for want, s := range map[string]*story{
		"Delayed, Paused":          auditedRollout(passing).paused(),
		"Delayed, OutsideWindow":   auditedRollout(passing).gate("prod", weekends),
		"Delayed, WaitingForSteps": auditedRollout(),
		"NotHeld":                  auditedRollout(passing),
	} {
		r, m := s.machine("a")
		r.NoteAuditedDeletion(&s.Record.Status, m)
		wantFindings(t, s.but("b", passing).gone("a"), want)
	}
	// This deletion comes before the history has an entry.
	wantFindings(t, workers(1).noSurge().gate("prod", audit).gate("prod", weekends).old("a"), "Checking?, OutsideWindow")
}

func TestBeforeDeleteStepsCountAsFarAsTheyGot(t *testing.T) {
	passed := v1alpha1.StepsVerdict{Status: metav1.ConditionTrue, Reason: v1alpha1.PassedReason}
	for want, checks := range map[string][]v1alpha1.AuditedDeletion{
		"Unknown":                            nil,
		"NotHeld":                            {{Machine: "a", Verdict: auditedVerdict(stepUnknown, "apps")}, {Machine: "a", Verdict: passed}},
		"Delayed, WaitingForSteps retire":    {{Machine: "a", Verdict: auditedVerdict(stepWaits, "retire")}},
		"Unknown apps, WaitingForSteps apps": {{Machine: "z", Verdict: passed}, {Machine: "a", Verdict: auditedVerdict(stepWaits, "apps")}},
		"Stopped apps": {
			{Machine: "a", Verdict: auditedVerdict(stepFails, "apps")}, {Machine: "a", Verdict: auditedVerdict(stepUnknown, "apps")}, {Machine: "z", Verdict: passed},
		},
	} {
		s := auditedRollout(passing).gate("prod", func(spec *v1alpha1.RolloutGateSpec) {
			spec.BeforeDelete = []v1alpha1.Step{{Name: "apps", Workloads: &v1alpha1.WorkloadsStep{}}, approvalStep("retire")}
		})
		for _, check := range checks {
			s.assess().NoteBeforeDelete(&s.Record.Status, model.Machine{Name: check.Machine}, check.Verdict)
		}
		wantFindings(t, s.gone("a"), want)
	}
}

func TestAnAuditGoesOnWithTheMachinesThatItsRolloutMade(t *testing.T) {
	wantChecked := func(s *story, want ...string) {
		t.Helper()
		var got []string
		ended, _ := s.assess().AsItEnded()
		for _, m := range ended.Owner.Machines {
			got = append(got, m.Name+" "+string(m.Role))
		}
		if !cmp.Equal(got, want) {
			t.Errorf("the audit goes on with %q, want %q", got, want)
		}
	}
	s := workers(1).gate("prod", audit).old("a")
	s.reviewed()
	wantChecked(s)
	// The history has seen neither the new Machine nor the end.
	wantChecked(s.replacement("b").gone("a"), "b replacement")
	s.reviewed()
	wantChecked(s.replacement("later", func(m *model.Machine) { m.Created = noon.Add(time.Minute) }), "b replacement")
	s.but("b", passing).reviewed()
	wantChecked(s)
}
