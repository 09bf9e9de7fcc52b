// Package placement decides which placement group a generation gets, and how that is written into
// an InfraMachine. It takes plain values, and uses no client.
package placement

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Rule is how one owner's generations are placed. With no gate, it gives the default names as hints.
type Rule struct {
	// Gate is the one that decides, or nil.
	Gate *v1alpha1.RolloutGate

	owner model.Owner
	spec  v1alpha1.PlacementRule
}

// For returns the rule of an owner under the gates that select it. Placements don't add up, so one
// gate decides: an enforcing one before an auditing one, and then the first by name.
func For(owner model.Owner, selecting policy.Policy) Rule {
	rule := Rule{owner: owner}
	for _, gate := range selecting.Gates {
		spec := specFor(gate, owner)
		// A group that is no label value would keep Machines from being created.
		if spec == nil || len(validateRule(*spec, nil)) > 0 {
			continue
		}
		if rule.Gate == nil || policy.Enforces(gate) && !policy.Enforces(rule.Gate) {
			rule.Gate, rule.spec = gate, *spec
		}
	}
	return rule
}

func specFor(gate *v1alpha1.RolloutGate, owner model.Owner) *v1alpha1.PlacementRule {
	if owner.ControlPlane {
		return gate.Spec.Placement.ControlPlane
	}
	return gate.Spec.Placement.Workers
}

// Follows reports whether a gate asks for just this rule.
func (r Rule) Follows(gate *v1alpha1.RolloutGate) bool {
	asked := specFor(gate, r.owner)
	return asked != nil && equality.Semantic.DeepEqual(defaulted(*asked), defaulted(r.spec))
}

// Overrules says why a gate that selects the owner doesn't get the placement that it asks for. It is empty if it does.
func (r Rule) Overrules(gate *v1alpha1.RolloutGate) string {
	if specFor(gate, r.owner) == nil || r.Gate == nil || r.Follows(gate) {
		return ""
	}
	return fmt.Sprintf("gate %s decides the placement of %s, and differs from this one; keep it in one gate", r.Gate.Name, r.owner.Name)
}

func defaulted(spec v1alpha1.PlacementRule) v1alpha1.PlacementRule {
	spec.Mode = cmp.Or(spec.Mode, v1alpha1.PlacementHint)
	return spec
}

// Applying reports whether the rule's mode is Apply.
func (r Rule) Applying() bool { return r.spec.Mode == v1alpha1.PlacementApply }

// Pooled reports whether the rule chooses among existing groups.
func (r Rule) Pooled() bool { return len(r.spec.Groups) > 0 }

// Applies reports whether a generation's group is written into its new InfraMachines. A generation from
// before the gate has a name that nobody made a group for, and writing that would stop its repair.
func (r Rule) Applies(g v1alpha1.Generation) bool {
	// A default name is given with no gate too, so it doesn't show that one gave it.
	ours := r.Pooled() || r.spec.NameTemplate != "" || g.PlacementMode == ""
	return r.Applying() && (g.PlacementMode == v1alpha1.PlacementApply || ours && r.Gives(g.Number, g.PlacementGroup))
}

// ModeFor returns the mode that a generation whose Machines all missed the webhook would have got from it.
func (r Rule) ModeFor(members []model.Machine) v1alpha1.PlacementMode {
	if r.Applying() && !slices.ContainsFunc(members, r.predates) {
		return v1alpha1.PlacementApply
	}
	return v1alpha1.PlacementHint
}

// predates reports whether a Machine was made before the gate could place it. A move resets the age of one that is adopted.
func (r Rule) predates(m model.Machine) bool {
	return m.Placement.Outcome == v1alpha1.PlacementAdopted || m.Created.Before(r.Gate.CreationTimestamp.Time)
}

// Gives reports whether the rule could give a generation this group.
func (r Rule) Gives(generation int64, group string) bool {
	if r.Pooled() {
		return slices.Contains(r.spec.Groups, group)
	}
	return group == r.name(generation)
}

// Choose returns the group of a new generation. Of listed groups, that is the first with the fewest Machines.
func (r Rule) Choose(generation int64, occupancy Occupancy) string {
	if r.Pooled() {
		return slices.MinFunc(r.spec.Groups, func(a, b string) int { return cmp.Compare(occupancy[a], occupancy[b]) })
	}
	return r.name(generation)
}

func (r Rule) name(generation int64) string {
	if r.spec.NameTemplate == "" {
		return r.owner.DefaultGroup(generation)
	}
	name, _ := expand(r.spec.NameTemplate, r.owner, generation) // The template is valid, and no error depends on the owner or the generation.
	return names.Fit(name, "", validation.LabelValueMaxLength)
}
