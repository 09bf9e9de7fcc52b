package placement

import (
	"cmp"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Occupancy is how many of a Cluster's Machines live in each group, deleting ones included.
type Occupancy map[string]int

// Count adds the Machines of one generation. They are made from one template, so where that
// chose a group for one of them, it did for all that we didn't place.
func (o Occupancy) Count(members []model.Machine) {
	chosen := ChosenFor(members)
	for _, m := range members {
		group := cmp.Or(m.LivesIn, chosen, m.Group)
		if m.Placement.Outcome == v1alpha1.PlacementApplied {
			group = m.Group
		}
		if group != "" {
			o[group]++
		}
	}
}

// ChosenFor returns the group that the InfraMachines of one generation name, as far as they were read.
func ChosenFor(members []model.Machine) string {
	for _, m := range members {
		if m.LivesIn != "" {
			return m.LivesIn
		}
	}
	return ""
}
