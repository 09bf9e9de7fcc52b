package terminal_test

import (
	"slices"
	"testing"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

func TestRowsKeepNamesAndWideCharactersWhole(t *testing.T) {
	red := func(text string) string { return terminal.Painter(true).Paint(terminal.Red, text) }
	for text, want := range map[string][]string{
		"abcd\n\nabcde\n":        {"abcd", "", "abcd", "e"},
		"z\n a  bcd e":           {"z", " a", "bcd", "e"},
		red("a") + " b":          {red("a") + " b"},
		"a失败\n":                  {"a失", "败"},
		"ab" + red("cdef") + "g": {"ab\x1b[31mcd", "ef\x1b[0mg"},
		"a b-c --d":              {"a", "b-c", "--d"},
	} {
		if got := terminal.Rows(text, 4); !slices.Equal(got, want) {
			t.Errorf("%q takes the rows %q, want %q", text, got, want)
		}
	}
}

func TestWrapEscapesWhatATerminalWouldObey(t *testing.T) {
	got := terminal.Wrap("a\x1b[2Jb \u202e \ue000", 10)
	if want := []string{`a\x1b[2Jb`, `\u202e`, `\ue000`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
