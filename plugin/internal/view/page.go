// Package view draws a report. It decides nothing, and escapes all that it prints.
package view

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// Options say how to draw.
type Options struct {
	// Wide shows every Machine and more columns, however wide that gets.
	Wide bool
	// Namespaces adds that column to the table of owners.
	Namespaces bool
	// Live is for a screen that is kept up to date. It has a bar for an idle owner too.
	Live   bool
	Colour terminal.Painter
	// Columns is the terminal's width, or zero for a pipe or a file.
	Columns int
}

func (o Options) columns() int {
	return max(cmp.Or(o.Columns, terminal.Columns), terminal.LeastColumns)
}

// span is text in one style.
type span struct {
	text  string
	style terminal.Style
}

func plain(text string) span { return span{text: text} }

func (s span) width() int { return terminal.Width(terminal.Escape(s.text)) }

// page is the only way for text to reach a screen.
type page struct {
	Options
	out strings.Builder
}

func (p *page) write(s span) { p.out.WriteString(p.Colour.Paint(s.style, terminal.Escape(s.text))) }

func (p *page) pad(columns int) { p.out.WriteString(strings.Repeat(" ", columns)) }

func (p *page) newline() { p.out.WriteByte('\n') }

// leastText is the fewest columns into which text is wrapped.
const leastText = 12

// wrap finishes a line that has got to the given column, and indents further lines as far.
// Where too little of the line is left, the text begins on the next.
func (p *page) wrap(column int, s span) {
	if p.columns()-column < leastText {
		p.newline()
		column = 2 * indent
		p.pad(column)
	}
	for i, line := range terminal.Wrap(s.text, p.columns()-column) {
		if i > 0 {
			p.pad(column)
		}
		p.write(span{line, s.style})
		p.newline()
	}
}

// paragraph writes wrapped text that hangs from a lead, such as "  " or "Note: ".
func (p *page) paragraph(lead, text span) {
	p.write(lead)
	p.wrap(lead.width(), text)
}

// flow writes spans side by side, going on in an indented line when one is full.
func (p *page) flow(spans ...span) {
	const gap, indent = 3, 2
	column := 0
	for _, s := range spans {
		switch {
		case column == 0:
		case column+gap+s.width() > p.columns():
			p.newline()
			p.pad(indent)
			column = indent
		default:
			p.pad(gap)
			column += gap
		}
		p.write(s)
		column += s.width()
	}
	p.newline()
}

// columnWidths returns the widest cell of each column.
func columnWidths(rows [][]span) []int {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], cell.width())
		}
	}
	return widths
}

func dropColumn(rows [][]span, heading string) {
	column := slices.Index(rows[0], plain(heading))
	for i := range rows {
		rows[i] = slices.Delete(rows[i], column, column+1)
	}
}

// cells writes a row, but for the end of its line. Go's tabwriter would count colours as text.
func (p *page) cells(row []span, widths []int) {
	for i, cell := range row {
		if i > 0 {
			p.pad(widths[i-1] - row[i-1].width() + gap)
		}
		p.write(cell)
	}
}

// wrappedRow writes a row whose last cell begins at a column, and wraps there.
func (p *page) wrappedRow(row []span, widths []int, column int) {
	last := len(row) - 1
	p.cells(append(row[:last:last], span{}), widths)
	p.wrap(column, row[last])
}

// table writes rows whose cells aren't wrapped.
func (p *page) table(indent int, rows [][]span) {
	widths := columnWidths(rows)
	for _, row := range rows {
		p.pad(indent)
		p.cells(row, widths)
		p.newline()
	}
}

func headings(names ...string) []span {
	row := make([]span, len(names))
	for i, name := range names {
		row[i] = plain(name)
	}
	return row
}

// groupBy keeps the order in which the groups first appear.
func groupBy[T any, Key comparable](items []T, key func(T) Key) [][]T {
	var groups [][]T
	places := map[Key]int{}
	for _, item := range items {
		k := key(item)
		place, seen := places[k]
		if !seen {
			place, groups = len(groups), append(groups, nil)
			places[k] = place
		}
		groups[place] = append(groups[place], item)
	}
	return groups
}

var shellSafe = regexp.MustCompile(`^[\w./:@=+,-]+$`)

// command writes a command line that can be pasted into a shell, even where it takes two lines.
func (p *page) command(words []string) {
	if len(words) == 0 {
		return
	}
	line := " "
	for _, phrase := range phrases(words) {
		if plain(line+" "+phrase+` \`).width() > p.columns() {
			p.write(span{line + ` \`, terminal.Bold})
			p.newline()
			line = "   "
		}
		line += " " + phrase
	}
	p.write(span{line, terminal.Bold})
	p.newline()
}

// CommandLine is a command on one line, for an error message.
func CommandLine(words []string) string { return strings.Join(phrases(words), " ") }

// phrases quotes words for a shell, and keeps each flag together with its value.
func phrases(words []string) []string {
	var all []string
	afterFlag := false
	for _, word := range words {
		quoted := word
		if !shellSafe.MatchString(word) {
			quoted = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
		if afterFlag {
			all[len(all)-1] += " " + quoted
		} else {
			all = append(all, quoted)
		}
		afterFlag = strings.HasPrefix(word, "-") && !strings.Contains(word, "=")
	}
	return all
}
