package gate_test

import (
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// inWave puts the owner under a FleetGate alone, with a change that no server has seen.
func (s *story) inWave() *story {
	s.Owner.Cluster.Order, s.Owner.Change.Source, s.Owner.Observed = model.Order{FleetGate: "fleet", Wave: "prod", Enforced: true}, "new", true
	return s.ungated().gate("fleetgate/fleet", func(*v1alpha1.RolloutGateSpec) {})
}

func (s *story) turn(state v1alpha1.TurnState, message string) *story {
	s.Record.Spec.Turn = s.assess().Turn()
	s.Record.Spec.Turn.State, s.Record.Spec.Turn.Message = state, message
	s.Record.Spec.Turn.Begun = state == v1alpha1.TurnGoing || state == v1alpha1.TurnStopped
	return s
}

func (s *story) waiting() *story {
	return s.inWave().turn(v1alpha1.TurnWaiting, "wave dev has yet to finish")
}

func TestNoOldMachineGoesBeforeItsTurn(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		s := owner(3).old("a", "b", "c").replacement("d", passing).inWave()
		wantDenied(t, s, "a", "waiting for its turn in wave prod of FleetGate fleet")
		wantAllowed(t, s.turn(v1alpha1.TurnStopped, "dev fails"), "a", gate.WaitingForWave)
		wantDenied(t, s, "a", "stopped in wave prod of FleetGate fleet: dev fails")
		if r, m := s.turn(v1alpha1.TurnGoing, "").machine("a"); !r.Decide(m).Allowed() {
			t.Errorf("with its turn: %+v", r.Decide(m))
		}
		s.Owner.Change.Source = "newer"
		wantDenied(t, s, "a", "waiting for its turn")
	})
}

func TestAnOwnerThatWaitsIsScaledDownAndRepaired(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		for name, s := range map[string]*story{
			"scaled down": owner(2).old("a", "b", "c").waiting(),
			"repaired":    owner(3).old("a", "b", "c").but("a", dead, func(m *model.Machine) { m.Remediation = model.Remediating }).waiting(),
		} {
			if r, m := s.machine("a"); !r.WaitsForWave() || !r.Decide(m).Allowed() {
				t.Errorf("it isn't %s while it waits: %+v", name, r.Decide(m))
			}
		}
	})
}

func TestAWaitForAWaveNeverStalls(t *testing.T) {
	s := workers(2).old("a", "b").waiting()
	s.reviewed()
	if status := s.after(100 * time.Hour).reviewed().Status; status.Phase != v1alpha1.PhaseHeld {
		t.Errorf("the phase is %s", status.Phase)
	}
}

