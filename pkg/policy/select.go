package policy

import (
	"cmp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollout-gate/rollout-gate/internal/compare"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// SelectsCluster reports whether a gate selects a Cluster, whatever its targets.
func SelectsCluster(gate *v1alpha1.RolloutGate, cluster model.Cluster) bool {
	switch {
	case gate.Namespace != cluster.Namespace || gate.DeletionTimestamp != nil:
		return false
	case gate.Spec.ClusterSelector != nil:
		return matches(gate.Spec.ClusterSelector, cluster.Labels)
	default:
		return gate.Spec.ClusterName == cluster.Name
	}
}

// Selects reports whether a gate selects an owner.
func Selects(gate *v1alpha1.RolloutGate, owner model.Owner) bool {
	targets := gate.Spec.Targets
	switch {
	case !SelectsCluster(gate, owner.Cluster):
		return false
	case targets == nil:
		return true
	case owner.ControlPlane:
		return targets.ControlPlane != nil
	default:
		return targets.Workers != nil && (targets.Workers.Selector == nil || matches(targets.Workers.Selector, owner.Labels))
	}
}

// Where returns the gates that match: those of FleetGates first, and each kind sorted by name.
// That is the order in which their steps run, and in which they have the say on placement.
func Where(gates []v1alpha1.RolloutGate, match func(*v1alpha1.RolloutGate) bool) []*v1alpha1.RolloutGate {
	var found []*v1alpha1.RolloutGate
	for i := range gates {
		if match(&gates[i]) {
			found = append(found, &gates[i])
		}
	}
	slices.SortFunc(found, func(a, b *v1alpha1.RolloutGate) int {
		return cmp.Or(compare.TrueFirst(fromFleet(a), fromFleet(b)), cmp.Compare(a.Name, b.Name))
	})
	return found
}

// matches is false for a selector that can't be parsed, which Validate reports.
func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}
