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
	var lines []string
	line := ""
	for _, word := range strings.Fields(Escape(text)) {
		if line != "" && Width(line)+1+Width(word) <= columns {
			line += " " + word
			continue
		}
		if line != "" {
			lines = append(lines, line)
		}
		for Width(word) > columns {
			head := fitting(word, columns)
			lines, word = append(lines, head), word[len(head):]
		}
		line = word
	}
	return append(lines, line)
}

// fitting returns the longest start of a word that fits, and never less than a character.
func fitting(word string, columns int) string {
	for i, r := range word {
		if columns -= runeWidth(r); columns < 0 && i > 0 {
			return word[:i]
		}
	}
	return word
}