func TestWhenAControlPlaneGetsNoSurgeMachine(t *testing.T) {
	three := func(replicas int) *story { return controlPlane(replicas).old("a", "b", "c") }
	unborn := func(m *model.Machine) { m.Served = false; starting(m) }
	for name, c := range map[string]struct {
		*story
		denied bool
	}{
		"it waits":               {three(3).waiting(), true},
		"no server has seen it":  {three(3).inWave(), true},
		"it has its turn":        {three(3).inWave().turn(v1alpha1.TurnGoing, ""), false},
		"it scales up":           {three(5).waiting(), false},
		"it is repaired":         {three(3).but("a", deleting).waiting(), false},
		"certificates expire":    {three(3).but("a", func(m *model.Machine) { m.Expiring = true }).waiting(), false},
		"its version has waited": {three(3).waiting().with(func(o *model.Owner) { o.Cluster.Upgrading = true }), false},
		"it is being created":    {controlPlane(1).old("a").but("a", unborn).waiting().with(func(o *model.Owner) { o.Cluster.Initializing = true }), false},
		"it is being moved":      {three(3).waiting().with(func(o *model.Owner) { o.CAPIPaused = true }), false},
		"the FleetGate audits":   {three(3).waiting().with(func(o *model.Owner) { o.Cluster.Order.Enforced = false }).gate("fleetgate/fleet", audit), false},
		"it isn't among targets": {three(3).waiting().gate("fleetgate/fleet", func(spec *v1alpha1.RolloutGateSpec) {
			spec.Targets = &v1alpha1.Targets{Workers: &v1alpha1.WorkersTarget{}}
		}), false},
		"a tenant's gate audits": {three(3).waiting().gate("tenant", audit), true},
	} {
		if d := c.assess().DecideSurge(); d.Allowed() == c.denied {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func TestAPoolIsPausedOnlyUntilItHasItsTurnOrANewMachineSet(t *testing.T) {
	templateGone := func(o *model.Owner) { o.Sets[0].TemplateGone = true }
	noNewSet := func(o *model.Owner) { o.Sets = o.Sets[:2] }
	sick := func(m *model.Machine) { m.Remediation = model.RemediationRefused }
	for name, c := range map[string]struct {
		*story
		held bool
	}{
		"it waits":                          {workers(2).old("a", "b").waiting(), true},
		"it has its turn":                   {workers(2).old("a", "b").inWave().turn(v1alpha1.TurnGoing, ""), false},
		"it has a MachineSet":               {workers(2).old("a", "b").replacement("c").waiting(), false},
		"its only Machine is being rebuilt": {workers(1).old("a").but("a", func(m *model.Machine) { m.Served = false }, starting).waiting(), true},
		"it has no replicas":                {workers(0).with(func(o *model.Owner) { o.Sets = []model.Set{{Name: "old", Outdated: true}} }).waiting(), true},
		"it replaces nothing by itself":     {workers(2).old("a", "b").waiting().with(func(o *model.Owner) { o.OnDelete = true }), false},
		"its old template is gone":          {workers(2).old("a", "b").with(templateGone).waiting(), true},
		"and it must scale up":              {workers(3).old("a", "b").with(templateGone).waiting(), false},
		"and it must be repaired":           {workers(2).old("a", "b").with(templateGone).but("a", dead, sick).waiting(), false},
		"it can be repaired":                {workers(2).old("a", "b").but("a", dead, sick).waiting(), true},
		"it has two MachineSets":            {workers(2).old("a", "b").replacement("c", passing).changedTo(3).with(noNewSet).waiting(), true},
		"and a scaler picks a Machine":      {workers(2).old("a", "b").replacement("c", passing, chosen).changedTo(3).with(noNewSet).waiting(), false},
		"it is at rest":                     {workers(2).current("a", "b").inWave(), false},
		"it is being deleted":               {workers(2).old("a", "b").waiting().with(func(o *model.Owner) { o.Deleting = true }), false},
		"the FleetGate's gone":              {workers(2).old("a", "b").waiting().ungated(), false},
	} {
		if got := c.assess().HoldsStart(); got != c.held {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestARolloutForCertificatesIsNoChangeForTheWaves(t *testing.T) {
	s := controlPlane(1).current("a").inWave().turn(v1alpha1.TurnDone, "")
	s.but("a", outdated, func(m *model.Machine) { m.Expiring, m.ExpiredSince = true, &noon })
	if r := s.assess(); r.Turn().State != v1alpha1.TurnDone || r.WaitsForWave() {
		t.Errorf("the turn is %+v", r.Turn())
	}
}

func TestWhatASoakMakesOfItsNodes(t *testing.T) {
	gone := func(m *model.Machine) { m.NodeGone = true }
	unreadyFor := func(d time.Duration) trait { return func(m *model.Machine) { m.UnreadySince = noon.Add(-d) } }
	soaking := func() *story {
		s := workers(1).old("a").replacement("b", passing).inWave().turn(v1alpha1.TurnGoing, "")
		s.Owner.Machines, s.Owner.Sets = s.Owner.Machines[1:], s.Owner.Sets[1:]
		s.Record.Spec.Turn = s.assess().Turn()
		return s
	}
	for name, c := range map[string]struct {
		traits          []trait
		failed, doubted bool
	}{
		"it passes":           {nil, false, false},
		"a step fails":        {[]trait{failing("daemons")}, true, false},
		"it stays unready":    {[]trait{dead, unreadyFor(time.Hour)}, true, false},
		"it reboots":          {[]trait{dead, unreadyFor(time.Minute), failing("daemons")}, false, true},
		"a cloud reclaims it": {[]trait{dead, gone, unreadyFor(10 * time.Minute)}, false, true},
		"nothing replaces it": {[]trait{dead, gone, unreadyFor(time.Hour)}, true, false},
		"a step is unknown":   {[]trait{verdict(model.Unknown, "daemons")}, false, true},
		"a scaler removes it": {[]trait{dead, chosen}, false, false},
	} {
		if o, _ := soaking().but("b", c.traits...).assess().InWave(); !o.Turn.Watched || o.Turn.Failed != c.failed || o.Doubted != c.doubted {
			t.Errorf("%s: got %+v", name, o)
		}
	}
	r := soaking().after(time.Hour).assess().WatchedSince(noon.Add(time.Minute))
	if o, _ := r.InWave(); !o.Doubted || r.SoakRecheck() == nil {
		t.Errorf("after a restart, the soak counts with no new check: %+v", o)
	}
}

func TestOnlyAFailingStepMakesTheChangeAfterARolloutAFix(t *testing.T) {
	cordoned := func(m *model.Machine) {
		failing("default-node")(m)
		m.Verdict.Step.Differences = []v1alpha1.Difference{"taint/node.kubernetes.io/unschedulable"}
	}
	for name, c := range map[string]struct {
		trait
		exempt v1alpha1.TurnExemption
	}{"a step fails": {failing("daemons"), v1alpha1.ExemptFix}, "one Node is dead": {dead, ""}, "one Node is cordoned": {cordoned, ""}} {
		s := workers(2).old("a", "b").but("a", c.trait).inWave()
		s.Record.Spec.Turn = &v1alpha1.Turn{State: v1alpha1.TurnDone, Source: "old", Watched: true, Failed: true}
		if turn := s.assess().Turn(); turn.Exempt != c.exempt {
			t.Errorf("%s: got %+v", name, turn)
		}
	}
}

func TestAPoolThatNeverBecomesWholeStallsInItsWave(t *testing.T) {
	s := workers(1).old("a").replacement("b", starting).inWave().turn(v1alpha1.TurnGoing, "")
	s.Owner.Machines, s.Owner.Sets = s.Owner.Machines[1:], s.Owner.Sets[1:]
	s.reviewed()
	if o, _ := s.assess().InWave(); o.Stalled || o.Turn.State != v1alpha1.TurnGoing {
		t.Errorf("at first: %+v", o)
	}
	s.after(time.Hour).reviewed()
	if o, _ := s.assess().InWave(); !o.Stalled || o.Detail != "waiting for b (it has no Node yet)" {
		t.Errorf("after the deadline: %+v", o)
	}
}

func TestWhatEndsTheFailureOfARollout(t *testing.T) {
	restarted := func(m *model.Machine) { m.Verdict.Step.Pod = &v1alpha1.PodDetail{Name: "kube-system/cni"} }
	for name, c := range map[string]struct {
		traits []trait
		failed bool
	}{
		"waits for an approval":     {[]trait{verdict(model.Waiting, "sign-off")}, false},
		"is being deleted":          {[]trait{failing("daemons"), deleting}, true},
		"is being built again":      {[]trait{starting}, true},
		"waits for a restarted Pod": {[]trait{verdict(model.Waiting, "daemons"), restarted}, true},
	} {
		s := workers(1).old("a").replacement("b", c.traits...).inWave().turn(v1alpha1.TurnGoing, "")
		s.Record.Spec.Turn.Failed = true
		if turn := s.assess().Turn(); turn.Failed != c.failed {
			t.Errorf("the new Machine %s: got %+v", name, turn)
		}
	}
}

func TestAFailureLastsUntilTheFailedMachineIsReplaced(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		// In each moment, the Machine "bad" has failed beside one that passes.
		for moment, begin := range map[string]func() *story{
			"in the rollout": func() *story {
				return owner(2).old("a").replacement("good", passing).replacement("bad", failing("daemons")).inWave().turn(v1alpha1.TurnGoing, "")
			},
			"after the last old Machine": func() *story {
				s := owner(2).replacement("good", passing).replacement("bad", failing("daemons")).inWave()
				s.Record.Spec.Turn = &v1alpha1.Turn{State: v1alpha1.TurnGoing, Source: "new", Begun: true}
				return s
			},
			"in the soak": func() *story {
				s := owner(2).replacement("good", passing).replacement("bad", failing("daemons")).inWave()
				s.Record.Spec.Turn = &v1alpha1.Turn{State: v1alpha1.TurnDone, Source: "new", Watched: true}
				return s
			},
		} {
			s := begin()
			wantFailed := func(when string, want bool) {
				t.Helper()
				o, _ := s.assess().InWave()
				if s.Record.Spec.Turn = &o.Turn; o.Turn.Failed != want || want && o.Detail == "" {
					t.Errorf("%s, when %s: got %+v", moment, when, o)
				}
			}
			wantFailed("it fails", true)
			s.but("bad", deleting)
			wantFailed("it is being deleted", true)
			s.gone("bad")
			wantFailed("it is gone", true)
			s.Owner.Machines = append(s.Owner.Machines, model.Machine{Name: "next", UID: "next", Generation: 2, Role: v1alpha1.RoleReplacement, Set: setOf(2)})
			s.but("next", starting)
			wantFailed("the next one has no Node", true)
			s.but("next", func(m *model.Machine) { m.Unhealthy = "" })
			wantFailed("the next one has yet to be checked", true)
			s.but("next", passing)
			wantFailed("the next one passes", false)
		}
	})
}

func TestTheLastNewMachineOfARolloutShowsAsFailing(t *testing.T) {
	s := workers(1).current("a").but("a", failing("daemons"))
	if s.reviewed().Status.Failing {
		t.Error("a Machine that has passed before fails the owner at rest")
	}
	if !s.but("a", func(m *model.Machine) { m.Unproven = true }).reviewed().Status.Failing {
		t.Error("a Machine that has never passed doesn't")
	}
}
