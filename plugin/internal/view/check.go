package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

var resultCells = map[check.Result]span{
	check.Holds:   {"✓ holds", terminal.Green},
	check.Fails:   {"✗ fails", terminal.Red},
	check.Unknown: {"? unknown", terminal.Yellow},
	check.NotRun:  plain("- not run"),
}

// Check draws each owner's Machines against its steps.
func Check(r check.Report, options Options) string {
	p := &page{Options: options}
	title := []span{{fmt.Sprintf("Cluster %s/%s", r.Namespace, r.Cluster), terminal.Bold}}
	for _, name := range r.Gates {
		title = append(title, plain(map[check.Source]string{
			check.FromFiles: "gate " + name + " (from a file)",
			check.Stored:    "gate " + name,
			check.Default:   "the default gate, since none selects it",
		}[r.Source]))
	}
	p.flow(title...)

	var machines, failing int
	for _, o := range r.Owners {
		p.newline()
		p.checkedOwner(o)
		for _, m := range o.Machines {
			if machines++; !o.Passes(m) {
				failing++
			}
		}
	}
	p.newline()
	for _, note := range r.Notes {
		p.paragraph(span{"Note: ", terminal.Cyan}, plain(note))
	}
	if r.Passed {
		p.wrap(0, span{fmt.Sprintf("Passed: no step that was run stands in the way of %s.", wording.Count(machines, "Machine")), terminal.Green})
	} else {
		p.wrap(0, span{fmt.Sprintf("Not passed: a step fails or is unknown for %d of %s.", failing, wording.Count(machines, "Machine")), terminal.Red})
	}
	return p.out.String()
}

func (p *page) checkedOwner(o check.Owner) {
	p.wrap(0, ownerTitle(o.Kind, o.Name))
	switch {
	case len(o.Steps) == 0:
		p.paragraph(plain("  "), plain("Its gates have no steps."))
		return
	case len(o.Machines) == 0:
		p.paragraph(plain("  "), plain("It has no Machines."))
		return
	}

	for _, phase := range []steps.Phase{steps.AfterCreate, steps.BeforeDelete} {
		p.matrix(o, phase)
	}
	var actions []string
	for i, step := range o.Steps {
		if step.Acts {
			actions = append(actions, fmt.Sprintf("%s (%s)", step.Name, step.Kind))
		}
		p.causes(o, i)
	}
	if len(actions) > 0 {
		p.paragraph(plain("  Not run, since they act: "), plain(strings.Join(actions, ", ")))
	}
	if o.OldNodes != nil {
		p.paragraph(plain("  Like the old Nodes: "), plain(cmp.Or(likeOldNodes(*o.OldNodes), "nothing is asked of new Nodes on that account")))
	}
}

// matrix draws a phase's steps as columns, going on in a further table when one is full.
func (p *page) matrix(o check.Owner, phase steps.Phase) {
	var columns []int
	for i, step := range o.Steps {
		if step.Phase != phase {
			continue
		}
		if len(columns) > 0 && !p.Wide && indent+tableWidth(p.matrixRows(o, append(slices.Clone(columns), i))) > terminal.Columns {
			p.matrixTable(p.matrixRows(o, columns))
			columns = nil
		}
		columns = append(columns, i)
	}
	if len(columns) > 0 {
		p.matrixTable(p.matrixRows(o, columns))
	}
}

func (p *page) matrixTable(rows [][]span) {
	// One step's name may be too long to stand above its column.
	if last := rows[0][1]; !p.Wide && indent+tableWidth(rows) > terminal.Columns {
		p.paragraph(plain("  "), plain(rows[0][0].text+" "+last.text))
		rows = rows[1:]
	}
	p.table(indent, rows)
}

// matrixRows puts Machines with the same results together, and folds them where they are many.
func (p *page) matrixRows(o check.Owner, columns []int) [][]span {
	head := []span{plain(string(o.Steps[columns[0]].Phase) + ":")}
	for _, i := range columns {
		head = append(head, plain(o.Steps[i].Name))
	}
	rows := [][]span{head}
	for _, alike := range groupBy(o.Machines, func(m check.Machine) string { return fmt.Sprint(resultsOf(m, columns)) }) {
		for n, m := range alike {
			if !p.Wide && len(alike) > mostAlike && n == mostAlike-1 {
				rows = append(rows, append(headings(fmt.Sprintf("%d more", len(alike)-n)), resultsOf(m, columns)...))
				break
			}
			rows = append(rows, append(headings(m.Name), resultsOf(m, columns)...))
		}
	}
	return rows
}

func resultsOf(m check.Machine, columns []int) []span {
	cells := make([]span, len(columns))
	for n, i := range columns {
		cells[n] = resultCells[m.Steps[i].Result]
	}
	return cells
}

// causes says why a step that looks doesn't hold, once for all the Machines with the same cause.
func (p *page) causes(o check.Owner, i int) {
	step := o.Steps[i]
	troubled := slices.DeleteFunc(slices.Clone(o.Machines), func(m check.Machine) bool { return !m.Steps[i].Result.Obstructs() })
	name := step.Name
	if step.Audits {
		name += " (only audits)"
	}
	left := len(troubled)
	for n, alike := range groupBy(troubled, func(m check.Machine) string { return m.Steps[i].Message }) {
		outcome := alike[0].Steps[i]
		mark, _, _ := strings.Cut(resultCells[outcome.Result].text, " ")
		lead := span{"  " + mark + " ", resultCells[outcome.Result].style}
		if !p.Wide && n == mostAlike {
			p.paragraph(lead, plain(fmt.Sprintf("%s on %d more: -o wide shows why", name, left)))
			return
		}
		where := alike[0].Name
		if len(alike) > 1 {
			where += fmt.Sprintf(" and %d more", len(alike)-1)
		}
		if p.Wide {
			where = alike[0].Name
			for _, m := range alike[1:] {
				where += ", " + m.Name
			}
		}
		p.paragraph(lead, plain(fmt.Sprintf("%s on %s: %s", name, where, outcome.Message)))
		left -= len(alike)
	}
}
