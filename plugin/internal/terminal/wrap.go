package terminal

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
)

const (
	// Columns is how wide a screen may be in a pipe or a file.
	Columns = 100
	// LeastColumns is the narrowest that a screen is drawn. A narrower terminal breaks the lines itself.
	LeastColumns = 40
)

// hiddenHyphen replaces hyphens during ansi.Wrap, which would break a line after any of them. A name such as
// prod-cp-x7k2p, or a flag, must stay whole to be copied. Escaped text never has this private-use character.
const hiddenHyphen = "\ue000"

// Width returns how many columns escaped text takes. Colours take none.
func Width(text string) int { return ansi.StringWidth(text) }

// Wrap escapes text and breaks it into lines of at most so many columns, at spaces where it can.
func Wrap(text string, columns int) []string {
	return Rows(strings.Join(strings.Fields(Escape(text)), " "), columns)
}

// Rows breaks escaped and painted text into the rows that it takes on a terminal, at spaces where it can.
// A colour goes on from one row into the next.
func Rows(text string, columns int) []string {
	text = strings.ReplaceAll(strings.TrimSuffix(text, "\n"), "-", hiddenHyphen)
	text = strings.ReplaceAll(ansi.Wrap(text, columns, ""), hiddenHyphen, "-")
	// ansi.Wrap lets an indent overflow a very narrow terminal.
	return strings.Split(ansi.Hardwrap(text, columns, true), "\n")
}
