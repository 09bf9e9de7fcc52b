package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

var resultCells = map[check.Result]span{
	check.Passes:  {"✓ passes", terminal.Green},
	check.Waits:   {"… waits", terminal.Cyan},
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
			check.Default:   "no gate, so the default steps",
		}[r.Source]))
	}
	p.flow(title...)

	machines, counts := 0, map[check.Result]int{}
	for _, o := range r.Owners {
		p.newline()
		p.checkedOwner(o)
		p.windows(o.Windows)
		for _, m := range o.Machines {
			machines++
			counts[o.ResultOf(m)]++
		}
	}
	p.newline()
	for _, note := range r.Notes {
		p.paragraph(span{"Note: ", terminal.Cyan}, plain(note))
	}
	p.wrap(0, conclusion(machines, counts))
	p.notTested(r.NotTested)
	return p.out.String()
}

// notTested comes last, so that nobody takes a pass for more than it is.
func (p *page) notTested(parts []string) {
	if len(parts) > 0 {
		p.newline()
		p.wrap(0, span{"Not tested:", terminal.Yellow})
	}
	for _, part := range parts {
		p.paragraph(span{"  ! ", terminal.Yellow}, plain(part))
	}
}

// conclusion counts each Machine once, by its worst result.
func conclusion(machines int, counts map[check.Result]int) span {
	var parts []string
	style := terminal.Yellow
	for _, kind := range []struct {
		result check.Result
		verb   string
	}{{check.Fails, "fails"}, {check.Unknown, "is unknown"}, {check.Waits, "waits"}} {
		if n := counts[kind.result]; n > 0 {
			parts = append(parts, fmt.Sprintf("%s for %d", kind.verb, n))
		}
	}
	switch {
	case len(parts) == 0:
		return span{fmt.Sprintf("Passed: no step that was run would hold a rollout (%s checked).", wording.Count(machines, "Machine")), terminal.Green}
	case counts[check.Fails] > 0:
		style = terminal.Red
	}
	return span{fmt.Sprintf("Not passed: a step %s of %s.", strings.Join(parts, ", "), wording.Count(machines, "Machine")), style}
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
	p.causes(o)
	if found := checkedDifferences(o); len(found) > 0 {
		p.paragraph(plain("  Differences: "), plain(wording.Some(found)))
	}
	if o.Baseline != nil {
		p.paragraph(plain("  Baseline: "), plain(cmp.Or(baseline(*o.Baseline), "the old Nodes add no requirement")))
	}
}

func (p *page) windows(w *check.Windows) {
	switch {
	case w == nil:
	case w.Open:
		p.paragraph(plain("  Windows: "), plain(w.Message))
	default:
		p.paragraph(span{"  Outside its windows: ", terminal.Yellow}, plain(w.Message))
	}
}

func checkedDifferences(o check.Owner) []string {
	found := sets.New[string]()
	for _, m := range o.Machines {
		for _, outcome := range m.Steps {
			for _, d := range outcome.Differences {
				found.Insert(string(d))
			}
		}
	}
	return sets.List(found)
}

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
