// Command reference writes the manual's page of commands and flags, from the plugin's own help.
package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-gate/rollout-gate/plugin/internal/cmd"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: reference FILE")
		os.Exit(1)
	}
	if err := os.WriteFile(os.Args[1], []byte(page(cmd.Tree())), 0o644); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func page(root *cobra.Command) string {
	var index, sections strings.Builder
	for _, group := range root.Groups() {
		for _, c := range root.Commands() {
			if c.GroupID != group.ID {
				continue
			}
			fmt.Fprintf(&index, "| [`%s`](#%[1]s) | %s |\n", c.Name(), cell(c.Short))
			fmt.Fprintf(&sections, "\n## %s\n\n```\n%s\n```\n\n%s\n", c.Name(), c.UseLine(), prose(c.Long))
			sections.WriteString(flags(c.LocalFlags()))
			fmt.Fprintf(&sections, "\n```sh\n%s\n```\n", strings.ReplaceAll(strings.TrimSpace(c.Example), "\n  ", "\n"))
		}
	}
	// Its default is in the home directory of whoever generates the page.
	root.PersistentFlags().Lookup("cache-dir").DefValue = "~/.kube/cache"
	return "<!-- Generated from the plugin's help by \"make generate\". Don't edit it. -->\n\n# Commands\n\n" +
		"The commands and flags of `kubectl rollout-gate`. They share their [exit codes](pipelines.md#exit-codes).\n\n" +
		"| Command | What it does |\n|---|---|\n" + index.String() + sections.String() +
		"\n## Flags of every command\n\nThese are kubectl's connection flags.\n" + flags(root.PersistentFlags())
}

func flags(set *pflag.FlagSet) string {
	var rows strings.Builder
	set.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		kind, usage := pflag.UnquoteUsage(f)
		name := "--" + f.Name
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		if kind != "" && f.NoOptDefVal != "" {
			name += "[=" + kind + "]"
		} else if kind != "" {
			name += " " + kind
		}
		value := "`" + f.DefValue + "`"
		switch f.DefValue {
		case "", "false", "[]", "0", "0s":
			value = ""
		}
		fmt.Fprintf(&rows, "| `%s` | %s | %s |\n", name, value, cell(usage))
	})
	if rows.Len() == 0 {
		return ""
	}
	return "\n| Flag | Default | Meaning |\n|---|---|---|\n" + rows.String()
}

// prose keeps help text from being read as Markdown or HTML.
var prose = strings.NewReplacer("<", `\<`, "*", `\*`).Replace

func cell(text string) string { return strings.ReplaceAll(prose(text), "|", `\|`) }
