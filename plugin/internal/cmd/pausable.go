package cmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/plugin/internal/management"
)

// pausableArguments are a command's CLUSTER [OWNER].
type pausableArguments struct{ cluster, owner string }

func (a *pausableArguments) complete(args []string) (err error) {
	switch {
	case len(args) == 0 || len(args) > 2:
		return errors.New("name a Cluster, and at most one of its owners")
	case slices.Contains(args, ""):
		return errors.New("a name is empty")
	case len(args) == 2:
		a.owner = args[1]
	}
	a.cluster, err = oneCluster(args[:1])
	return err
}

// pausable is a Cluster or one of its owners.
type pausable struct {
	cluster *inventory.Cluster
	object  client.Object
	// name is the object's, with its kind, or among many Clusters with its namespace.
	name string
	// rollouts are those of the owners that its pause covers.
	rollouts []gate.Rollout
	// installed is false when rollout-gate never was, or is uninstalled.
	installed bool
}

func (a *pausableArguments) find(ctx context.Context, c *management.Connection, now time.Time) (pausable, error) {
	fleet, err := c.ReadInForce(ctx, management.Scope{Namespace: c.Namespace, Name: a.cluster})
	if err != nil {
		return pausable{}, err
	}
	cluster := fleet.Clusters[0]
	whole := pausable{cluster, cluster.Cluster, "cluster/" + cluster.Name, cluster.Assess(now), fleet.Installed}
	if a.owner == "" {
		return whole, nil
	}

	i, err := findOwner(cluster, a.owner)
	if err != nil {
		return pausable{}, err
	}
	return whole.owner(i), nil
}

// pausables returns the named Cluster or owner, or else each selected Cluster.
func (f *clusterFlags) pausables(ctx context.Context, c *management.Connection, now time.Time) ([]pausable, error) {
	if !f.many() {
		target, err := (&pausableArguments{cluster: f.scope.Name, owner: f.owner}).find(ctx, c, now)
		return []pausable{target}, err
	}
	fleet, err := c.ReadOwners(ctx, f.in(c), now)
	var targets []pausable
	for _, cluster := range fleet.Clusters {
		targets = append(targets, pausable{cluster, cluster.Cluster, qualified(cluster), cluster.Assess(now), fleet.Installed})
	}
	return targets, err
}

// findOwner returns the place among a Cluster's Owners of the one that a user has named.
func findOwner(cluster *inventory.Cluster, word string) (int, error) {
	var all, matching []string
	var found int
	for i, owner := range cluster.Owners {
		ref := owner.Ref()
		name := wording.Owner(ref.Kind, ref.Name)
		all = append(all, name)
		if word == ref.Name || strings.EqualFold(word, name) || strings.EqualFold(word, string(ref.Kind)+"/"+ref.Name) {
			matching, found = append(matching, name), i
		}
	}
	switch len(matching) {
	case 0:
		return 0, fmt.Errorf("no owner %q in Cluster %s, which has %s", word, cluster.Name, wording.Some(all))
	case 1:
		return found, nil
	default:
		return 0, fmt.Errorf("%q is ambiguous: say %s", word, strings.Join(matching, " or "))
	}
}

// ownerOf reads a Machine's owner under its gates, and returns the Machine as the decisions see it.
func ownerOf(ctx context.Context, c *management.Connection, machine *clusterv1.Machine, now time.Time) (pausable, model.Machine, error) {
	whole, err := (&pausableArguments{cluster: machine.Spec.ClusterName}).find(ctx, c, now)
	if err != nil {
		return pausable{}, model.Machine{}, err
	}
	for i, r := range whole.rollouts {
		if m, ok := r.Machine(machine.Name); ok {
			return whole.owner(i), m, nil
		}
	}
	return pausable{}, model.Machine{}, fmt.Errorf("rollout-gate leaves Machine %s alone: it belongs to no KubeadmControlPlane or MachineSet", machine.Name)
}

// owner narrows a whole Cluster to one of its Owners.
func (p pausable) owner(i int) pausable {
	object := p.cluster.Owners[i].Object()
	ref := p.cluster.Owners[i].Ref()
	return pausable{p.cluster, object, wording.Owner(ref.Kind, ref.Name), p.rollouts[i : i+1], p.installed}
}

// owners names the covered owners that match.
func (p pausable) owners(match func(gate.Rollout) bool) []string {
	var names []string
	for _, r := range p.rollouts {
		if match(r) {
			names = append(names, wording.Owner(r.Owner.Kind, r.Owner.Name))
		}
	}
	return names
}

func pauseOf(object client.Object) (reason string, paused bool) {
	reason, paused = object.GetAnnotations()[v1alpha1.PausedAnnotation]
	return reason, paused
}
