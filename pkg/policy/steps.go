package policy

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// ChecksBeforeDelete reports whether a Machine's deletion waits for the verdict of a beforeDelete step.
func (p Policy) ChecksBeforeDelete() bool {
	return slices.ContainsFunc(p.Gates, func(g *v1alpha1.RolloutGate) bool { return len(g.Spec.BeforeDelete) > 0 })
}
