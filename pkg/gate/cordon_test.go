package gate_test

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func TestOnlyAFailingReplacementThatIsSpareIsCordoned(t *testing.T) {
	off := func(spec *v1alpha1.RolloutGateSpec) { spec.CordonFailing = v1alpha1.CordonFailingDisabled }
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		held := func() *story { return owner(2).old("a", "b").replacement("new", failing("daemons")) }
		halfway := func(other ...trait) *story {
			return owner(2).old("a").replacement("c", other...).replacement("new", failing("daemons"))
		}
		for name, c := range map[string]struct {
			story *story
			want  gate.Cordon
		}{
			"it fails":                           {held(), gate.SetCordon},
			"it fails beside one that serves":    {halfway(passing), gate.SetCordon},
			"it is rolled back":                  {held().changedTo(1), gate.SetCordon},
			"an auditing gate has it turned off": {held().gate("trial", audit).gate("trial", off), gate.SetCordon},
			"it waits":                           {held().but("new", verdict(model.Waiting, "daemons")), gate.KeepCordon},
			"it is unknown":                      {held().but("new", verdict(model.Unknown, "daemons")), gate.KeepCordon},
			"another that has served is unknown": {halfway(served, verdict(model.Unknown, "daemons")), gate.KeepCordon},
			"it is deleting, and has no gate":    {held().but("new", deleting).ungated(), gate.KeepCordon},
			"its Machines arrive one by one":     {owner(2).replacement("new").with(func(o *model.Owner) { o.CAPIPaused = true }), gate.KeepCordon},
			"it passes":                          {held().but("new", verdict(model.Passed, "")), gate.LiftCordon},
			"it has served":                      {held().but("new", served), gate.LiftCordon},
			"an old Node is dead":                {held().but("a", dead), gate.LiftCordon},
			"an old Machine is deleting":         {held().but("a", deleting), gate.LiftCordon},
			"another that has served fails":      {halfway(served, failing("daemons")), gate.LiftCordon},
			"the floor is met, not the replicas": {owner(2).noSurge().old("a").replacement("new", failing("daemons")), gate.LiftCordon},
			"no rollout runs":                    {owner(2).current("a", "b").replacement("new", failing("daemons")), gate.LiftCordon},
			"its gate audits":                    {held().gate("prod", audit), gate.LiftCordon},
			"one of two gates has it turned off": {held().gate("other", off), gate.LiftCordon},
		} {
			if r, m := c.story.machine("new"); r.Cordon(m) != c.want {
				t.Errorf("%s: got %d, want %d", name, r.Cordon(m), c.want)
			}
		}
	})
}
