package cmd

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/kubectl/pkg/util/templates"

	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// usageTemplate keeps kubectl's twenty connection flags out of each command's help, as kubectl does.
// kubectl's own template would drop the "kubectl" from a plugin's name.
const usageTemplate = `Usage:
  {{if .HasSubCommands}}{{.CommandPath}} COMMAND{{else}}{{.UseLine}}{{end}}
{{- range $group := .Groups}}

{{.Title}}
{{- range $.Commands}}{{if eq .GroupID $group.ID}}
  {{rpad .Name .NamePadding}} {{.Short}}
{{- end}}{{end}}
{{- end}}
{{- if .HasExample}}

Examples:
{{.Example}}
{{- end}}
{{- if .HasSubCommands}}

"{{.CommandPath}} COMMAND --help" describes a command.
{{- else}}

Flags:
{{.LocalFlags.FlagUsagesWrapped %d}}
{{- end}}
"{{.Root.CommandPath}} options" lists the flags of every command, such as -n and --context.
`

// formatHelp takes the source's indents out of a command's description and examples, and wraps the description.
func formatHelp(cmd *cobra.Command, columns int) {
	var paragraphs []string
	for paragraph := range strings.SplitSeq(templates.LongDesc(cmd.Long), "\n\n") {
		paragraphs = append(paragraphs, strings.Join(terminal.Wrap(oneLine(paragraph), columns), "\n"))
	}
	cmd.Long, cmd.Example = strings.Join(paragraphs, "\n\n"), templates.Examples(cmd.Example)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

func newOptions(columns int) *cobra.Command {
	return &cobra.Command{
		Use:   "options",
		Short: "List the flags that every command takes",
		Example: `
			# List kubectl's connection flags
			kubectl rollout-gate options`,
		Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) {
			fmt.Fprintf(cmd.OutOrStdout(), "Every command takes kubectl's connection flags:\n\n%s", cmd.InheritedFlags().FlagUsagesWrapped(columns))
		},
	}
}
