package view

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// auditDetail is the line of status. A server that keeps no findings has only its count of deletions.
func auditDetail(o report.Owner) []detail {
	switch {
	case o.AuditFinding != nil && o.Phase == v1alpha1.PhaseIdle:
		return []detail{{"Audit", finding(*o.AuditFinding, "the last rollout")}}
	case o.AuditFinding != nil:
		return []detail{{"Audit", finding(*o.AuditFinding, "this rollout")}}
	case o.Audit != nil:
		return []detail{{"Audit", fmt.Sprintf("would have held %s; the last: %s", wording.Count(int(o.Audit.WouldHaveHeld), "deletion"), o.Audit.Message)}}
	default:
		return nil
	}
}

// audited is the line of history.
func audited(r report.PastRollout) []string {
	if r.Audit == nil {
		return nil
	}
	return []string{"Audit: " + finding(*r.Audit, "it")}
}

func finding(f report.AuditFinding, rollout string) string {
	why := f.Message
	if f.Machine != "" {
		why += " (on " + f.Machine + ")"
	}
	switch f.Result {
	case v1alpha1.AuditStopped:
		if !f.Final {
			return fmt.Sprintf("would have stopped %s, unless this recovers: %s", rollout, why)
		}
		return fmt.Sprintf("would have stopped %s: %s", rollout, why)
	case v1alpha1.AuditDelayed:
		var delays []string
		for _, d := range f.Delays {
			text := auditCause(d.Step, d.Reason)
			if d.Reason == v1alpha1.StepFailedReason {
				text += " (it failed, and recovered)"
			}
			delays = append(delays, text)
		}
		return fmt.Sprintf("would only have delayed %s, by %s", rollout, strings.Join(delays, ", "))
	case v1alpha1.AuditNotHeld:
		return "would not have held " + rollout
	case v1alpha1.AuditChecking:
		return fmt.Sprintf("still checking %s: %s", rollout, cmp.Or(why, "no step fails so far"))
	default:
		return fmt.Sprintf("can't tell whether %s would have been stopped: %s", rollout, why)
	}
}

func auditCause(step, reason string) string {
	if step != "" {
		return "step " + step
	}
	return cmp.Or(map[gate.Reason]string{
		gate.WaitingForSteps:            "steps that hadn't run yet",
		gate.Paused:                     "a pause",
		gate.OutsideWindow:              "the windows",
		gate.TooManyDeleting:            "maxDeleting",
		v1alpha1.FloorUnreachableReason: "a floor out of reach",
	}[gate.Reason(reason)], reason)
}

// auditSummary answers what would have been held, and by what.
func (p *page) auditSummary(s *report.AuditSummary) {
	if s == nil {
		return
	}
	parts := []string{fmt.Sprintf("%d would have been stopped", s.Results[v1alpha1.AuditStopped])}
	total := s.Results[v1alpha1.AuditStopped]
	for _, other := range []struct {
		result v1alpha1.AuditResult
		words  string
	}{
		{v1alpha1.AuditDelayed, "only delayed"}, {v1alpha1.AuditNotHeld, "not held"},
		{v1alpha1.AuditUnknown, "unknown"}, {v1alpha1.AuditChecking, "still being checked"},
	} {
		if n := s.Results[other.result]; n > 0 {
			parts, total = append(parts, fmt.Sprintf("%d %s", n, other.words)), total+n
		}
	}
	p.newline()
	p.wrap(0, plain(fmt.Sprintf("Audit of %s: %s.", wording.Count(total, "rollout"), strings.Join(parts, ", "))))
	if len(s.Causes) == 0 {
		return
	}

	rows := [][]span{headings("STOPPED", "DELAYED", "UNKNOWN", "BY")}
	for _, c := range s.Causes {
		by := auditCause(c.Step, c.Reason)
		if len(c.StoppedIn) > 0 {
			by += " (stopped in " + wording.Some(c.StoppedIn) + ")"
		}
		rows = append(rows, headings(strconv.Itoa(c.Stopped), strconv.Itoa(c.Delayed), strconv.Itoa(c.Unknown), by))
	}
	widths, column := columnWidths(rows), stateColumn(rows)
	for _, row := range rows {
		p.pad(indent)
		p.wrappedRow(row, widths, column)
	}
}
