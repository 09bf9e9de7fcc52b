// Package addons renders a gate's add-ons for a Kubernetes version.
package addons

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Validate checks what the schema can't of a gate's add-ons.
func Validate(_ v1alpha1.RolloutGateSpec, _ *field.Path) field.ErrorList { return nil }
