package admission

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/keymutex"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// owners runs decisions about a Machine's owner as transactions on its record.
type owners struct {
	client client.Client
	cached clusterCache
	// locks line up the requests that lost a race, so that each wins its next one. The record's
	// compare-and-swap is what makes them correct across replicas.
	locks keymutex.KeyMutex
}

// assessed is an owner in its Cluster, and what the gates make of it.
type assessed struct {
	cluster *inventory.Cluster
	owner   *inventory.Owner
	rollout gate.Rollout
}

func assess(cluster *inventory.Cluster, owner *inventory.Owner) assessed {
	return assessed{cluster, owner, cluster.AssessOwner(owner, time.Now())}
}

// decider is a transaction's body, which may write the owner's record.
type decider func(context.Context, assessed) error

// transact reads a Machine's Cluster and calls decide, again for as long as its write finds the
// record changed. It doesn't call it if the Cluster or the owner is gone, or isn't one of ours.
func (o *owners) transact(ctx context.Context, machine *clusterv1.Machine, decide decider) error {
	if kind, _ := inventory.ControllerOf(machine); kind == "" {
		return nil
	}
	key := client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName}
	try := func(ctx context.Context) (done bool, err error) {
		fleet, err := inventory.Get(ctx, o.client, key)
		if err != nil {
			return true, client.IgnoreNotFound(err)
		}
		cluster := fleet.Clusters[0]
		owner := cluster.OwnerOf(machine)
		if owner == nil {
			return true, nil
		}
		if err := owner.ReadBuilds(ctx, o.client); err != nil && !inventory.IsUnreadable(err) {
			return true, err
		}
		if err := decide(ctx, assess(cluster, owner)); !inventory.IsStale(err) && !errors.Is(err, errReadAgain) {
			return true, err
		}
		return false, nil
	}
	if done, err := try(ctx); done {
		return err
	}

	o.locks.LockKey(key.String())
	defer o.locks.UnlockKey(key.String()) //nolint:errcheck // A hashed KeyMutex returns no error.
	return wait.ExponentialBackoffWithContext(ctx, wait.Backoff{Duration: 2 * time.Millisecond, Factor: 1.5, Jitter: 1, Steps: 20}, try)
}

// errReadAgain has a transaction start over from a live read, although its write went through.
var errReadAgain = errors.New("the decision must be confirmed")
