package gate_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

func placing(mode v1alpha1.PlacementMode, groups ...string) func(*v1alpha1.RolloutGateSpec) {
	return func(spec *v1alpha1.RolloutGateSpec) {
		rule := &v1alpha1.PlacementRule{Groups: groups, Mode: mode}
		spec.Placement = v1alpha1.Placement{ControlPlane: rule, Workers: rule}
	}
}

func applying(groups ...string) func(*v1alpha1.RolloutGateSpec) {
	return placing(v1alpha1.PlacementApply, groups...)
}

func inGroup(group string, outcome v1alpha1.PlacementOutcome) trait {
	return func(m *model.Machine) { m.Group, m.Placement.Outcome = group, outcome }
}

func placedIn(group string) trait { return inGroup(group, v1alpha1.PlacementApplied) }

// placed runs the webhook for a new InfraMachine of a generation's MachineSet.
func (s *story) placed(generation int64) gate.Place {
	set := ""
	if !s.Owner.ControlPlane {
		if set = setOf(generation); s.Owner.Set(set).Name == "" {
			s.Owner.Sets = append(s.Owner.Sets, model.Set{Name: set})
		}
	}
	for {
		p := s.assess().Place(set)
		if s.Record.Spec = p.Record; !p.Claimed {
			return p
		}
	}
}

func (s *story) recorded() *story { s.Record.Spec = s.assess().Spec(); return s }

func TestTheGroupOfANewInfraMachine(t *testing.T) {
	bothOwners(t, func(t *testing.T, owner func(int) *story) {
		pool := func() *story { return owner(2).gate("prod", applying("pg-a", "pg-b", "pg-c")) }
		rolling := func() *story { return pool().old("a").but("a", placedIn("pg-a")) }
		beside := func(neighbour *story) *story {
			s := rolling()
			s.neighbour, neighbour.Owner.Name = neighbour, "other"
			return s
		}
		claiming := workers(1).gate("prod", applying("pg-b"))
		claiming.placed(1)
		failed := rolling()
		failed.placed(2)
		byDefault := "fleet-" + owner(1).Owner.Name

		for name, tc := range map[string]struct {
			story      *story
			generation int64
			want       string
			written    bool
			shared     bool
		}{
			"with no gate":            {owner(1).ungated().old("a"), 2, byDefault + "-2", false, false},
			"a hint":                  {rolling().gate("prod", placing("", "pg-a", "pg-b")), 2, "pg-b", false, false},
			"the first that is free":  {rolling(), 2, "pg-b", true, false},
			"under an auditing gate":  {rolling().gate("prod", audit), 2, "pg-b", true, false},
			"a deleting Machine":      {rolling().add("b", 1, incumbent, outdated, deleting, placedIn("pg-b")), 2, "pg-c", true, false},
			"another owner's Machine": {beside(workers(1).current("x").but("x", placedIn("pg-b"))), 2, "pg-c", true, false},
			"another owner's claim":   {beside(claiming), 2, "pg-c", true, false},
			"a template chose the first": {pool().old("a", "b").but("a", inGroup("x", v1alpha1.PlacementHinted), func(m *model.Machine) { m.LivesIn = "pg-a" }),
				2, "pg-b", true, false},
			"none is free": {rolling().gate("prod", applying("pg-a", "pg-b")).old("b").but("b", placedIn("pg-a")).replacement("c", outdated, placedIn("pg-b")),
				3, "pg-b", true, true},

			"after a failed create":       {failed.recorded().gate("prod", applying("pg-c")), 2, "pg-b", true, false},
			"the gate is edited":          {rolling().replacement("b", placedIn("pg-b")).recorded().gate("prod", applying("pg-c")), 2, "pg-b", true, false},
			"and the record is lost":      {rolling().replacement("b", placedIn("pg-b")).gate("prod", applying("pg-c")), 2, "pg-b", true, false},
			"the gate is deleted":         {rolling().replacement("b", placedIn("pg-b")).recorded().ungated(), 2, "pg-b", false, false},
			"a restored record is behind": {rolling().replacement("b").recorded().but("b", placedIn("pg-c")), 2, "pg-c", true, false},
			"Hint becomes Apply":          {rolling().replacement("b", inGroup("pg-b", v1alpha1.PlacementHinted)).recorded(), 2, "pg-b", true, false},
			// No such group exists, so writing it would stop the repair.
			"a repair from before the gate": {pool().current("a").but("a", inGroup(byDefault+"-1", v1alpha1.PlacementHinted)), 1, byDefault + "-1", false, false},
			"though the gate keeps the default names": {pool().gate("prod", applying()).current("a").but("a", inGroup(byDefault+"-1", v1alpha1.PlacementHinted)),
				1, byDefault + "-1", false, false},
			"a default name that is new": {rolling().gate("prod", applying()), 2, byDefault + "-2", true, false},
		} {
			t.Run(name, func(t *testing.T) {
				p := tc.story.placed(tc.generation)
				g, written := p.Generation, tc.story.assess().Placement().Applies(p.Generation)
				if g.Number != tc.generation || g.PlacementGroup != tc.want || written != tc.written || p.Shared != tc.shared {
					t.Errorf("got %+v, written %t, shared %t; want generation %d in %s, %t, %t", g, written, p.Shared, tc.generation, tc.want, tc.written, tc.shared)
				}
			})
		}
	})
}

