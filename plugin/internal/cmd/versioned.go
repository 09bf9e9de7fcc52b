package cmd

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// machineOrVersion is what approve, retry and override act on: a Machine, or with --version, a Cluster's upgrade.
type machineOrVersion struct {
	machine, cluster, version string
	versionGiven              func() bool
}

func (m *machineOrVersion) addVersionTo(cmd *cobra.Command) {
	cmd.Flags().StringVar(&m.version, "version", "", "Act on the Cluster's upgrade to this Kubernetes version, not on a Machine")
	m.versionGiven = func() bool { return cmd.Flags().Changed("version") }
}

func (m *machineOrVersion) completeTarget(args []string) (err error) {
	if !m.versionGiven() {
		m.machine, err = oneName("Machine", args)
		return err
	}
	if m.version, err = upgrade.ParseVersion(m.version); err != nil {
		return fmt.Errorf("bad --version: %w", err)
	}
	m.cluster, err = oneCluster(args)
	return err
}

// findMachine points a user who named a Cluster to --version.
func (m *machineOrVersion) findMachine(ctx context.Context, c *management.Connection) (*clusterv1.Machine, error) {
	machine, err := c.Machine(ctx, m.machine)
	if err != nil && c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: m.machine}, &clusterv1.Cluster{}) == nil {
		return nil, fmt.Errorf("%w; for the upgrade of Cluster %s, give --version", err, m.machine)
	}
	return machine, err
}

// readVersioned reads a Cluster whose version a gate can hold.
func readVersioned(ctx context.Context, c *management.Connection, name string) (inventory.Fleet, inventory.Versioned, error) {
	fleet, err := c.ReadInForce(ctx, management.Scope{Namespace: c.Namespace, Name: name})
	if err != nil {
		return fleet, inventory.Versioned{}, err
	}
	v, ok := fleet.Clusters[0].Versioned()
	switch {
	case !ok:
		err = errVersionLeftAlone(name)
	case v.DeletionTimestamp != nil:
		err = fmt.Errorf("there is nothing to upgrade: Cluster %s is being deleted", name)
	}
	return fleet, v, err
}

func errVersionLeftAlone(cluster string) error {
	return fmt.Errorf("rollout-gate leaves the version of Cluster %s alone: it has no topology and no KubeadmControlPlane", cluster)
}

// sourceName names the object that has a Cluster's version, as kubectl would take it.
func sourceName(source client.Object) string {
	if controlPlane, ok := controlplane.Adapt(source); ok {
		return wording.Owner(v1alpha1.OwnerKind(controlPlane.GroupVersionKind().Kind), source.GetName())
	}
	return "cluster/" + source.GetName()
}
