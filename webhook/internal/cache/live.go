package cache

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// clusterNameField is a selectable field of RolloutGates. It is empty for those with a selector.
const clusterNameField = "spec.clusterName"

// Live is an uncached client that lists only the gates that may select one Cluster, as the cache's index does.
type Live struct{ client.Client }

// List heeds inventory.ForCluster for RolloutGates, which have no label to tell their Cluster.
func (c Live) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	cluster, forCluster := clusterIn(options)
	gates, ofGates := list.(*v1alpha1.RolloutGateList)
	if !forCluster || !ofGates {
		return c.Client.List(ctx, list, options...)
	}

	var naming, selecting v1alpha1.RolloutGateList
	var both errgroup.Group
	for name, into := range map[string]*v1alpha1.RolloutGateList{cluster: &naming, "": &selecting} {
		both.Go(func() error {
			return c.Client.List(ctx, into, append(slices.Clip(options), client.MatchingFields{clusterNameField: name})...)
		})
	}
	err := both.Wait()
	// Kubernetes 1.30 has no selectable fields. And if the two lists are of different moments, an edited gate may be missing from both.
	if apierrors.IsBadRequest(err) || err == nil && naming.ResourceVersion != selecting.ResourceVersion {
		return c.Client.List(ctx, list, options...)
	}
	*gates = naming
	gates.Items = append(gates.Items, selecting.Items...)
	return err
}
