package terminal

import (
	"regexp"
	"strings"
)

// styles matches what a Painter adds to text.
var styles = regexp.MustCompile("\x1b\\[([0-9]+)m")

// cell is a character on the screen.
type cell struct {
	character rune
	style     Style
}

// Rows breaks escaped and painted text into the rows that it takes on a terminal, at spaces where it can.
// Each row has its own colours.
func Rows(text string, columns int) []string {
	var rows []string
	for line := range strings.Lines(text) {
		cells := cellsOf(strings.TrimSuffix(line, "\n"))
		for first := true; first || len(cells) > 0; first = false {
			end := rowEnd(cells, columns)
			rows, cells = append(rows, painted(cells[:end])), cells[end:]
			for len(cells) > 0 && cells[0].character == ' ' {
				cells = cells[1:]
			}
		}
	}
	return rows
}

func cellsOf(line string) []cell {
	var cells []cell
	style, codes := Plain, styles.FindAllStringSubmatch(line, -1)
	for i, text := range styles.Split(line, -1) {
		for _, r := range text {
			cells = append(cells, cell{r, style})
		}
		if style = Plain; i < len(codes) && codes[i][1] != "0" {
			style = Style(codes[i][1])
		}
	}
	return cells
}

// rowEnd returns how many cells go into a row, and never less than one.
func rowEnd(cells []cell, columns int) int {
	wordEnd := 0
	for i, c := range cells {
		if i > 0 && c.character == ' ' && cells[i-1].character != ' ' {
			wordEnd = i
		}
		switch columns -= runeWidth(c.character); {
		case columns >= 0:
		case wordEnd > 0:
			return wordEnd
		default:
			return max(i, 1)
		}
	}
	return len(cells)
}

func painted(cells []cell) string {
	var row, run strings.Builder
	for i, c := range cells {
		if run.WriteRune(c.character); i == len(cells)-1 || cells[i+1].style != c.style {
			row.WriteString(Painter(true).Paint(c.style, run.String()))
			run.Reset()
		}
	}
	return row.String()
}
