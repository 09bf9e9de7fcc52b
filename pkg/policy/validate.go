package policy

import (
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/window"
)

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
