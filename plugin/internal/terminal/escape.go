// Package terminal makes text safe to print and fits it to the screen.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// Escape spells out every character that could move the cursor, start an escape sequence or
// reorder a line. The result is one line. kubectl's own escaping lets most of them through.
func Escape(text string) string {
	return strings.ReplaceAll(respell(text, func(r rune) string { return strings.Trim(strconv.QuoteRune(r), "'") }), "\n", `\n`)
}

// EscapeLines is Escape for a log, which keeps its line ends and tabs.
func EscapeLines(text string) string {
	return respell(text, func(r rune) string {
		if r == '\t' {
			return "\t"
		}
		return Escape(string(r))
	})
}

// Safe reports whether a document has nothing to escape but its line ends.
func Safe(document string) bool { return !strings.ContainsFunc(document, unsafe) }

func unsafe(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }

// EscapeJSON escapes what Go's encoder leaves in strings, such as the one-character CSI U+009B.
// The document keeps its meaning.
func EscapeJSON(document string) string {
	return respell(document, func(r rune) (text string) {
		for _, unit := range utf16.AppendRune(nil, r) {
			text += fmt.Sprintf(`\u%04x`, unit)
		}
		return text
	})
}

// EscapeJSONAsYAML is EscapeJSON for a YAML reader, which refuses JSON's surrogate pairs.
func EscapeJSONAsYAML(document string) string {
	return respell(document, func(r rune) string { return fmt.Sprintf(`\U%08x`, r) })
}

func respell(document string, spell func(rune) string) string {
	var out strings.Builder
	for _, r := range document {
		if unsafe(r) {
			out.WriteString(spell(r))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
