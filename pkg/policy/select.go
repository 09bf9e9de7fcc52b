package policy

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/window"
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

// Validate checks what the schema can't of a gate's selectors and windows. Its steps are left to package steps.
func Validate(spec v1alpha1.RolloutGateSpec, path *field.Path) field.ErrorList {
	var strict metavalidation.LabelSelectorValidationOptions
	errs := metavalidation.ValidateLabelSelector(spec.ClusterSelector, strict, path.Child("clusterSelector"))
	if t := spec.Targets; t != nil && t.Workers != nil {
		errs = append(errs, metavalidation.ValidateLabelSelector(t.Workers.Selector, strict, path.Child("targets", "workers", "selector"))...)
	}
	_, windowErrs := window.Parse(spec.Windows, path.Child("windows"))
	return append(errs, windowErrs...)
}
