package cmd

import (
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
	"github.com/rollout-gate/rollout-gate/plugin/internal/view"
)

// format is a value of --output. The empty one is for people.
type format string

const (
	formatJSON format = "json"
	formatYAML format = "yaml"
	formatWide format = "wide"
)

// output is the --output flag.
type output struct {
	format  format
	allowed []string
}

// addTo adds the flag, which takes json, yaml and any further formats.
func (o *output) addTo(cmd *cobra.Command, further ...format) {
	for _, f := range append([]format{formatJSON, formatYAML}, further...) {
		o.allowed = append(o.allowed, string(f))
	}
	cmd.Flags().VarP(o, "output", "o", "Output format: "+o.choices())
	// It fails only for a flag that is missing, or has its completion.
	_ = cmd.RegisterFlagCompletionFunc("output", func(_ *cobra.Command, _ []string, word string) ([]string, cobra.ShellCompDirective) {
		return offer(slices.Clone(o.allowed), word)
	})
}

func (o *output) choices() string {
	last := len(o.allowed) - 1
	return strings.Join(o.allowed[:last], ", ") + " or " + o.allowed[last]
}

func (o *output) String() string { return string(o.format) }

func (o *output) Type() string { return "string" }

func (o *output) Set(value string) error {
	if value != "" && !slices.Contains(o.allowed, value) {
		return errors.New("must be " + o.choices())
	}
	o.format = format(value)
	return nil
}

func (o *output) isData() bool { return o.format == formatJSON || o.format == formatYAML }

// show prints a document for scripts, or draws it for people.
func (p *plugin) show(o output, document any, draw func(view.Options) string) (err error) {
	var text string
	switch o.format {
	case formatJSON:
		text, err = view.JSON(document)
	case formatYAML:
		text, err = view.YAML(document)
	default:
		options := p.style(p.Out)
		options.Wide = o.format == formatWide
		text = draw(options)
	}
	if err == nil {
		_, err = io.WriteString(p.Out, text)
	}
	return err
}

// showVerdict is show, and then ends with exitUnmet unless all is well.
func (p *plugin) showVerdict(o output, document any, well bool, draw func(view.Options) string) error {
	if err := p.show(o, document, draw); err != nil || well {
		return err
	}
	return &exit{code: exitUnmet} // The output has said it all.
}

// style is how to draw on a stream.
func (p *plugin) style(stream io.Writer) view.Options {
	return view.Options{Colour: terminal.Painter(p.Colour(stream)), Columns: p.columns(stream)}
}

// columns is how wide the text on a stream may be.
func (p *plugin) columns(stream io.Writer) int {
	if p.Size != nil {
		if size, ok := p.Size(stream); ok {
			return max(size.Columns, terminal.LeastColumns)
		}
	}
	return terminal.Columns
}
