package admission

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// snapshot is one read of an owner in its Cluster, which the requests of a round share.
// They change the owner's record in memory, so each sees what the earlier ones took.
type snapshot struct {
	cluster *inventory.Cluster
	owner   *inventory.Owner
	// hasMachines is false if the Machines weren't listed.
	hasMachines bool
	// stored is the record as it was read, or nil.
	stored *v1alpha1.MachineRollout
}

// read reads a Machine's Cluster from the API server.
func read(ctx context.Context, live client.Client, key client.ObjectKey, machine *clusterv1.Machine, withMachines bool) (*snapshot, error) {
	get := inventory.GetWithoutMachines
	if withMachines {
		get = inventory.Get
	}
	fleet, err := get(ctx, live, key)
	if apierrors.IsNotFound(err) {
		return nil, errNoOwner
	} else if err != nil {
		return nil, err
	}
	cluster := fleet.Clusters[0]
	owner := cluster.OwnerOf(machine)
	if owner == nil {
		return nil, errNoOwner
	}
	if err := owner.ReadBuilds(ctx, live); err != nil && !inventory.IsUnreadable(err) {
		return nil, err
	}
	return &snapshot{cluster: cluster, owner: owner, hasMachines: withMachines, stored: owner.Record}, nil
}

// assess applies the gates to the owner, with its record as the round has changed it so far.
func (s *snapshot) assess() gate.Rollout { return s.cluster.AssessOwner(s.owner, time.Now()) }

func (s *snapshot) setSpec(spec v1alpha1.MachineRolloutSpec) {
	record := s.owner.Recorded()
	record.Spec, s.owner.Record = spec, &record
}

// setStatus makes the record if the owner has none yet.
func (s *snapshot) setStatus(rollout gate.Rollout, status v1alpha1.MachineRolloutStatus) {
	if s.owner.Record == nil {
		s.setSpec(rollout.Spec())
	}
	record := s.owner.Recorded()
	record.Status, s.owner.Record = status, &record
}

// changed reports whether the record has a change that isn't stored yet.
func (s *snapshot) changed() bool { return s.changedFrom(s.stored) }

func (s *snapshot) changedFrom(record *v1alpha1.MachineRollout) bool {
	return s.owner.Record != record && !equality.Semantic.DeepEqual(s.owner.Record, record)
}

// write stores the round's changes. It fails if the record has changed since it was read: see inventory.IsStale.
func (s *snapshot) write(ctx context.Context, live client.Client) error {
	if !s.changed() {
		return nil
	}
	want := s.owner.Record
	s.owner.Record = s.stored
	if err := s.owner.StoreSpec(ctx, live, want.Spec); err != nil {
		return err
	}
	return s.owner.StoreStatus(ctx, live, want.Status)
}
