package view

import (
	"fmt"
	"strings"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/plugin/internal/doctor"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// mostFindings is how many findings of one check and result are shown before the rest fold.
const mostFindings = 5

var resultSymbols = map[doctor.Result]span{
	doctor.OK:         {"✓ ok", terminal.Green},
	doctor.Warning:    {"! warning", terminal.Yellow},
	doctor.Problem:    {"✗ problem", terminal.Red},
	doctor.NotChecked: {"? not checked", terminal.Cyan},
}

// Doctor draws each finding with how to fix it.
func Doctor(r doctor.Report, options Options) string {
	type sort struct {
		check  doctor.Check
		result doctor.Result
	}
	all, shown := map[sort]int{}, map[sort]int{}
	var rows [][]span
	for _, f := range r.Findings {
		all[sort{f.Check, f.Result}]++
		rows = append(rows, []span{resultSymbols[f.Result], plain(string(f.Check)), {}})
	}

	p := &page{Options: options}
	widths := columnWidths(rows)
	column := widths[0] + widths[1] + 2*gap
	for i, f := range r.Findings {
		s := sort{f.Check, f.Result}
		if shown[s]++; !p.Wide && shown[s] > mostFindings {
			if shown[s] == mostFindings+1 {
				p.cells(rows[i], widths)
				p.wrap(column, plain(fmt.Sprintf("%d more: -o wide shows them.", all[s]-mostFindings)))
			}
			continue
		}
		p.cells(rows[i], widths)
		p.wrap(column, plain(f.Message))
		if f.Remedy != "" {
			p.paragraph(plain(strings.Repeat(" ", column)+"→ "), plain(f.Remedy))
		}
		p.commandAt(column+indent, f.Command)
	}

	counts := []string{wording.Count(r.Count(doctor.Problem), "problem"), wording.Count(r.Count(doctor.Warning), "warning")}
	if n := r.Count(doctor.NotChecked); n > 0 {
		counts = append(counts, fmt.Sprintf("%d not checked", n))
	}
	p.newline()
	p.wrap(0, span{strings.Join(counts, ", ") + ".", terminal.Bold})
	return p.out.String()
}

// commandAt keeps a command under its remedy if it fits there in one line.
func (p *page) commandAt(column int, words []string) {
	line := span{CommandLine(words), terminal.Bold}
	if len(words) == 0 || column+line.width() > p.columns() {
		p.command(words)
		return
	}
	p.pad(column)
	p.write(line)
	p.newline()
}