func TestMachinesThatMissedTheWebhookGetGroupsByGeneration(t *testing.T) {
	s := workers(2).gate("prod", applying("pg-a", "pg-b", "pg-c")).old("a", "b").replacement("c").but("b", func(m *model.Machine) { m.LivesIn = "pg-b" })
	for name, want := range map[string]string{"a": "pg-b", "b": "pg-b", "c": "pg-a"} {
		if _, m := s.machine(name); m.Group != want {
			t.Errorf("%s got the group %q, want %s", name, m.Group, want)
		}
	}
}

func TestWhichMachinesMissedTheirGroup(t *testing.T) {
	unseen := func(traits ...trait) *story {
		s := workers(1).gate("prod", applying("pg-a", "pg-b")).old("a").replacement("b", func(m *model.Machine) { m.Created = noon }).but("b", traits...)
		s.gates[0].CreationTimestamp = metav1.NewTime(noon.Add(-time.Hour))
		return s
	}
	for name, tc := range map[string]struct {
		story *story
		infra model.InfraMachine
		want  v1alpha1.PlacementOutcome
	}{
		"the webhook was down":       {unseen(), model.InfraMachine{}, v1alpha1.PlacementMissed},
		"with the default names":     {unseen().gate("prod", applying()), model.InfraMachine{}, v1alpha1.PlacementMissed},
		"only the Machine missed it": {unseen(), model.InfraMachine{Placement: model.Placement{Outcome: v1alpha1.PlacementApplied}}, v1alpha1.PlacementApplied},
		"made just before Apply":     {unseen(), model.InfraMachine{Placement: model.Placement{Outcome: v1alpha1.PlacementHinted}}, v1alpha1.PlacementHinted},
		"its template chose":         {unseen(), model.InfraMachine{Chosen: true, LivesIn: "mine"}, v1alpha1.PlacementKept},
		"under Hint":                 {unseen().gate("prod", placing("", "pg-a", "pg-b")), model.InfraMachine{}, v1alpha1.PlacementHinted},
		"older than the gate":        {unseen(func(m *model.Machine) { m.Created = noon.Add(-2 * time.Hour) }), model.InfraMachine{}, v1alpha1.PlacementHinted},
		"its generation is older":    {unseen(inGroup("fleet-md-2", "")), model.InfraMachine{}, v1alpha1.PlacementHinted},
		"it has passed before":       {unseen(passing), model.InfraMachine{}, v1alpha1.PlacementHinted},
		"moved here at work":         {unseen(inGroup("", v1alpha1.PlacementAdopted)), model.InfraMachine{}, v1alpha1.PlacementHinted},
	} {
		if r, m := tc.story.machine("b"); r.JudgePlacement(m, tc.infra).Outcome != tc.want {
			t.Errorf("%s: got %+v, want %s", name, r.JudgePlacement(m, tc.infra), tc.want)
		}
	}
}

func TestAMachineThatMissedItsGroupDoesNotPass(t *testing.T) {
	with := func(outcome v1alpha1.PlacementOutcome, why string) *story {
		return workers(1).gate("prod", applying("pg-b")).old("a").replacement("b", inGroup("pg-b", outcome), func(m *model.Machine) { m.Placement.Error = why })
	}
	missed := func() *story { return with(v1alpha1.PlacementMissed, "") }
	for name, tc := range map[string]struct {
		story *story
		want  string
	}{
		"missed":      {missed(), "False StepFailed placement: it missed its group pg-b, because the webhook didn't answer when the Machine was created; delete it"},
		"for a cause": {with(v1alpha1.PlacementMissed, "no\x1bfield"), "False StepFailed placement: it missed its group pg-b (no field); correct that, then delete it"},
		"a control plane of one": {controlPlane(1).gate("prod", applying("pg-b")).current("b").but("b", inGroup("pg-b", v1alpha1.PlacementMissed)),
			"False StepFailed placement: it missed its group pg-b, because the webhook didn't answer when the Machine was created; replace it by a rollout"},
		"not looked at yet": {with("", ""), "Unknown StepUnknown placement:"},
		"applied":           {with(v1alpha1.PlacementApplied, ""), "True Passed"},
		"kept":              {with(v1alpha1.PlacementKept, ""), "True Passed"},
		"hinted":            {with(v1alpha1.PlacementHinted, ""), "True Passed"},
		"back to Hint":      {missed().gate("prod", placing("", "pg-b")), "True Passed"},
		"only audited":      {missed().gate("prod", audit), "False StepFailed placement:"},
		"audited beside an enforcing gate": {missed().gate("prod", audit).gate("steps", func(*v1alpha1.RolloutGateSpec) {}),
			"True AuditFailed placement: it missed"},
	} {
		r, m := tc.story.machine("b")
		v := r.WithPlacement(m, &v1alpha1.StepsVerdict{Status: metav1.ConditionTrue, Reason: v1alpha1.PassedReason})
		if got := string(v.Status) + " " + v.Reason + " " + v.Message; !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
	// What the verdict advises must be allowed, whatever else holds the rollout.
	wantAllowed(t, missed().but("b", failing("placement")).paused(), "b", gate.Admitted)
}
