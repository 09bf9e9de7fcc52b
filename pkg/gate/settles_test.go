package gate_test

import (
	"testing"
	"time"

	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestWhichDecisionsFromACacheStand(t *testing.T) {
	rolling := func(traits ...trait) *story { return workers(3).old("a", "b", "c").replacement("d", traits...) }
	woken := func(m *model.Machine) { m.ReleasedAt = noon.Add(time.Second) }
	for name, c := range map[string]struct {
		story *story
		want  bool
	}{
		"a denial that is on record": {rolling(starting).asked("a").after(time.Minute), true},
		"a first denial":             {rolling(starting), false},
		"a denial after a wake":      {rolling(starting).asked("a").but("a", woken), false},
		"an admission":               {rolling(passing), true},
		"of a held Machine":          {rolling(starting).asked("a").but("d", passing, func(m *model.Machine) { m.Unhealthy = "" }), false},
		"of a reserved Machine":      {rolling(passing).asked("a"), false},
		"of an up-to-date Machine":   {rolling(passing).changedTo(1), false},
		"under maxDeleting":          {rolling(passing).gate("prod", func(s *v1alpha1.RolloutGateSpec) { s.MaxDeleting = ptr.To[int32](1) }), false},
		"that an audit would hold":   {rolling(passing).gate("trial", audit).gate("trial", weekends), false},
		"before any replacement":     {workers(3).noSurge().old("a", "b", "c"), false},
		"outside a rollout":          {workers(3).current("a", "b", "c"), false},
	} {
		if r, m := c.story.machine("a"); r.Settles(m, r.Decide(m)) != c.want {
			t.Errorf("%s (%+v): want %t", name, r.Decide(m), c.want)
		}
	}
}

func TestWhichControlPlaneMachinesFollowTheirInfraMachineFromACache(t *testing.T) {
	for name, c := range map[string]struct {
		story *story
		infra int64
		want  bool
	}{
		"a scale-up":                       {controlPlane(3).old("a", "b").changedTo(1), 1, true},
		"the second of a rollout":          {controlPlane(3).old("a", "b").replacement("c", passing), 2, true},
		"the first of a rollout":           {controlPlane(3).old("a", "b", "c"), 2, false},
		"a rollout that it doesn't show":   {controlPlane(3).old("a", "b", "c").changedTo(1), 2, false},
		"beside one that may have expired": {controlPlane(3).old("a").replacement("b", passing).but("a", func(m *model.Machine) { m.Outdated = false }), 2, false},
	} {
		c.story.Record.Spec = c.story.assess().Spec()
		if got := c.story.assess().Follows(c.infra); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
