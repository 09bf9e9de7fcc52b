package view

import (
	"regexp"
	"strings"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

var shellSafe = regexp.MustCompile(`^[\w./:@=+,-]+$`)

// command writes a command line that can be pasted into a shell, even where it takes two lines.
func (p *page) command(words []string) {
	if len(words) == 0 {
		return
	}
	line := " "
	for _, phrase := range phrases(words) {
		if plain(line+" "+phrase+` \`).width() > terminal.Columns {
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
