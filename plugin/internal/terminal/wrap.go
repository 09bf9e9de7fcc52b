package terminal

import (
	"strings"
	"unicode"

	"golang.org/x/text/width"
)

// Columns is how wide a screen may be.
const Columns = 100

// Width returns how many columns escaped text takes.
func Width(text string) int {
	columns := 0
	for _, r := range text {
		columns += runeWidth(r)
	}
	return columns
}

func runeWidth(r rune) int {
	switch kind := width.LookupRune(r).Kind(); {
	case unicode.Is(unicode.Mn, r):
		return 0
	case kind == width.EastAsianWide || kind == width.EastAsianFullwidth:
		return 2
	default:
		return 1
	}
}

// Wrap escapes text and breaks it into lines of at most so many columns, at spaces where it can.
func Wrap(text string, columns int) []string {
	return Rows(strings.Join(strings.Fields(Escape(text)), " ")+"\n", columns)
}
