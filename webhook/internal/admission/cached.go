package admission

import (
	"context"
	"errors"
	"strings"

	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// clusterCache is a mirror.Cache.
type clusterCache interface {
	Cluster(ctx context.Context, key client.ObjectKey) (*inventory.Cluster, bool)
}

// glance returns a Machine's owner from the cache, if that has it and its record. Its objects are the cache's own.
func (o *owners) glance(ctx context.Context, machine *clusterv1.Machine) (assessed, bool) {
	cluster, ok := o.cached.Cluster(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName})
	if !ok {
		return assessed{}, false
	}
	owner := cluster.OwnerOf(machine)
	if owner == nil || owner.Record == nil {
		return assessed{}, false
	}
	return assess(cluster, owner), true
}

// ruleFromCache repeats a denial that is on record, or admits a controller's deletion with one write.
// It is false for anything else: see gate.Rollout.Settles.
func (g *guard) ruleFromCache(ctx context.Context, req admission.Request, machine *clusterv1.Machine) (ruling, bool) {
	a, ok := g.owners.glance(ctx, machine)
	if !ok {
		return ruling{}, false
	}
	if seen := a.owner.Machine(machine.Name); seen == nil || seen.ResourceVersion != machine.ResourceVersion {
		return ruling{}, false
	}
	dryRun := ptr.Deref(req.DryRun, false)
	rollout := g.watched(a, dryRun)
	m, _ := rollout.Machine(machine.Name)
	switch decision := rollout.Decide(m); {
	case !rollout.Settles(m, decision):
		return ruling{}, false
	case !decision.Allowed():
		return ruling{reason: decision.Reason, denial: rollout.Explain(decision)}, true
	case dryRun || !strings.HasPrefix(req.UserInfo.Username, serviceaccount.ServiceAccountUsernamePrefix):
		// A controller acts on a cache of its own. A person who has just paused expects that to count.
		return ruling{}, false
	default:
		return ruling{reason: decision.Reason}, a.owner.StoreStatus(ctx, g.owners.client, rollout.Note(m, decision)) == nil
	}
}

// transact is owners.transact, but spares its reads for an object that joins a generation on record.
// infraGeneration is that of a control-plane Machine's InfraMachine, or zero.
func (s *stamper) transact(ctx context.Context, machine *clusterv1.Machine, infraGeneration int64, decide decider) error {
	if a, ok := s.joinFromCache(ctx, machine, infraGeneration); ok {
		if err := decide(ctx, a); !inventory.IsStale(err) && !errors.Is(err, errReadAgain) {
			return err
		}
	}
	return s.owners.transact(ctx, machine, decide)
}

func (s *stamper) joinFromCache(ctx context.Context, machine *clusterv1.Machine, infraGeneration int64) (assessed, bool) {
	a, ok := s.owners.glance(ctx, machine)
	if !ok {
		return a, false
	}
	if infraGeneration != 0 {
		return a, a.rollout.Follows(infraGeneration)
	}
	if _, ok = a.rollout.Joins(setOf(machine)); !ok || !a.owner.Traits().JudgesMachines {
		return a, ok
	}
	if a.owner.RereadMembers(ctx, s.owners.client) != nil {
		return a, false
	}
	a = assess(a.cluster, a.owner)
	_, ok = a.rollout.Joins("")
	return a, ok
}
