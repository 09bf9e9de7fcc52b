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
	if v, ok := c.Versioned(); c.Annotations[v1alpha1.PrepareVersionAnnotation] != "" || ok && v.ControlPlane.Recorded().Spec.Upgrade != nil {
		return false
	}
	for i, rollout := range c.Assess(now) {
		if len(c.Owners[i].Machines) > 0 || !recordedAtRest(rollout) || !rollout.Owner.Observed || !rollout.Owner.Controller.Whole {
			return false
		}
	}
	return true
}

func recordedAtRest(r gate.Rollout) bool {
	spec, recorded, computed := r.Record.Spec, r.Record.Status, r.Review().Status
	idle := recorded.Phase == v1alpha1.PhaseIdle && computed.Phase == v1alpha1.PhaseIdle && recorded.Message == "" &&
		len(recorded.Reservations) == 0 && !r.Owner.Deleting && !r.Owner.RolloutPaused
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
