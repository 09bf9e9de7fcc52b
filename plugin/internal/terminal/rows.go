package terminal

import (
	"regexp"
	"strings"
)

// styles matches what a Painter adds to text.
var styles = regexp.MustCompile("\x1b\\[[0-9]+m")

// Rows breaks escaped and painted text into the rows that it takes on a terminal. Each row has its own colours.
func Rows(text string, columns int) []string {
	const reset = "\x1b[0m"
	var rows []string
	for line := range strings.Lines(text) {
		var row strings.Builder
		used, style := 0, ""
		for line = strings.TrimSuffix(line, "\n"); line != ""; {
			if line[0] == '\x1b' {
				code := line[:strings.IndexByte(line, 'm')+1]
				if style, line = code, line[max(len(code), 1):]; code == reset {
					style = ""
				}
				row.WriteString(code)
				continue
			}
			character := fitting(line, 0)
			if used > 0 && used+Width(character) > columns {
				if style != "" {
					row.WriteString(reset)
				}
				rows, used = append(rows, row.String()), 0
				row.Reset()
				row.WriteString(style)
			}
			row.WriteString(character)
			used, line = used+Width(character), line[len(character):]
		}
		rows = append(rows, row.String())
	}
	return rows
}
