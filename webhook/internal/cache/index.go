package cache

import (
	"context"
	"slices"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

const (
	clusterField = "cluster"
	// anyCluster files the gates that have a selector. No Cluster has that name.
	anyCluster = "*"
)

func clusterOf(object client.Object) []string {
	gate, ok := object.(*v1alpha1.RolloutGate)
	switch {
	case !ok:
		return []string{object.GetLabels()[clusterv1.ClusterNameLabel]}
	case gate.Spec.ClusterSelector != nil:
		return []string{anyCluster}
	default:
		return []string{gate.Spec.ClusterName}
	}
}

// indexed is a cached client that finds one Cluster's objects without a scan of their namespace.
type indexed struct{ client.Client }

func (c indexed) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	if cluster, ok := clusterIn(options); ok {
		return c.listFor(ctx, cluster, list, options)
	}
	return c.Client.List(ctx, list, options...)
}

func clusterIn(options []client.ListOption) (string, bool) {
	for _, option := range options {
		if cluster, ok := option.(inventory.ForCluster); ok {
			return string(cluster), true
		}
	}
	return "", false
}

func (c indexed) listFor(ctx context.Context, cluster string, list client.ObjectList, options []client.ListOption) error {
	under := func(key string) []client.ListOption {
		return append(slices.Clip(options), client.MatchingFields{clusterField: key})
	}
	if err := c.Client.List(ctx, list, under(cluster)...); err != nil {
		return err
	}
	gates, ok := list.(*v1alpha1.RolloutGateList)
	if !ok {
		return nil
	}
	var selecting v1alpha1.RolloutGateList
	err := c.Client.List(ctx, &selecting, under(anyCluster)...)
	gates.Items = append(gates.Items, selecting.Items...)
	return err
}
