package placement

import (
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Validate checks what the schema can't of a gate's placement, and what needs no owner.
func Validate(spec v1alpha1.RolloutGateSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	check := func(name string, rule *v1alpha1.PlacementRule, targeted bool) {
		switch path := path.Child("placement", name); {
		case rule == nil:
		case !targeted:
			errs = append(errs, field.Forbidden(path, "targets doesn't list "+name+", so this would place nothing"))
		default:
			errs = append(errs, validateRule(*rule, path)...)
		}
	}
	check("controlPlane", spec.Placement.ControlPlane, spec.Targets == nil || spec.Targets.ControlPlane != nil)
	check("workers", spec.Placement.Workers, spec.Targets == nil || spec.Targets.Workers != nil)
	return errs
}

func validateRule(rule v1alpha1.PlacementRule, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for i, group := range rule.Groups {
		switch at, wrong := path.Child("groups").Index(i), validation.IsValidLabelValue(group); {
		case group == "":
			errs = append(errs, field.Required(at, ""))
		case len(wrong) > 0:
			errs = append(errs, field.Invalid(at, group, "is not a valid label value: "+wrong[0]))
		case slices.Contains(rule.Groups[:i], group):
			errs = append(errs, field.Duplicate(at, group))
		}
	}
	if rule.NameTemplate != "" {
		if err := checkTemplate(rule.NameTemplate); err != nil {
			errs = append(errs, field.Invalid(path.Child("nameTemplate"), rule.NameTemplate, err.Error()))
		}
	}
	if rule.Field != "" {
		if _, err := parsePath(rule.Field); err != nil {
			errs = append(errs, field.Invalid(path.Child("field"), rule.Field, err.Error()))
		}
	}
	return errs
}
