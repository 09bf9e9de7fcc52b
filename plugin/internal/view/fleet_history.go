package view

import (
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// Histories draws the owners that have a rollout to show, and counts those. The period ends the count, as in " in the last 2h".
func Histories(histories []report.History, period string, options Options) string {
	p := &page{Options: options}
	rollouts, clusters := 0, 0
	for _, h := range histories {
		h.Owners = slices.DeleteFunc(slices.Clone(h.Owners), func(o report.OwnerHistory) bool { return len(o.Rollouts) == 0 })
		if len(h.Owners) == 0 {
			continue
		}
		clusters++
		for _, o := range h.Owners {
			rollouts += len(o.Rollouts)
		}
		p.out.WriteString(History(h, options))
		p.newline()
	}
	text := wording.Count(rollouts, "rollout") + " on record" + period
	if len(histories) > 1 {
		text += fmt.Sprintf(", in %d of %s", clusters, wording.Count(len(histories), "Cluster"))
	}
	p.wrap(0, plain(text+"."))
	p.auditSummary(report.SummarizeAudits(histories))
	return p.out.String()
}
