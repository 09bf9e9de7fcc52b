package cmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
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
