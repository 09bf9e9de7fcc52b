package report

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// AuditFinding is what the gates and steps that only audit would have done about one rollout.
type AuditFinding struct {
	Result v1alpha1.AuditResult `json:"result"`
	// Final is false while the result may still change.
	Final   bool                  `json:"final"`
	Step    string                `json:"step,omitempty"`
	Machine string                `json:"machine,omitempty"`
	Message string                `json:"message,omitempty"`
	Delays  []v1alpha1.AuditDelay `json:"delays"`
}

func findingOf(f *v1alpha1.AuditFinding) *AuditFinding {
	if f == nil {
		return nil
	}
	return &AuditFinding{
		Result: f.Result, Final: f.EndTime != nil, Step: f.Step, Machine: f.Machine, Message: f.Message,
		Delays: append([]v1alpha1.AuditDelay{}, f.Delays...),
	}
}

// latestFinding is what the server recorded for the running rollout, or at rest for the last one.
func latestFinding(r gate.Rollout) *AuditFinding {
	h := r.Record.Status.History
	if len(h) == 0 || h[0].EndTime != nil && r.Owner.InRollout() {
		return nil
	}
	return findingOf(h[0].Audit)
}

// AuditSummary counts the audited rollouts of some histories.
type AuditSummary struct {
	// Results counts them by their result.
	Results map[v1alpha1.AuditResult]int `json:"results"`
	// Causes has first what would have stopped the most.
	Causes []AuditCause `json:"causes"`
}

// AuditCause counts the rollouts that one step, or else one reason, accounts for. A rollout may have several delays.
type AuditCause struct {
	Step    string `json:"step,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Stopped int    `json:"stopped"`
	Delayed int    `json:"delayed"`
	Unknown int    `json:"unknown"`
	// StoppedIn names the Clusters of the stopped rollouts, as namespace/name.
	StoppedIn []string `json:"stoppedIn"`
}

// SummarizeAudits returns nil if no rollout was audited.
func SummarizeAudits(histories []History) *AuditSummary {
	t := auditTally{results: map[v1alpha1.AuditResult]int{}, causes: map[v1alpha1.AuditDelay]*AuditCause{}}
	for _, h := range histories {
		for _, o := range h.Owners {
			for _, r := range o.Rollouts {
				if r.Audit != nil {
					t.add(h.Namespace+"/"+h.Cluster, *r.Audit)
				}
			}
		}
	}
	if len(t.results) == 0 {
		return nil
	}
	summary := &AuditSummary{Results: t.results, Causes: []AuditCause{}}
	for c := range maps.Values(t.causes) {
		c.StoppedIn = sets.List(sets.New(c.StoppedIn...))
		summary.Causes = append(summary.Causes, *c)
	}
	slices.SortFunc(summary.Causes, func(a, b AuditCause) int {
		return cmp.Or(b.Stopped-a.Stopped, b.Unknown-a.Unknown, b.Delayed-a.Delayed, cmp.Compare(a.Reason, b.Reason), cmp.Compare(a.Step, b.Step))
	})
	return summary
}

type auditTally struct {
	results map[v1alpha1.AuditResult]int
	causes  map[v1alpha1.AuditDelay]*AuditCause
}

func (t auditTally) add(cluster string, f AuditFinding) {
	t.results[f.Result]++
	switch f.Result {
	case v1alpha1.AuditStopped:
		c := t.cause(f.Step, v1alpha1.FloorUnreachableReason)
		c.Stopped, c.StoppedIn = c.Stopped+1, append(c.StoppedIn, cluster)
	case v1alpha1.AuditUnknown:
		t.cause(f.Step, string(gate.WaitingForSteps)).Unknown++
	case v1alpha1.AuditDelayed:
		for _, delay := range f.Delays {
			t.cause(delay.Step, delay.Reason).Delayed++
		}
	default:
	}
}

// cause goes by the step if there is one, and else by the reason.
func (t auditTally) cause(step, reason string) *AuditCause {
	key := v1alpha1.AuditDelay{Step: step}
	if step == "" {
		key.Reason = reason
	}
	if t.causes[key] == nil {
		t.causes[key] = &AuditCause{Step: key.Step, Reason: key.Reason}
	}
	return t.causes[key]
}
