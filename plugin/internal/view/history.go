package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// leastCause is the fewest columns in which the causes read well.
const leastCause = 16

// History draws a table of rollouts for each owner.
func History(h report.History, options Options) string {
	p := &page{Options: options}
	p.wrap(0, span{fmt.Sprintf("Cluster %s/%s", h.Namespace, h.Cluster), terminal.Bold})
	for _, o := range h.Owners {
		p.newline()
		p.wrap(0, ownerTitle(o.Kind, o.Name))
		if len(o.Rollouts) == 0 {
			p.paragraph(plain("  "), plain("No rollout is on record."))
		} else {
			p.pastRollouts(o.Rollouts)
		}
	}
	return p.out.String()
}

func (p *page) pastRollouts(rollouts []report.PastRollout) {
	rows := [][]span{headings("TO GEN", "STARTED (UTC)", "TOOK", "HELD", "OUTCOME", "VERSION", "CAUSE")}
	for _, r := range rollouts {
		generation, held := "-", "-"
		if r.Generation != 0 {
			generation = strconv.FormatInt(r.Generation, 10)
		}
		if len(r.Holds) > 0 {
			held = seconds(r.HeldSeconds)
		}
		rows = append(rows, slices.Concat(
			headings(generation, r.Started.UTC().Format(historyTime), seconds(r.Seconds), held),
			[]span{outcome(r.Outcome)},
			headings(cmp.Or(r.Version, "-"), causes(r)),
		))
	}
	// A version may have any length, and then goes below its row.
	narrow := p.columns()-stateColumn(rows) < leastCause
	if narrow {
		dropColumn(rows, "VERSION")
	}

	widths, column := columnWidths(rows), stateColumn(rows)
	below := plain(strings.Repeat(" ", indent+widths[0]+gap))
	for i, row := range rows {
		p.pad(indent)
		p.wrappedRow(row, widths, column)
		if i == 0 {
			continue
		}
		r := rollouts[i-1]
		if narrow {
			p.paragraph(below, plain("version "+r.Version))
		}
		for _, line := range slices.Concat(templates(r), holds(r), audited(r), acceptances(r), overrides(r)) {
			p.paragraph(below, plain(line))
		}
	}
}

func seconds(n int64) string { return duration.HumanDuration(time.Duration(n) * time.Second) }

func outcome(o v1alpha1.RolloutOutcome) span {
	return span{string(o), map[v1alpha1.RolloutOutcome]terminal.Style{
		v1alpha1.OutcomeRunning:    terminal.Cyan,
		v1alpha1.OutcomeCompleted:  terminal.Green,
		v1alpha1.OutcomeSuperseded: terminal.Yellow,
		v1alpha1.OutcomeRolledBack: terminal.Yellow,
	}[o]}
}

func causes(r report.PastRollout) string {
	words := map[v1alpha1.RolloutCause]string{
		v1alpha1.RolloutCauseVersion:        "version (was " + cmp.Or(r.PreviousVersion, "unset") + ")",
		v1alpha1.RolloutCauseInfrastructure: "infrastructure template",
		v1alpha1.RolloutCauseBootstrap:      "bootstrap config",
		v1alpha1.RolloutCauseFailureDomain:  "failure domain",
		v1alpha1.RolloutCauseRolloutAfter:   "rollout.after",
	}
	var all []string
	for _, cause := range r.Causes {
		all = append(all, cmp.Or(words[cause], strings.ToLower(string(cause))))
	}
	return cmp.Or(strings.Join(all, ", "), "-")
}

// templates has a line for each template that the rollout is known to have changed.
func templates(r report.PastRollout) []string {
	var lines []string
	if text, changed := fromTo(r.PreviousTemplates.Infrastructure, r.Templates.Infrastructure); changed {
		lines = append(lines, "infrastructure template "+text)
	}
	if text, changed := fromTo(r.PreviousTemplates.Bootstrap, r.Templates.Bootstrap); changed {
		lines = append(lines, "bootstrap template "+text)
	}
	return lines
}

// holds has the longest first.
func holds(r report.PastRollout) []string {
	words := map[gate.Reason]string{
		gate.WaitingForSteps:     "steps that hadn't run yet",
		gate.BeforeDelete:        "beforeDelete steps that hadn't run yet",
		gate.WaitingForWorkloads: "applications that hadn't been checked yet",
		gate.BelowFloor:          "the floor",
		gate.Paused:              "a pause",
		gate.WaitingForWave:      "its wave",
		gate.OutsideWindow:       "its windows",
		gate.TooManyDeleting:     "maxDeleting",
		gate.Rechecking:          "a restart of the server",
		v1alpha1.OtherHoldReason: "other things",
	}
	var parts []string
	for _, h := range slices.SortedStableFunc(slices.Values(r.Holds), func(a, b report.PastHold) int { return cmp.Compare(b.Seconds, a.Seconds) }) {
		by := cmp.Or(words[gate.Reason(h.Reason)], h.Reason)
		if h.Step != "" {
			by = "step " + h.Step
		}
		if h.Lasts {
			by += " (still)"
		}
		parts = append(parts, seconds(h.Seconds)+" by "+by)
	}
	if len(parts) == 0 {
		return nil
	}
	return []string{"held " + strings.Join(parts, ", ")}
}

// acceptances has a line for each reason.
func acceptances(r report.PastRollout) []string {
	var lines []string
	for _, alike := range groupBy(r.Accepted, func(a v1alpha1.Acceptance) string { return a.Reason }) {
		var names []string
		for _, a := range alike {
			names = append(names, a.Name)
		}
		lines = append(lines, fmt.Sprintf("accepted %s: %s", strings.Join(names, ", "), alike[0].Reason))
	}
	if len(r.Accepted) >= v1alpha1.MaxAcceptances {
		lines = append(lines, fmt.Sprintf("Only the first %d acceptances are kept.", v1alpha1.MaxAcceptances))
	}
	return lines
}

// overrides has a line for each reason.
func overrides(r report.PastRollout) []string {
	var lines []string
	for _, alike := range groupBy(r.Overrides, func(o v1alpha1.Override) string { return o.Reason }) {
		var machines []string
		for _, o := range alike {
			machines = append(machines, o.Machine)
		}
		lines = append(lines, fmt.Sprintf("overridden %s: %s", wording.Some(machines), alike[0].Reason))
	}
	if len(r.Overrides) >= v1alpha1.MaxOverrides {
		lines = append(lines, fmt.Sprintf("Only the first %d overrides are kept.", v1alpha1.MaxOverrides))
	}
	return lines
}
