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
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// EscapeJSON escapes what Go's encoder leaves in strings, such as the one-character CSI U+009B.
// The document keeps its meaning.
func EscapeJSON(document string) string {
	var out strings.Builder
	for _, r := range document {
		if r == '\n' || unicode.IsGraphic(r) {
			out.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&out, `\u%04x`, unit)
		}
	}
	return out.String()
}
