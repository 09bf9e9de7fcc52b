package cmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// clusterFlags pick Clusters, as "kubectl get" would.
type clusterFlags struct {
	allNamespaces bool
	selector      string
	scope         management.Scope
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&f.allNamespaces, "all-namespaces", "A", false, "Take the Clusters of every namespace")
	cmd.Flags().StringVarP(&f.selector, "selector", "l", "", "Take only the Clusters whose labels match, as in -l env=prod")
}

func (f *clusterFlags) complete(args []string) (err error) {
	switch {
	case len(args) > 1:
		return errors.New("name at most one Cluster")
	case len(args) == 0:
		if f.scope.Selector, err = labels.Parse(f.selector); err != nil {
			return fmt.Errorf("bad --selector: %w", err)
		}
		return nil
	case args[0] == "":
		// An unset variable in a script must not select every Cluster.
		return errors.New("the Cluster's name is empty")
	case f.allNamespaces:
		return errors.New("a Cluster's name doesn't go with --all-namespaces: give its namespace with -n")
	case f.selector != "":
		return errors.New("a Cluster's name doesn't go with --selector")
	}
	f.scope.Name = args[0]
	return nil
}

func (f *clusterFlags) in(c *management.Connection) management.Scope {
	scope := f.scope
	if !f.allNamespaces {
		scope.Namespace = c.Namespace
	}
	return scope
}

// noneFound is the line for a scope with no Cluster in it.
func (f *clusterFlags) noneFound(c *management.Connection) string {
	text := "No Clusters found"
	if f.selector != "" {
		text = "No Clusters match " + f.selector
	}
	if f.allNamespaces {
		return text + "."
	}
	return fmt.Sprintf("%s in namespace %s. -A looks in every namespace.", text, c.Namespace)
}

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

// arguments makes a cobra Args from a function that takes and checks them.
func arguments(complete func(args []string) error) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if err := complete(args); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}

// none checks the arguments of a command that takes none.
func none(args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("it takes no argument, but got %q", args[0])
	}
	return nil
}
