package terminal

import (
	"io"
	"os"
	"runtime"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Size is a terminal's, in characters.
type Size struct{ Columns, Rows int }

// SizeOf returns the size of the terminal that a stream goes to. It returns false if there is none that can be redrawn.
func SizeOf(stream io.Writer) (Size, bool) {
	file, ok := stream.(*os.File)
	// Windows' old console prints escape sequences as text.
	if !ok || os.Getenv("TERM") == "dumb" || runtime.GOOS == "windows" && os.Getenv("WT_SESSION") == "" {
		return Size{}, false
	}
	columns, rows, err := term.GetSize(int(file.Fd()))
	return Size{columns, rows}, err == nil && columns > 0 && rows > 0
}

// Live is a screen that is redrawn in place. It changes none of the terminal's modes, so that
// Ctrl-C and Ctrl-Z work as ever, and a process that is killed leaves a shell that works.
// It takes over the terminal when it is first shown. Close it.
type Live struct {
	Out io.Writer
	// shown is the last frame, and shownAt the size that it was drawn for.
	shown   []string
	shownAt Size
}

// Show writes over the last frame in one go. Clearing the screen first is what would flicker.
// The frame's lines must fit the size that draw is given.
func (l *Live) Show(size Size, draw func(Size) []string) error {
	// The last row is the cursor's: a newline there would scroll.
	lines := draw(Size{size.Columns, max(size.Rows-1, 1)})
	if size == l.shownAt && slices.Equal(lines, l.shown) {
		return nil
	}
	var frame strings.Builder
	if l.shown == nil {
		frame.WriteString(ansi.SetModeAltScreenSaveCursor)
	}
	frame.WriteString(ansi.HideCursor + ansi.CursorHomePosition)
	for _, line := range lines {
		// On a full line the cursor is still on the last character, which would be erased.
		if frame.WriteString(line); Width(line) < size.Columns {
			frame.WriteString(ansi.EraseLineRight)
		}
		frame.WriteString("\n")
	}
	frame.WriteString(ansi.EraseScreenBelow + ansi.ShowCursor)
	l.shown, l.shownAt = lines, size
	_, err := io.WriteString(l.Out, frame.String())
	return err
}

// Close gives the terminal back as it was, and prints the last frame there.
func (l *Live) Close() error {
	if l.shown == nil {
		return nil
	}
	_, err := io.WriteString(l.Out, ansi.ResetModeAltScreenSaveCursor+strings.Join(l.shown, "\n")+"\n")
	return err
}
