package admission

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/internal/validation"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// placementValidator checks a gate that is otherwise valid against the owners that it selects now.
type placementValidator struct {
	admission.Validator[*v1alpha1.RolloutGate]
	client client.Client
}

func (v placementValidator) ValidateCreate(ctx context.Context, gate *v1alpha1.RolloutGate) (admission.Warnings, error) {
	warnings, err := v.Validator.ValidateCreate(ctx, gate)
	if err != nil {
		return warnings, err
	}
	return v.check(ctx, gate, warnings)
}

func (v placementValidator) ValidateUpdate(ctx context.Context, before, gate *v1alpha1.RolloutGate) (admission.Warnings, error) {
	warnings, err := v.Validator.ValidateUpdate(ctx, before, gate)
	// An owner that came after the placement mustn't keep the rest of the gate from being edited.
	if err != nil || equality.Semantic.DeepEqual(before.Spec.Placement, gate.Spec.Placement) {
		return warnings, err
	}
	return v.check(ctx, gate, warnings)
}

func (v placementValidator) check(ctx context.Context, gate *v1alpha1.RolloutGate, warnings admission.Warnings) (admission.Warnings, error) {
	if gate.Spec.Placement == (v1alpha1.Placement{}) {
		return warnings, nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	fleet, err := inventory.Candidates(ctx, v.client, gate)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Leaving it to the gate's status to say whether its placement works")
	}

	faults := validation.Placement(gate, fleet, validation.ReadSchemas(ctx, v.client))
	if faults.Name != "" {
		errs := field.ErrorList{field.Forbidden(field.NewPath("spec", "placement"), faults.Name)}
		return warnings, apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind("RolloutGate").GroupKind(), gate.Name, errs)
	}
	// These may be on their way to being fixed, by a change to a template or to the other gate.
	return slices.DeleteFunc(append(warnings, faults.Field, faults.Overruled), func(text string) bool { return text == "" }), nil
}
