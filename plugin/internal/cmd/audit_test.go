package cmd_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// auditedBefore is a Cluster whose running rollout fails, and which had a rollout with each finding on the days before.
func auditedBefore(name string, findings ...v1alpha1.AuditFinding) *clusterBuilder {
	return cluster(name).gate(audit).controlPlane(1).old("a").replacement("b", failing("daemons: missing")).record(func(r *v1alpha1.MachineRollout) {
		for i, f := range findings {
			f.EndTime = new(ago(time.Duration(i+1) * 48 * time.Hour))
			r.Status.History = append(r.Status.History, v1alpha1.RecentRollout{
				Generation: 1, Version: oldVersion, Outcome: v1alpha1.OutcomeCompleted, StartTime: *f.EndTime, EndTime: f.EndTime, Audit: &f,
			})
		}
	})
}

func auditedWeek() *clusterBuilder {
	return auditedBefore("prod",
		v1alpha1.AuditFinding{Result: v1alpha1.AuditDelayed, Delays: []v1alpha1.AuditDelay{
			{Reason: "WaitingForSteps", Step: "settle"}, {Reason: "StepFailed", Step: "daemons"}, {Reason: "OutsideWindow"},
		}},
		v1alpha1.AuditFinding{Result: v1alpha1.AuditUnknown, Step: "smoke", Message: "smoke: unreachable\x1b[2J"},
		v1alpha1.AuditFinding{Result: v1alpha1.AuditNotHeld},
		v1alpha1.AuditFinding{Result: v1alpha1.AuditStopped, Step: "too-long-ago", Message: "too-long-ago: fails"},
	)
}

func TestHistorySumsUpWhatAuditWouldHaveHeld(t *testing.T) {
	runCases(t, map[string]testCase{"last week": {given: given(auditedWeek()), run: "history -A --since 168h", stdout: `
Cluster fleet/prod

Control plane prod-cp
  TO GEN  STARTED (UTC)     TOOK  HELD  OUTCOME    VERSION  CAUSE
  2       2027-03-03 11:56  4m    -     Running    v1.33.2  version (was v1.33.2)
          Audit: would have stopped it, unless this recovers: daemons: missing (on prod-cp-b)
  1       2027-03-01 12:00  0s    -     Completed  v1.33.2  -
          Audit: would only have delayed it, by step settle, step daemons (it failed, and
          recovered), the windows
  1       2027-02-27 12:00  0s    -     Completed  v1.33.2  -
          Audit: can't tell whether it would have been stopped: smoke: unreachable\x1b[2J
  1       2027-02-25 12:00  0s    -     Completed  v1.33.2  -
          Audit: would not have held it

4 rollouts on record in the last 7d.

Audit of 4 rollouts: 1 would have been stopped, 1 only delayed, 1 not held, 1 unknown.
  STOPPED  DELAYED  UNKNOWN  BY
  1        1        0        step daemons (stopped in fleet/prod)
  0        0        1        step smoke
  0        1        0        step settle
  0        1        0        the windows
`}})
}

func TestAuditsFindingsAreInTheJSON(t *testing.T) {
	w := served(t, auditedBefore("prod", v1alpha1.AuditFinding{Result: v1alpha1.AuditStopped, Step: "daemons"}))
	want := &report.AuditFinding{Result: v1alpha1.AuditStopped, Step: "daemons", Machine: "prod-cp-b", Message: "daemons: missing", Delays: []v1alpha1.AuditDelay{}}

	var list report.HistoryList
	w.must(yaml.UnmarshalStrict([]byte(w.run("history -A -o json").Stdout), &list))
	if diff := cmp.Diff(want, list.Items[0].Owners[0].Rollouts[0].Audit); diff != "" {
		t.Errorf("the finding (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff(&report.AuditSummary{
		Results: map[v1alpha1.AuditResult]int{v1alpha1.AuditStopped: 2},
		Causes:  []report.AuditCause{{Step: "daemons", Stopped: 2, StoppedIn: []string{"fleet/prod"}}},
	}, list.Audit); diff != "" {
		t.Errorf("the summary (-want +got):\n%s", diff)
	}
	w.run("status prod -o yaml").wantSaid(t, 0, "auditFinding:", "result: Stopped")
}
