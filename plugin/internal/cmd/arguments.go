package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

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

// oneName takes the name of one object of a kind of Cluster API's, also in the form that "kubectl get -o name" prints.
func oneName(kind string, args []string) (string, error) {
	if len(args) != 1 {
		return "", errors.New("name one " + kind)
	}
	resource := strings.ToLower(kind)
	name := strings.TrimPrefix(strings.TrimPrefix(args[0], resource+"/"), resource+"."+clusterv1.GroupVersion.Group+"/")
	if name == "" {
		return "", fmt.Errorf("the %s's name is empty", kind)
	}
	return name, nil
}

func oneCluster(args []string) (string, error) { return oneName("Cluster", args) }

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
	case f.allNamespaces:
		return errors.New("a Cluster's name doesn't go with --all-namespaces: give its namespace with -n")
	case f.selector != "":
		return errors.New("a Cluster's name doesn't go with --selector")
	}
	f.scope.Name, err = oneCluster(args) // An unset variable in a script must not select every Cluster.
	return err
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
