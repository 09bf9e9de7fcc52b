package inventory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/wave"
)

// MemberName is how waves name a Cluster.
func MemberName(cluster metav1.Object) string {
	return cluster.GetNamespace() + "/" + cluster.GetName()
}

// Member returns the Cluster as the FleetGate that orders it sees it. The Cluster must have been read with its Machines, or rest in an Overview.
// A soak doesn't count on verdicts from before watchedSince, which may be zero.
func (c *Cluster) Member(now, watchedSince time.Time) wave.Member {
	m := wave.Member{
		Name: MemberName(c), Wave: c.Fleet.Order.Wave, Created: c.CreationTimestamp.Time, ID: model.ChangeOf(c),
		Deleting: c.DeletionTimestamp != nil, Frozen: annotations.IsPaused(c.Cluster, c), Unsettled: c.unsettledTopology(),
	}
	var owners []model.Owner
	for _, rollout := range c.Assess(now) {
		if rollout.Owner.Deleting {
			continue
		}
		owners = append(owners, rollout.Owner)
		o, ordered := rollout.WatchedSince(watchedSince).InWave()
		if !ordered {
			continue
		}
		// A topology may take a pool through a minor version in which no earlier wave stays long enough to soak.
		if o.Version != "" && c.Spec.Topology.IsDefined() {
			o.Version = c.Spec.Topology.Version
		}
		m.Owners = append(m.Owners, o)
		if why := rollout.Owner.Unseen(now); why != "" && !wave.Pending(o.Turn) {
			m.Unsettled = cmp.Or(m.Unsettled, why)
		}
	}
	m.Version = c.runningVersion(owners)

	if v, ok := c.Versioned(); ok {
		_, version := v.Source()
		if r := v.ControlPlane.Recorded().Spec.Upgrade; r != nil && r.From == version && r.WrittenAt == nil {
			m.Request = &wave.Request{
				Owner: v.ControlPlane.Ref(), Version: r.Version, ID: r.Change,
				Since: r.RequestedAt.Time, Turn: ptr.Deref(r.Turn, v1alpha1.UpgradeTurn{}), Prepared: r.SentAt == nil,
			}
		}
	}
	return m
}

// unsettledTopology says why a topology may have a change that it hasn't handed to its owners.
func (c *Cluster) unsettledTopology() string {
	if !c.Spec.Topology.IsDefined() {
		return ""
	}
	switch done := meta.FindStatusCondition(c.Status.Conditions, clusterv1.ClusterTopologyReconciledCondition); {
	case done == nil || done.ObservedGeneration < c.Generation:
		return model.UnseenChange
	case done.Status == metav1.ConditionTrue, strings.HasSuffix(done.Reason, "UpgradeDeferred"):
		return ""
	default:
		return wording.OneLine("its topology isn't reconciled: " + cmp.Or(done.Message, done.Reason))
	}
}

// runningVersion is the lower of the control plane's version and the highest of the pools'. A pool that
// is kept on an older version mustn't keep the others' upgrade from counting.
func (c *Cluster) runningVersion(owners []model.Owner) string {
	var controlPlane, pools string
	if HasOtherControlPlane(c.Cluster) && ptr.Deref(c.Status.Initialization.ControlPlaneInitialized, false) {
		controlPlane = c.Spec.Topology.Version // Such a Cluster is unsettled until its control plane runs that.
	}
	for _, o := range owners {
		working := slices.DeleteFunc(slices.Clone(o.Machines), func(m model.Machine) bool { return !m.Healthy() || m.Deleting })
		if c.resting && o.Replicas > 0 {
			working = []model.Machine{{Version: o.Change.Version}}
		}
		if len(working) == 0 {
			continue
		}
		lowest := slices.MinFunc(working, func(a, b model.Machine) int { return model.CompareVersions(a.Version, b.Version) }).Version
		if o.ControlPlane {
			controlPlane = lowest
		} else if pools == "" || model.CompareVersions(lowest, pools) > 0 {
			pools = lowest
		}
	}
	if controlPlane == "" || pools != "" && model.CompareVersions(pools, controlPlane) < 0 {
		return pools
	}
	return controlPlane
}

// Waves applies a FleetGate, with its record, to all the Clusters of the management cluster.
func (f Fleet) Waves(fleet *v1alpha1.FleetGate, record v1alpha1.FleetRolloutSpec, now time.Time) wave.Plan {
	var members []wave.Member
	exists := map[string]bool{}
	for _, c := range f.Clusters {
		if exists[MemberName(c)] = true; c.Fleet.Order.FleetGate == fleet.Name {
			members = append(members, c.Member(now, time.Time{}))
		}
	}
	slices.SortFunc(members, func(a, b wave.Member) int { return cmp.Compare(a.Name, b.Name) })
	return wave.Decide(fleet, record, members, func(name string) bool { return exists[name] }, now)
}
