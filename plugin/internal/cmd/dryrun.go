package cmd

import (
	"errors"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// dryRun is kubectl's --dry-run, except that the bare flag is no mistake.
type dryRun string

const (
	dryRunNone   dryRun = "none"
	dryRunClient dryRun = "client"
	dryRunServer dryRun = "server"
)

func (d *dryRun) addTo(cmd *cobra.Command) {
	*d = dryRunNone
	cmd.Flags().Var(d, "dry-run", "Change nothing; with =server, have the API server check each write")
	cmd.Flags().Lookup("dry-run").NoOptDefVal = string(dryRunClient)
}

func (d *dryRun) String() string { return string(*d) }

func (d *dryRun) Type() string { return "string" }

func (d *dryRun) Set(value string) error {
	switch dryRun(value) {
	case dryRunNone, dryRunClient, dryRunServer:
		*d = dryRun(value)
		return nil
	default:
		return errors.New("must be client, server or none")
	}
}

// writer returns the client for writes. With dryRunClient, none may be sent.
func (d *dryRun) writer(c client.Client) client.Client {
	if *d == dryRunNone {
		return c
	}
	return client.NewDryRunClient(c)
}

// suffix ends each line that tells of a change.
func (d *dryRun) suffix() string {
	return map[dryRun]string{dryRunClient: " (dry run)", dryRunServer: " (server dry run)"}[*d]
}
