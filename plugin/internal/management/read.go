package management

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// Scope picks Clusters: the one that is named, or else those that the selector matches.
type Scope struct {
	// Namespace is empty for all namespaces.
	Namespace string
	Name      string
	// Selector may be nil.
	Selector labels.Selector
}

func (s Scope) listOptions() []client.ListOption {
	if s.Selector == nil {
		return nil
	}
	return []client.ListOption{client.MatchingLabelsSelector{Selector: s.Selector}}
}

// Read reads the Clusters in a scope with all that belongs to them.
func (c *Connection) Read(ctx context.Context, scope Scope) (inventory.Fleet, error) {
	if scope.Name == "" {
		return inventory.List(ctx, c, scope.Namespace, scope.listOptions()...)
	}
	key := client.ObjectKey{Namespace: scope.Namespace, Name: scope.Name}
	// inventory.Get reads in parallel and returns whichever error comes first. A wrong name, or
	// no right to Cluster API's kinds at all, should always get the same line.
	if _, err := c.Cluster(ctx, key); err != nil {
		return inventory.Fleet{}, err
	}
	return inventory.Get(ctx, c, key)
}

// Overview is Read for a table of many Clusters. It leaves out the Machines of those that are at rest.
func (c *Connection) Overview(ctx context.Context, scope Scope, now time.Time) (inventory.Overview, error) {
	return inventory.ListOverview(ctx, c, scope.Namespace, now, scope.listOptions()...)
}

// Cluster gets a Cluster. If there is none, the error says which there are.
func (c *Connection) Cluster(ctx context.Context, key client.ObjectKey) (*clusterv1.Cluster, error) {
	cluster := &clusterv1.Cluster{}
	err := c.Get(ctx, key, cluster)
	if !apierrors.IsNotFound(err) {
		return cluster, err
	}

	// The lists only add a hint, so a user who may not list gets the line without one.
	var clusters clusterv1.ClusterList
	if c.List(ctx, &clusters) != nil && c.List(ctx, &clusters, client.InNamespace(key.Namespace)) != nil {
		return nil, fmt.Errorf("no Cluster %q in namespace %s", key.Name, key.Namespace)
	}
	var here, elsewhere []string
	for _, other := range clusters.Items {
		if other.Namespace == key.Namespace {
			here = append(here, other.Name)
		} else if other.Name == key.Name {
			elsewhere = append(elsewhere, "-n "+other.Namespace)
		}
	}
	if len(elsewhere) > 0 {
		return nil, fmt.Errorf("no Cluster %q in namespace %s; try %s", key.Name, key.Namespace, wording.Some(elsewhere))
	}
	return nil, fmt.Errorf("no Cluster %q in namespace %s, which has %s", key.Name, key.Namespace, wording.Some(here))
}
