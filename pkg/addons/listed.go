package addons

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// Listed is one of a Cluster's add-ons.
type Listed struct {
	v1alpha1.Addon
	// Counts is false if the add-on's gate audits while another gate enforces. Its failure is then only reported.
	Counts bool
	// Invalid says why it can't be used, if it can't.
	Invalid string
}

// List returns the add-ons of the gates that select a Cluster, by name. An enforcing gate's
// add-on takes the place of an auditing gate's that has the same name.
func List(gates []*v1alpha1.RolloutGate) []Listed {
	enforcing := slices.ContainsFunc(gates, policy.Enforces)
	var list []Listed
	from := map[string]string{}
	for _, gate := range slices.SortedFunc(slices.Values(gates), func(a, b *v1alpha1.RolloutGate) int { return cmp.Compare(a.Name, b.Name) }) {
		for _, addon := range gate.Spec.Addons {
			next := Listed{Addon: addon, Counts: policy.Enforces(gate) || !enforcing}
			// A gate may have been stored while our webhook was down.
			if errs := validate(addon, field.NewPath("addons").Key(addon.Name)); len(errs) > 0 {
				next.Invalid = fmt.Sprintf("gate %s is invalid: %v", gate.Name, errs.ToAggregate())
			}
			switch i := slices.IndexFunc(list, func(l Listed) bool { return l.Name == addon.Name }); {
			case i < 0:
				list, from[addon.Name] = append(list, next), gate.Name
			case next.Counts && !list[i].Counts:
				list[i], from[addon.Name] = next, gate.Name
			case next.Counts == list[i].Counts && !equality.Semantic.DeepEqual(addon, list[i].Addon):
				list[i].Invalid = fmt.Sprintf("gates %s and %s define it differently", from[addon.Name], gate.Name)
			}
		}
	}
	slices.SortFunc(list, func(a, b Listed) int { return cmp.Compare(a.Name, b.Name) })
	return list
}
