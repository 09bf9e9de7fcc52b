package view

import (
	"fmt"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
)

// allDefaults stands for the default steps together.
const allDefaults = "defaults"

// stepColumn shows the worst result of some steps, which it has by their place in the owner's list.
type stepColumn struct {
	heading string
	steps   []int
}

func (p *page) stepColumns(o check.Owner, phase steps.Phase) []stepColumn {
	var columns []stepColumn
	for i, step := range o.Steps {
		switch {
		case step.Phase != phase:
		case step.Default && !p.Wide && len(columns) > 0: // The default steps come first.
			columns[0] = stepColumn{allDefaults, append(columns[0].steps, i)}
		default:
			columns = append(columns, stepColumn{step.Name, []int{i}})
		}
	}
	return columns
}

// matrix draws a phase's steps as columns, going on in a further table when one is full.
func (p *page) matrix(o check.Owner, phase steps.Phase) {
	var columns []stepColumn
	for _, column := range p.stepColumns(o, phase) {
		if len(columns) > 0 && !p.Wide && indent+tableWidth(p.matrixRows(o, phase, append(slices.Clone(columns), column))) > p.columns() {
			p.matrixTable(p.matrixRows(o, phase, columns))
			columns = nil
		}
		columns = append(columns, column)
	}
	if len(columns) > 0 {
		p.matrixTable(p.matrixRows(o, phase, columns))
	}
}

func (p *page) matrixTable(rows [][]span) {
	// One step's name may be too long to stand above its column.
	if last := rows[0][1]; !p.Wide && indent+tableWidth(rows) > p.columns() {
		p.paragraph(plain("  "), plain(rows[0][0].text+" "+last.text))
		rows = rows[1:]
	}
	p.table(indent, rows)
}

// matrixRows puts Machines with the same results together, and folds them where they are many.
func (p *page) matrixRows(o check.Owner, phase steps.Phase, columns []stepColumn) [][]span {
	head := []span{plain(string(phase) + ":")}
	for _, column := range columns {
		head = append(head, plain(column.heading))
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

func resultsOf(m check.Machine, columns []stepColumn) []span {
	cells := make([]span, len(columns))
	for n, column := range columns {
		worst := check.NotRun
		for _, i := range column.steps {
			worst = worst.Worse(m.Steps[i].Result)
		}
		cells[n] = resultCells[worst]
	}
	return cells
}
