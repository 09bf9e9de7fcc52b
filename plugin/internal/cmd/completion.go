package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
)

// The names by which kubectl looks for the plugin and for its completion on PATH.
const (
	pluginProgram     = "kubectl-rollout_gate"
	completionProgram = "kubectl_complete-rollout_gate"
)

// commandLine returns the arguments for Main. Under the name of completionProgram, the plugin completes them.
func commandLine(argv []string) []string {
	if strings.HasPrefix(strings.ToLower(filepath.Base(argv[0])), completionProgram) {
		return append([]string{cobra.ShellCompRequestCmd}, argv[1:]...)
	}
	return argv[1:]
}

type completionOptions struct {
	*plugin
	dir string
}

func newCompletion(p *plugin) *cobra.Command {
	o := &completionOptions{plugin: p}
	cmd := &cobra.Command{
		Use:   "completion",
		Short: "Set up tab completion of commands, Clusters, Machines and steps",
		Long: `
			kubectl completes a plugin's arguments by running kubectl_complete-rollout_gate from your PATH. This
			command creates that file: a link to the plugin, or on Windows a batch file that runs the plugin. Run it once.

			It works in every shell in which kubectl's own completion is set up: see "kubectl completion --help".`,
		Example: `
			# Put it beside the plugin
			kubectl rollout-gate completion

			# Put it in another directory of your PATH
			kubectl rollout-gate completion --dir ~/.local/bin`,
		Args: arguments(func(args []string) error {
			if len(args) > 0 {
				return errors.New("this command takes no shell name: it works for every shell in which kubectl's completion is set up")
			}
			return nil
		}),
		RunE: func(*cobra.Command, []string) error { return o.run() },
	}
	cmd.Flags().StringVar(&o.dir, "dir", "", "The directory for the file; by default the plugin's own")
	return cmd
}

func (o *completionOptions) run() error {
	// krew's own link is found here, which outlasts an upgrade. The running program's path wouldn't.
	target, err := exec.LookPath(pluginProgram)
	if err != nil {
		return fmt.Errorf("put %s on your PATH first: %w", pluginProgram, err)
	}
	path := filepath.Join(cmp.Or(o.dir, filepath.Dir(target)), completionProgram)
	if runtime.GOOS == "windows" {
		path += ".cmd"
		err = os.WriteFile(path, fmt.Appendf(nil, "@%s %s %%*\r\n", pluginProgram, cobra.ShellCompRequestCmd), 0o644)
	} else {
		err = link(target, path)
	}
	if err != nil {
		return fmt.Errorf("can't make %s: %w; choose another directory of your PATH with --dir", path, err)
	}
	o.say(path + " is set up")
	if _, err := exec.LookPath(completionProgram); err != nil {
		o.warn(fmt.Sprintf("kubectl won't find it until %s is on your PATH.", filepath.Dir(path)))
	}
	return nil
}

// link makes a symbolic link. It replaces only one that leads nowhere.
func link(target, path string) error {
	want, err := os.Stat(target)
	if err != nil {
		return err
	}
	switch have, err := os.Stat(path); {
	case err == nil && os.SameFile(have, want):
		return nil
	case err == nil:
		return errors.New("another file has that name")
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Unwrap(err)
	}
	return errors.Unwrap(os.Symlink(target, path))
}
