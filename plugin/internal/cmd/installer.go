package cmd

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollout-gate/rollout-gate/plugin/internal/installation"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// installerOptions are what install and uninstall share.
type installerOptions struct {
	*plugin
	dryRun  dryRun
	timeout time.Duration
}

func (o *installerOptions) addTo(cmd *cobra.Command) {
	o.dryRun.addTo(cmd)
	cmd.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "How long the whole command may take")
}

func (o *installerOptions) complete(args []string) error {
	if o.timeout <= 0 {
		return errors.New("--timeout must be more than 0")
	}
	return none(args)
}

// bounded is connected under --timeout.
func (o *installerOptions) bounded(run func(context.Context, *management.Connection) error) func(*cobra.Command, []string) error {
	return o.connected(func(ctx context.Context, c *management.Connection) error {
		ctx, cancel := context.WithTimeout(ctx, o.timeout)
		defer cancel()
		err := run(ctx, c)
		if err == nil || ctx.Err() == nil {
			return err
		}
		return exitf(exitTimedOut, `--timeout of %s ran out: %v; it is safe to run this again, and "kubectl rollout-gate doctor" looks for the cause`, o.timeout, err)
	})
}

func (o *installerOptions) installer(c *management.Connection) installation.Installer {
	return installation.Installer{
		Client: c,
		DryRun: o.dryRun != dryRunNone,
		Say:    func(line string) { o.say(line + o.dryRun.suffix()) },
		Wait:   func(what string) { fmt.Fprintf(o.ErrOut, "Waiting for %s…\n", what) },
		Warn:   o.warn,
	}
}
