package v1alpha1_test

import (
	"fmt"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// groupFor returns the group to create a server in, given its InfraMachine's labels. It is
// empty if the tool has nothing to do, and known is false until the labels have come.
func groupFor(labels map[string]string) (group string, known bool) {
	group, known = labels[v1alpha1.PlacementGroupLabel]
	switch v1alpha1.PlacementOutcome(labels[v1alpha1.PlacementLabel]) {
	case v1alpha1.PlacementApplied, v1alpha1.PlacementKept:
		return "", known // The provider's own field has a group.
	default:
		return group, known
	}
}

// A placement tool needs only the labels of an InfraMachine.
func Example_placementTool() {
	for _, labels := range []map[string]string{
		{"rollout-gate.io/generation": "2", "rollout-gate.io/placement-group": "pg-b", "rollout-gate.io/placement": "hinted"},
		{"rollout-gate.io/generation": "2", "rollout-gate.io/placement-group": "pg-b", "rollout-gate.io/placement": "applied"},
		{},
	} {
		switch group, known := groupFor(labels); {
		case !known:
			fmt.Println("wait for the label")
		case group == "":
			fmt.Println("leave it to the provider")
		default:
			fmt.Printf("put generation %s into %s\n", labels[v1alpha1.GenerationLabel], group)
		}
	}
	// Output:
	// put generation 2 into pg-b
	// leave it to the provider
	// wait for the label
}
