package placement_test

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestAGenerationOfAdoptedMachinesIsOnlyHinted(t *testing.T) {
	rule := ruleFor("AWSMachine", `{mode: Apply}`)
	missed, adopted := model.Machine{}, model.Machine{Placement: model.Placement{Outcome: v1alpha1.PlacementAdopted}}
	if got := rule.ModeFor([]model.Machine{missed}); got != v1alpha1.PlacementApply {
		t.Errorf("Machines that only missed the webhook get %s", got)
	}
	g := v1alpha1.Generation{Number: 1, PlacementGroup: rule.Choose(1, nil), PlacementMode: rule.ModeFor([]model.Machine{missed, adopted})}
	if rule.Applies(g) {
		t.Errorf("a repair would be put into %s, which nobody made", g.PlacementGroup)
	}
}
