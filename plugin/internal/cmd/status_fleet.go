package cmd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

// drawFleet returns the table, and what goes below it on stderr.
func (o *statusOptions) drawFleet(c *management.Connection, r report.Report) (table, footnotes string) {
	if len(r.Clusters) == 0 {
		return "", terminal.Escape(o.clusters.noneFound(c)) + "\n"
	}
	s := report.Summarize(r, o.only.Filter)
	if len(s.Rows) == 0 {
		return "", fmt.Sprintf("Nothing matches --only %s.\n", &o.only) + view.Footnotes(r, nil, o.viewOn(o.ErrOut))
	}
	var more []string
	if len(s.Groups) > 0 {
		first := s.Groups[0].First.Cluster
		if s.Stalled > 0 {
			first = s.Rows[0].Cluster
		}
		more = o.advised(first.Namespace, "status", first.Name)
	}
	return view.Fleet(s, r.Time.Time, o.only.IsZero(), o.viewOn(o.Out)), view.Footnotes(r, more, o.viewOn(o.ErrOut))
}

// onlyFlag is the --only flag.
type onlyFlag struct {
	report.Filter
	words []string
}

// stalledWord picks by the phase, and the other words by the state.
const stalledWord = "stalled"

func onlyWords() []string {
	var words []string
	for _, state := range report.States {
		words = append(words, strings.ToLower(string(state)))
	}
	return append(words, stalledWord)
}

func (f *onlyFlag) addTo(cmd *cobra.Command) {
	cmd.Flags().Var(f, "only", "Show only the rows in these states, parted by commas: "+strings.Join(onlyWords(), ", "))
	// It fails only for a flag that is missing, or has its completion.
	_ = cmd.RegisterFlagCompletionFunc("only", func(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
		words := onlyWords()
		for i := range words {
			words[i] = word[:strings.LastIndex(word, ",")+1] + words[i]
		}
		return offer(words, word)
	})
}

func (f *onlyFlag) String() string { return strings.Join(f.words, ",") }

func (f *onlyFlag) Type() string { return "strings" }

func (f *onlyFlag) Set(value string) error {
	for word := range strings.SplitSeq(strings.ToLower(value), ",") {
		switch i := slices.Index(onlyWords(), word); {
		case i < 0:
			return errors.New("must be among " + strings.Join(onlyWords(), ", "))
		case word == stalledWord:
			f.Stalled = true
		default:
			f.States = append(f.States, report.States[i])
		}
		f.words = append(f.words, word)
	}
	return nil
}
