package steps

import (
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

// Validate checks what the schema can't of a gate's steps.
func Validate(spec v1alpha1.RolloutGateSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, name := range spec.Except {
		if err := baseline.ValidateName(name); err != nil {
			errs = append(errs, field.Invalid(path.Child("except").Index(i), name, err.Error()))
		}
	}
	seen := sets.New[string]()
	for _, phase := range phases {
		for i, step := range phase.of(spec) {
			at := path.Child(string(phase)).Index(i)
			if seen.Has(step.Name) {
				errs = append(errs, field.Duplicate(at.Child("name"), step.Name))
			}
			seen.Insert(step.Name)
			if slices.ContainsFunc(defaultSteps, func(d defaultStep) bool { return string(d.name) == step.Name }) {
				errs = append(errs, field.Invalid(at.Child("name"), step.Name, "is the name of a default step"))
			}
			errs = append(errs, validateStep(step, phase, at)...)
		}
	}
	return errs
}

func validateStep(step v1alpha1.Step, phase Phase, path *field.Path) field.ErrorList {
	switch kinds := slices.Sorted(maps.Keys(kindsOf(step))); {
	case len(kinds) == 0:
		return field.ErrorList{field.Required(path, "a step needs a kind, such as daemonSets")}
	case len(kinds) > 1:
		return field.ErrorList{field.Invalid(path, strings.Join(kinds, ", "), "a step has exactly one kind")}
	}
	name, k := kindOf(step)
	errs := append(k.validate(phase, path.Child(name)), validateOncePer(step, k, phase, path.Child("oncePer"))...)
	if step.ValidFor != nil && !acts(k) {
		return append(errs, field.Forbidden(path.Child("validFor"), "this step only looks, and is checked again whenever it matters"))
	}
	return append(errs, validatePositive(step.ValidFor, path.Child("validFor"))...)
}

// onlyIn refuses a step outside the phases in which it means something.
func onlyIn(phase Phase, path *field.Path, allowed ...Phase) field.ErrorList {
	if slices.Contains(allowed, phase) {
		return nil
	}
	return field.ErrorList{field.Forbidden(path, "means nothing in "+string(phase))}
}

func validatePositive(d *metav1.Duration, path *field.Path) field.ErrorList {
	if d == nil || d.Duration > 0 {
		return nil
	}
	return field.ErrorList{field.Invalid(path, d.Duration.String(), "must be above zero")}
}

func durationOr(d *metav1.Duration, omitted time.Duration) time.Duration {
	if d == nil {
		return omitted
	}
	return d.Duration
}

func validateSelector(selector *metav1.LabelSelector, path *field.Path) field.ErrorList {
	return metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, path)
}

// validateKeys checks names that have the syntax of a label's key, as those of taints and resources do.
func validateKeys(keys []string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, key := range keys {
		errs = append(errs, metavalidation.ValidateLabelName(key, path.Index(i))...)
	}
	return errs
}

// validateExcept refuses a name that a step both asks for and leaves out.
func validateExcept[A, B ~string](except []A, listed []B, listName string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, name := range except {
		if slices.Contains(listed, B(name)) {
			errs = append(errs, field.Invalid(path.Child("except").Index(i), name, "is also in "+listName))
		}
	}
	return errs
}
