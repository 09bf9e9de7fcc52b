package owner

import (
	"context"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Restorer is an Adapter whose owner replaces its Machines after a change, and stops when that is taken back.
type Restorer interface {
	// Restore works out the spec for which some of the owner's Machines are up to date. There must be at least one,
	// oldest first. It writes nothing. The client must be uncached.
	Restore(ctx context.Context, live client.Client, from Objects, originals []*clusterv1.Machine, now time.Time) (Restoration, error)
}

// Restoration is an owner as it was before a change.
type Restoration struct {
	// Object is a copy of the owner with the old spec, and Template what that makes Machines from.
	Object   client.Object
	Template model.Template
	// InlineConfig is the path of a bootstrap configuration in the Object, and OldConfig names an object that has its old values.
	InlineConfig []string
	OldConfig    string
	// Surplus are newer Machines that must be annotated delete-machine, or Cluster API might remove an original in their place.
	Surplus []*clusterv1.Machine
	// Obstacle says why Cluster API would replace the originals even with this spec. It is empty if it would keep them.
	Obstacle string
	// Warnings say what the spec doesn't bring back.
	Warnings []string
}

// MixedOriginals is the Obstacle where no single spec fits all the originals.
const MixedOriginals = "its old Machines weren't all made alike, so no spec would keep them all"
