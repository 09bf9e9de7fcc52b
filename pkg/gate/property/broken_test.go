//go:build slow

package property_test

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/mistake"
)

func TestSlowABrokenRuleIsNoticed(t *testing.T) {
	eachBreak(t, mistake.Mistake.Noticed)
}
