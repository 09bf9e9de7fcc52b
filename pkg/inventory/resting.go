package inventory

import (
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// rests reports whether the records say that every owner is idle and whole, and Cluster API's own counts
// agree. The server may be down, so a record alone isn't believed. The Cluster has only its unlabelled Machines.
func (c *Cluster) rests(now time.Time) bool {
	if c.Annotations[v1alpha1.PrepareVersionAnnotation] != "" {
		return false
	}
	for i, rollout := range c.Assess(now) {
		if o := c.Owners[i]; len(o.Machines) > 0 || !recordedAtRest(rollout) || !o.countedAtRest(rollout.Owner) {
			return false
		}
	}
	return true
}

func recordedAtRest(r gate.Rollout) bool {
	spec, recorded, computed := r.Record.Spec, r.Record.Status, r.Review().Status
	idle := recorded.Phase == v1alpha1.PhaseIdle && computed.Phase == v1alpha1.PhaseIdle && recorded.Message == "" &&
		len(recorded.Reservations) == 0 && spec.Upgrade == nil && !r.Owner.Deleting && !r.Owner.CAPIPaused && !r.Owner.RolloutPaused
	current := slices.Equal(recorded.Gates, computed.Gates) && ptr.Equal(recorded.Floor, computed.Floor) &&
		ptr.Equal(recorded.Replicas, computed.Replicas) && ptr.Equal(recorded.Serving, computed.Replicas)

	// A whole rollout may have come and gone with no server to see it.
	source := r.Owner.Source
	if i := slices.IndexFunc(r.Owner.Sets, func(s model.Set) bool { return !s.Outdated }); r.Owner.SetPerTemplate && i >= 0 {
		source = r.Owner.Sets[i].Name
	}
	return idle && current && (r.Owner.Replicas == 0 || slices.ContainsFunc(spec.Generations, func(g v1alpha1.Generation) bool {
		return g.Number == recorded.Generation && g.Source == source
	}))
}

func (o Owner) countedAtRest(owner model.Owner) bool {
	all := func(counts ...*int32) bool {
		return !slices.ContainsFunc(counts, func(n *int32) bool { return n == nil || int(*n) != owner.Replicas })
	}
	switch object, _ := o.Owner(); {
	case o.ControlPlane != nil:
		s := o.ControlPlane.Status
		return s.ObservedGeneration == object.GetGeneration() && all(s.Replicas, s.ReadyReplicas, s.UpToDateReplicas)
	case o.Deployment != nil:
		s := o.Deployment.Status
		return s.ObservedGeneration == object.GetGeneration() && all(s.Replicas, s.ReadyReplicas, s.UpToDateReplicas)
	default:
		s := o.Sets[0].Status
		return s.ObservedGeneration == object.GetGeneration() && all(s.Replicas, s.ReadyReplicas)
	}
}
