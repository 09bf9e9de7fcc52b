package view

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// Table draws a row per owner.
func Table(r report.Report, options Options) string {
	rows := [][]span{headings("NAMESPACE", "CLUSTER", "OWNER", "PHASE", "GEN", "REPLACED", "SERVING", "FLOOR", "GATES", "MESSAGE")}
	for _, c := range r.Clusters {
		if len(c.Owners) == 0 {
			rows = append(rows, headings(c.Namespace, c.Name, "-", "-", "-", "-", "-", "-", "-", "it has no owner that a gate could select"))
		}
		for _, o := range c.Owners {
			replaced, gates := "-", cmp.Or(strings.Join(o.Gates, ","), "<none>")
			if !idle(o) {
				replaced = fmt.Sprintf("%d/%d", o.Replaced, o.Replicas)
			}
			if o.Mode == v1alpha1.ModeAudit {
				gates += "(Audit)"
			}
			rows = append(rows, append(ownerRow(c, o, replaced), headings(gates, cmp.Or(o.Message, "-"))...))
		}
	}
	if !options.Wide {
		dropColumn(rows, "MESSAGE")
	}
	p := &page{Options: options}
	p.ownerTable(rows, "GEN", "GATES", "FLOOR")
	return p.out.String()
}

// ownerTable never cuts a name, since commands take them. With long ones, the spare columns give way in turn.
func (p *page) ownerTable(rows [][]span, spare ...string) {
	if !p.Namespaces {
		dropColumn(rows, "NAMESPACE")
	}
	for _, heading := range spare {
		if !p.Wide && tableWidth(rows) > p.columns() {
			dropColumn(rows, heading)
		}
	}
	p.table(0, rows)
}

func tableWidth(rows [][]span) int {
	total := -gap
	for _, width := range columnWidths(rows) {
		total += width + gap
	}
	return total
}

// ownerRow has the cells from NAMESPACE to FLOOR.
func ownerRow(c report.Cluster, o report.Owner, replaced string) []span {
	floor := "-"
	if o.Floor != nil {
		floor = strconv.Itoa(int(*o.Floor))
	}
	return slices.Concat(
		headings(c.Namespace, c.Name, wording.Owner(o.Kind, o.Name)),
		[]span{phase(o)},
		headings(generations(o, "→"), replaced, strconv.Itoa(o.Serving), floor),
	)
}

// Footnotes draws what the Table can't show: the state of the server, and where to read on.
func Footnotes(r report.Report, options Options) string {
	p := &page{Options: options}
	p.server(r.Server)
	var leftAlone, requested []string
	for _, c := range r.Clusters {
		if slices.ContainsFunc(c.Notices, func(n report.Notice) bool { return n.Reason == report.LeftAlone }) {
			leftAlone = append(leftAlone, c.Name)
		}
		if u := c.Upgrade; u != nil && u.State != report.UpgradeWritten {
			requested = append(requested, fmt.Sprintf("%s for %s (%s)", u.Version, c.Name, u.State))
		}
	}
	if len(leftAlone) > 0 {
		p.paragraph(span{"Note: ", terminal.Cyan}, plain("Other kinds of owner are left alone and not shown, in "+wording.Some(leftAlone)+"."))
	}
	if len(requested) > 0 {
		p.paragraph(span{"Note: ", terminal.Cyan}, plain("Requested and not yet written: "+wording.Some(requested)+"."))
	}
	if slices.ContainsFunc(r.Clusters, waits) {
		p.wrap(0, plain(`"kubectl rollout-gate status CLUSTER" shows what a rollout waits for and what you can do.`))
	}
	return p.out.String()
}

func waits(c report.Cluster) bool {
	return c.Upgrade != nil || slices.ContainsFunc(c.Owners, func(o report.Owner) bool { return o.Reason != "" })
}
