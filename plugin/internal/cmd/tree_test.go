package cmd_test

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"github.com/rollout-gate/rollout-gate/plugin/internal/cmd"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// eachCommand walks the whole tree, so that a new command is held to the same rules.
func eachCommand(t *testing.T, check func(t *testing.T, c *cobra.Command, words string)) {
	var walk func(*cobra.Command)
	walk = func(c *cobra.Command) {
		t.Run(c.Name(), func(t *testing.T) { check(t, c, strings.TrimPrefix(c.CommandPath(), "kubectl rollout-gate")) })
		for _, child := range c.Commands() {
			walk(child)
		}
	}
	walk(cmd.Tree())
}

func TestEveryCommandHasHelpWithAnExampleIn100Columns(t *testing.T) {
	eachCommand(t, func(t *testing.T, c *cobra.Command, words string) {
		got := newWorld(t).run(words + " --help")
		if got.Code != 0 || c.Short == "" || !strings.Contains(got.Stdout, "Examples:\n  # ") || !strings.Contains(got.Stdout, "Usage:\n  "+c.CommandPath()) {
			t.Errorf("no summary, usage or example in\n%s", got.Stdout)
		}
		for line := range strings.SplitSeq(got.Stdout+newWorld(t).run("options").Stdout, "\n") {
			if terminal.Width(line) > terminal.Columns {
				t.Errorf("too wide: %s", line)
			}
		}
	})
}

var (
	exampleCommand = regexp.MustCompile(`kubectl rollout-gate ((?:\\\n|[^|>&;\n])*)`)
	shellWord      = regexp.MustCompile(`"[^"]*"|'[^']*'|[^\s\\]+`)
)

func TestEveryExampleIsAValidCommandLine(t *testing.T) {
	eachCommand(t, func(t *testing.T, c *cobra.Command, _ string) {
		own := c.HasSubCommands()
		for _, example := range exampleCommand.FindAllStringSubmatch(c.Example, -1) {
			words := shellWord.FindAllString(example[1], -1)
			for i := range words {
				words[i] = strings.Trim(words[i], `"'`)
			}
			found, args, err := cmd.Tree().Find(words)
			if err == nil {
				own, err = own || found.Name() == c.Name(), found.ParseFlags(args)
			}
			if err == nil {
				err = found.ValidateArgs(found.Flags().Args())
			}
			if err != nil {
				t.Errorf("%s: %v", example[0], err)
			}
		}
		if !own {
			t.Errorf("no example runs it:\n%s", c.Example)
		}
	})
}

func TestEveryCommandTakesKubectlsFlagsAndBothFormats(t *testing.T) {
	eachCommand(t, func(t *testing.T, c *cobra.Command, _ string) {
		for _, name := range []string{"kubeconfig", "context", "cluster", "user", "namespace", "server", "as", "request-timeout"} {
			if c.Flag(name) != c.Root().PersistentFlags().Lookup(name) || c.Flag(name) == nil {
				t.Errorf("--%s isn't kubectl's", name)
			}
		}
		printsData := slices.Contains([]string{"status", "history", "check", "doctor", "version"}, c.Name())
		if output := c.Flag("output"); printsData || output != nil {
			if output == nil || output.Shorthand != "o" || !strings.Contains(output.Usage, "json") || !strings.Contains(output.Usage, "yaml") {
				t.Errorf("it should take -o json and -o yaml: %+v", output)
			}
		}
	})
}
