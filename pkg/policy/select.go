package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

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
	case owner.IsControlPlane():
		return targets.ControlPlane != nil
	default:
		return targets.Workers != nil && (targets.Workers.Selector == nil || matches(targets.Workers.Selector, owner.Labels))
	}
}

// matches is false for a selector that can't be parsed, which Validate reports.
func matches(selector *metav1.LabelSelector, set map[string]string) bool {
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}
