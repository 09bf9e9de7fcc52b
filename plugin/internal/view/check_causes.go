package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
)

// cause is why some steps don't pass for a Machine.
type cause struct {
	machine, steps string
	// place is that of the first of the steps in the owner's list.
	place   int
	result  check.Result
	message string
}

// causes says why steps don't pass, once for all the steps and all the Machines with the same cause.
func (p *page) causes(o check.Owner) {
	var all []cause
	for _, m := range o.Machines {
		all = append(all, causesOf(o, m)...)
	}
	slices.SortStableFunc(all, func(a, b cause) int { return cmp.Compare(a.place, b.place) })
	for _, ofSteps := range groupBy(all, func(c cause) [2]string { return [2]string{c.steps, string(c.result)} }) {
		cell := resultCells[ofSteps[0].result]
		mark, _, _ := strings.Cut(cell.text, " ")
		lead, left := span{"  " + mark + " ", cell.style}, len(ofSteps)
		for n, alike := range groupBy(ofSteps, func(c cause) string { return c.message }) {
			if !p.Wide && n == mostAlike {
				p.paragraph(lead, plain(fmt.Sprintf("%s on %d more: -o wide shows why", alike[0].steps, left)))
				break
			}
			p.paragraph(lead, plain(fmt.Sprintf("%s on %s: %s", alike[0].steps, p.machinesWith(alike), alike[0].message)))
			left -= len(alike)
		}
	}
}

func causesOf(o check.Owner, m check.Machine) []cause {
	var troubled []int
	for i, outcome := range m.Steps {
		if outcome.Result.HoldsRollout() {
			troubled = append(troubled, i)
		}
	}
	var found []cause
	for _, alike := range groupBy(troubled, func(i int) cause { return cause{result: m.Steps[i].Result, message: m.Steps[i].Message} }) {
		first := m.Steps[alike[0]]
		found = append(found, cause{m.Name, stepNames(o, alike), alike[0], first.Result, first.Message})
	}
	return found
}

// stepNames has one word for the default steps, if all of them are among the given ones.
func stepNames(o check.Owner, places []int) string {
	var defaults, listed []string
	for _, i := range places {
		switch step := o.Steps[i]; {
		case step.Default:
			defaults = append(defaults, step.Name)
		case step.Audits:
			listed = append(listed, step.Name+" (only audits)")
		default:
			listed = append(listed, step.Name)
		}
	}
	if n := len(defaults); n > 1 && (n == len(o.Steps) || !o.Steps[n].Default) {
		defaults = []string{allDefaults}
	}
	return strings.Join(slices.Concat(defaults, listed), ", ")
}

func (p *page) machinesWith(alike []cause) string {
	if !p.Wide && len(alike) > 1 {
		return fmt.Sprintf("%s and %d more", alike[0].machine, len(alike)-1)
	}
	var names []string
	for _, c := range alike {
		names = append(names, c.machine)
	}
	return strings.Join(names, ", ")
}
