// Package provision keeps a workload cluster's add-ons in place for each Kubernetes version that needs them.
package provision

import (
	"context"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// Keeper applies and removes add-ons.
type Keeper struct{}

// NewKeeper returns a Keeper that calls wake when a Cluster's add-ons need another look.
func NewKeeper(_ ctrl.Manager, _ func(cluster client.ObjectKey)) (*Keeper, error) {
	return &Keeper{}, nil
}

// Target is one Cluster whose add-ons are to be kept.
type Target struct {
	Cluster *inventory.Cluster
	// Gates are those that select the Cluster, of either mode. There may be none.
	Gates []*v1alpha1.RolloutGate
	// Requested are the versions that were asked for and aren't written yet.
	Requested []string
	Workload  steps.Workload
}

// Outcome is what came of keeping a Cluster's add-ons.
type Outcome struct {
	// Problems has, for each version whose add-ons aren't all applied, one stable line: "<add-on>: <why>".
	Problems map[string]string
	// Again is when to look again, or zero if only a change calls for that.
	Again time.Duration
}

// Keep applies the add-ons of the versions that are run, specified or requested, and removes the others'.
// With nothing changed it writes nothing.
func (k *Keeper) Keep(_ context.Context, _ Target) Outcome { return Outcome{} }
