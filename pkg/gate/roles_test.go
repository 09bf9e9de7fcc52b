package gate_test

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

const (
	incumbent   = v1alpha1.RoleIncumbent
	replacement = v1alpha1.RoleReplacement

	allow = v1alpha1.InOutageAllow
	hold  = v1alpha1.InOutageHold
)

func TestWhatANewMachineIsBornWith(t *testing.T) {
	lastOneGone := workers(1).old("a").replacement("b", failing("daemons"))
	lastOneGone.Record.Spec = lastOneGone.assess().Spec()
	lastOneGone.Owner.Machines = lastOneGone.Owner.Machines[1:]

	for name, tc := range map[string]struct {
		story *story
		set   string
		want  gate.Stamp
	}{
		"with no gate":        {workers(1).ungated().old("a"), "set-2", gate.Stamp{InOutage: allow}},
		"audited":             {workers(1).gate("prod", audit).old("a"), "set-2", gate.Stamp{Audited: true, InOutage: allow, Role: replacement}},
		"a control plane's":   {controlPlane(1).old("a"), "", gate.Stamp{Guarded: true, InOutage: hold, Role: replacement}},
		"a replacement":       {workers(1).old("a"), "set-2", gate.Stamp{Guarded: true, InOutage: hold, Role: replacement, HasReadinessGate: true}},
		"a scale-up":          {workers(2).current("a"), "set-1", gate.Stamp{Guarded: true, Role: incumbent, HasReadinessGate: true}},
		"a rebuilt incumbent": {workers(2).old("a"), "set-1", gate.Stamp{Guarded: true, InOutage: hold, Role: incumbent}},
		"the only incumbent":  {lastOneGone, "set-1", gate.Stamp{Guarded: true, InOutage: hold, Role: incumbent}},
		"a rebuilt abandoned one": {workers(2).old("a").replacement("b", outdated), "set-2",
			gate.Stamp{Guarded: true, InOutage: hold, Role: replacement, HasReadinessGate: true}},
		"in a rollback": {workers(2).old("a").replacement("b").changedTo(1), "set-1",
			gate.Stamp{Guarded: true, InOutage: hold, Role: replacement, HasReadinessGate: true}},
	} {
		t.Run(name, func(t *testing.T) {
			r := tc.story.assess()
			if got := r.BornWith(tc.set, r.Place(tc.set).Generation.Number); got != tc.want {
				t.Errorf("got %+v, want %+v", got, tc.want)
			}
		})
	}
}

func TestRoles(t *testing.T) {
	unjudged := func(m *model.Machine) { m.Unjudged = true }
	type roles = map[string]v1alpha1.Role
	for name, tc := range map[string]struct {
		story *story
		want  roles
	}{
		"the end of a rollout makes incumbents": {controlPlane(1).replacement("b"), roles{"b": incumbent}},
		"a move is not its end":                 {controlPlane(1).current("a").but("a", unjudged).replacement("b"), roles{"a": incumbent, "b": replacement}},
		"nor is a half-moved Cluster":           {workers(1).replacement("b").with(func(o *model.Owner) { o.CAPIPaused = true }), roles{"b": replacement}},
		"a rollback keeps them":                 {workers(1).old("a").replacement("b").changedTo(1), roles{"a": incumbent, "b": replacement}},
		"born while the server was down": {workers(2).old("a").add("b", 1, "", outdated).add("c", 2, "", outdated).add("d", 3, ""),
			roles{"a": incumbent, "b": incumbent, "c": replacement, "d": replacement}},
		"a gate that comes in mid-rollout": {workers(1).add("a", 1, "", outdated).add("b", 2, "", outdated).add("c", 3, replacement),
			roles{"a": incumbent, "b": replacement, "c": replacement}},
		"a gate that comes in mid-rollback": {workers(1).add("a", 1, "").add("b", 2, "", outdated), roles{"a": incumbent, "b": replacement}},
	} {
		t.Run(name, func(t *testing.T) {
			got := roles{}
			for _, m := range tc.story.assess().Owner.Machines {
				got[m.Name] = m.Role
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestTheReadinessGateStaysOnlyWhileItHoldsSomething(t *testing.T) {
	awaits := func(m *model.Machine) { m.HasReadinessGate = true }
	waiting := func() *story { return workers(1).old("a").replacement("b", awaits, failing("daemons")) }
	for name, tc := range map[string]struct {
		story *story
		want  bool
	}{
		"failing":                        {waiting(), true},
		"failing outside a rollout":      {workers(1).add("b", 1, incumbent, awaits, failing("daemons")), true},
		"passed":                         {waiting().but("b", passing), false},
		"broken after it passed":         {workers(1).old("a").replacement("b", passing, failing("daemons")), false},
		"the gate is deleted":            {waiting().ungated(), false},
		"the gate is yet to be restored": {waiting().ungated().with(func(o *model.Owner) { o.CAPIPaused = true }), true},
		"the gate only audits":           {waiting().gate("prod", audit), false},
		"an incumbent in a rollout":      {workers(1).old("b").but("b", awaits, failing("daemons")), false},
	} {
		t.Run(name, func(t *testing.T) {
			if r, m := tc.story.machine("b"); r.Stamp(m).HasReadinessGate != tc.want {
				t.Errorf("keeps the readiness gate: %t, want %t", !tc.want, tc.want)
			}
		})
	}
}

func TestANewNodeIsStartingUntilItsStartupTimeout(t *testing.T) {
	for name, c := range map[string]struct {
		unreadyFor time.Duration
		traits     []trait
		starting   bool
	}{
		"has just joined":     {time.Minute, nil, true},
		"is late":             {time.Hour, nil, false},
		"has a CNI that dies": {time.Minute, []trait{failing("daemons")}, false},
		"has served":          {time.Minute, []trait{passing}, false},
	} {
		s := workers(1).old("a")
		joined := func(m *model.Machine) { m.Node, m.UnreadySince = "b", s.now.Add(-c.unreadyFor) }
		if r, m := s.replacement("b", append(c.traits, dead, joined)...).machine("b"); r.Starting(m) != c.starting {
			t.Errorf("a Node that %s is starting: %t, want %t", name, !c.starting, c.starting)
		}
		unproven := func(m *model.Machine) { m.Unproven = !m.Served }
		if r, m := workers(2).current("a").add("b", 1, v1alpha1.RoleIncumbent, append(c.traits, dead, joined, unproven)...).machine("b"); r.Starting(m) != c.starting {
			t.Errorf("after a scale-up, a Node that %s is starting: %t, want %t", name, !c.starting, c.starting)
		}
	}
}
