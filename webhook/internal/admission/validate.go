package admission

import (
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/internal/validation"
	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// gateValidator refuses what the schema can't, such as an unknown time zone.
type gateValidator struct{}

func (gateValidator) ValidateCreate(_ context.Context, gate *v1alpha1.RolloutGate) (admission.Warnings, error) {
	if metav1.HasAnnotation(gate.ObjectMeta, version.ProbeAnnotation) {
		return nil, apierrors.NewBadRequest(version.Answer())
	}
	if errs := validation.Validate(gate); len(errs) > 0 {
		return nil, apierrors.NewInvalid(v1alpha1.GroupVersion.WithKind("RolloutGate").GroupKind(), gate.Name, errs)
	}
	return nil, nil
}

func (v gateValidator) ValidateUpdate(ctx context.Context, before, gate *v1alpha1.RolloutGate) (admission.Warnings, error) {
	if equality.Semantic.DeepEqual(before.Spec, gate.Spec) {
		return nil, nil // What was stored must stay open to labels and finalizers.
	}
	return v.ValidateCreate(ctx, gate)
}

func (gateValidator) ValidateDelete(context.Context, *v1alpha1.RolloutGate) (admission.Warnings, error) {
	return nil, nil
}
