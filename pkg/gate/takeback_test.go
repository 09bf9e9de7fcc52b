package gate_test

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestAnOverridesChoiceEndsWithTheOverride(t *testing.T) {
	for name, c := range map[string]struct{ overridden, outdated, lapses bool }{
		"it waits to be deleted":        {overridden: true, outdated: true},
		"a person took it back":         {outdated: true, lapses: true},
		"a rollback made it up to date": {overridden: true, lapses: true},
	} {
		r, m := controlPlane(1).old("a").replacement("b", passing).machine("a")
		m.Chosen, m.ChosenByOverride, m.OverrideSeen = true, true, v1alpha1.OverrideSeenOutdated
		m.Overridden, m.Outdated = c.overridden, c.outdated
		if got := r.Stamp(m).Lapses.Choice; got != c.lapses {
			t.Errorf("%s: the choice lapses: %t", name, got)
		}
	}
}
