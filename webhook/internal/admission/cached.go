package admission

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// clusterCache is a mirror.Mirror.
type clusterCache interface {
	Cluster(ctx context.Context, key client.ObjectKey) (*inventory.Cluster, bool)
}

// glance returns a Machine's Cluster and owner from the cache, if that has them and their record.
func (o *owners) glance(ctx context.Context, machine *clusterv1.Machine) (*inventory.Cluster, *inventory.Owner, bool) {
	cluster, ok := o.cached.Cluster(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName})
	if !ok {
		return nil, nil, false
	}
	owner := cluster.OwnerOf(machine)
	return cluster, owner, owner != nil && owner.Record != nil
}

// allNumbered reports whether no Machine's generation has to be worked out, which takes further reads.
func allNumbered(owner *inventory.Owner) bool {
	return !slices.ContainsFunc(owner.Machines, func(m *clusterv1.Machine) bool { return model.GenerationOf(m) == 0 })
}

// ruleFromCache repeats a denial that is on record, or admits a controller's deletion with one write.
// It is false for anything else: see gate.Rollout.Settles.
func (g *guard) ruleFromCache(ctx context.Context, req admission.Request, machine *clusterv1.Machine) (ruling, bool) {
	cluster, owner, ok := g.owners.glance(ctx, machine)
	if !ok || !allNumbered(owner) {
		return ruling{}, false
	}
	if seen := owner.Machine(machine.Name); seen == nil || seen.ResourceVersion != machine.ResourceVersion {
		return ruling{}, false
	}
	dryRun := ptr.Deref(req.DryRun, false)
	rollout := g.assess(cluster, owner, dryRun)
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
		return ruling{reason: decision.Reason}, owner.StoreStatus(ctx, g.owners.client, rollout.Note(m, decision)) == nil
	}
}

// transact is owners.transact, but spares its reads for an object that joins a generation on record.
func (s *stamper) transact(ctx context.Context, machine *clusterv1.Machine, decide func(context.Context, *inventory.Cluster, *inventory.Owner) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if cluster, owner, ok := s.owners.glance(ctx, machine); ok && s.joinsRecorded(ctx, cluster, owner, setOf(machine)) {
		if err := decide(ctx, cluster, owner); !inventory.IsStale(err) && !errors.Is(err, errReadAgain) {
			return err
		}
	}
	return s.owners.transact(ctx, machine, decide)
}

func (s *stamper) joinsRecorded(ctx context.Context, cluster *inventory.Cluster, owner *inventory.Owner, set string) bool {
	switch {
	case owner.ControlPlane != nil:
		// It calls its Machines outdated in the moment before it makes the next.
		if owner.RereadControlPlane(ctx, s.owners.client) != nil {
			return false
		}
	case owner.Deployment == nil:
		return false // One write may change a MachineSet's template and have it make a Machine.
	}
	rollout := cluster.AssessOwner(owner, time.Now())
	p := rollout.Place(set)
	// An old MachineSet's Machine is an incumbent, unless a rollback has just made that set current.
	return allNumbered(owner) && !rollout.Owner.Set(set).Outdated && !p.First && equality.Semantic.DeepEqual(p.Record, owner.Record.Spec)
}
