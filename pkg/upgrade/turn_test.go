package upgrade

import (
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/wave"
)

// inWave makes the first gate that of a FleetGate which orders the Cluster.
func (s *story) inWave() *story {
	s.ControlPlane.Cluster.Order = model.Order{FleetGate: "fleet", Wave: "prod", Enforced: s.gates[0].Spec.Mode != v1alpha1.ModeAudit}
	s.gates[0].Name = s.ControlPlane.Cluster.Order.GateName()
	return s
}

// answer is the FleetGate controller's.
func (s *story) answer(state v1alpha1.UpgradeTurnState, message string) *story {
	s.Record.Spec.Upgrade.Turn.State, s.Record.Spec.Upgrade.Turn.Message = state, message
	return s
}

func TestAVersionIsAcceptedOnlyWithAPlaceInItsWave(t *testing.T) {
	s := under(t, "").inWave()
	s.send(next, AskingForPlace, "a place in wave prod of FleetGate fleet")
	s.after(time.Second).send(next, AskingForPlace)
	want(t, "the number of writes while the controller doesn't answer", s.writes, 1)
	s.answer(v1alpha1.UpgradeTurnWaiting, "wave dev soaks").send(next, WaitingForWave, "its turn in wave prod of FleetGate fleet: wave dev soaks")
	want(t, "the number of writes while it waits", s.writes, 1)
	s.answer(v1alpha1.UpgradeTurnOpen, "").send(next, AskingForPlace)
	s.answer(v1alpha1.UpgradeTurnGoing, "").send(next, Accepted)
}

func TestAPlaceCountsForOneVersionAndNotForLong(t *testing.T) {
	placed := func() *story {
		s := under(t, "").inWave()
		s.send(next, AskingForPlace)
		return s.answer(v1alpha1.UpgradeTurnGoing, "")
	}
	placed().send("v1.34.1", AskingForPlace)
	placed().after(wave.PlaceKept/2).send(next, AskingForPlace)
}

func TestAVersionAsksForNoPlaceBeforeItsStepsAndWindowsAllowIt(t *testing.T) {
	for spec, reason := range map[string]Reason{board: WaitingForSteps, weekend: OutsideWindow} {
		s := under(t, "", spec).inWave()
		s.send(next, reason)
		want(t, "the turn", s.Record.Spec.Upgrade.Turn, nil)
	}
}

func TestWhichVersionsWaitForNoWave(t *testing.T) {
	under(t, "mode: Audit").inWave().send(next, Accepted)
	s := under(t, "").inWave()
	s.Version = next
	s.send(old, Exempt)
	// A tenant's gate that audits changes nothing, and the version waits whatever the targets are.
	under(t, "targets: {workers: {}}", "mode: Audit, "+board).inWave().send(next, AskingForPlace)
}

func TestAPlaceCountsOnlyForTheNameThatAskedForIt(t *testing.T) {
	s := under(t, "").inWave()
	s.ControlPlane.Cluster.Change, s.WrittenChange = "n0", new("n1")
	s.send(next, AskingForPlace)
	want(t, "the request's name", *s.Record.Spec.Upgrade.Change, "n1")

	s.answer(v1alpha1.UpgradeTurnGoing, "").WrittenChange = new("n2")
	s.send(next, AskingForPlace)
	s.answer(v1alpha1.UpgradeTurnWaiting, "wave dev doesn't have n2").send(next, WaitingForWave, "n2")
	want(t, "the number of writes", s.writes, 2)

	s.WrittenChange = new("n0")
	s.send(next, AskingForPlace)
	want(t, "the request's name, where the Cluster has it too", s.Record.Spec.Upgrade.Change, nil)
	s.answer(v1alpha1.UpgradeTurnGoing, "").send(next, Accepted)
}
