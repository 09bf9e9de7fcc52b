package view

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// CheckList draws a row for each Cluster, the worst first. With Wide, each Cluster's own screen comes before those.
func CheckList(l check.List, options Options) string {
	p := &page{Options: options}
	byResult, noted, notTested := map[check.Result][][]span{}, 0, sets.New[string]()
	for _, r := range l.Items {
		if p.Wide {
			p.out.WriteString(Check(r, options))
			p.newline()
		}
		worst, notPassing, machines := r.Worst()
		count, reason := fmt.Sprintf("%d/%d", machines-notPassing, machines), "-"
		if notPassing > 0 {
			reason = wording.OfStep(worst.Name, worst.Message)
		}
		byResult[worst.Result] = append(byResult[worst.Result], []span{plain(r.Namespace + "/" + r.Cluster), resultCells[worst.Result], plain(count), plain(reason)})
		if notTested.Insert(r.NotTested...); len(r.Notes) > 0 {
			noted++
		}
	}
	unchecked := func(clusters []check.Unchecked, result span) (rows [][]span) {
		for _, u := range clusters {
			rows = append(rows, []span{plain(u.Namespace + "/" + u.Cluster), result, plain("-"), plain(u.Message)})
		}
		return rows
	}

	rows, passing := [][]span{headings("CLUSTER", "RESULT", "PASSING", "REASON")}, byResult[check.Passes]
	var counts []string
	for _, kind := range []struct {
		rows [][]span
		word string
	}{
		{unchecked(l.Errors, span{"! error", terminal.Red}), "not checked"},
		{byResult[check.Fails], "failing"},
		{byResult[check.Unknown], "unknown"},
		{byResult[check.Waits], "waiting"},
		{unchecked(l.Skipped, plain("- skipped")), "skipped"},
		{passing, "passing"},
	} {
		if rows = append(rows, kind.rows...); len(kind.rows) > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", len(kind.rows), kind.word))
		}
	}
	clusters := len(rows) - 1
	folded := !p.Wide && clusters > mostRows && len(passing) > 0
	if folded {
		rows = slices.Clip(rows[:len(rows)-len(passing)])
	}
	if len(rows) > 1 {
		p.reasonTable(rows, "PASSING")
		p.newline()
	}
	p.wrap(0, span{wording.Count(clusters, "Cluster") + ": " + strings.Join(counts, ", "), terminal.Bold})
	if folded {
		p.wrap(0, plain("-o wide shows the passing Clusters too."))
	}
	if noted > 0 && !p.Wide {
		p.paragraph(span{"Note: ", terminal.Cyan}, plain(fmt.Sprintf("-o wide has notes on %s, such as what was left out.", wording.Count(noted, "Cluster"))))
	}
	p.notTested(sets.List(notTested))
	return p.out.String()
}
