package e2e

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// The other stories go on beside this one, under the same server.
func TestRealClusterThatHangsPassesNothingUntilItIsBack(t *testing.T) {
	t.Parallel()
	s := beginReal(t, workload.NewHosts(), realPool("md", 1))
	md := s.pool("md")
	original := md.machines()
	md.gatePool("{defaultSteps: Disabled, afterCreate: [{name: daemons, daemonSets: {names: [kube-system/node-agent]}}]}")
	s.pauseRollouts()
	md.setImage("v2")
	md.waitDeniedFor("Paused")
	fresh := md.firstStepped("v2")
	fresh.waitShows("True Passed")

	s.witness.Stop() // It would lose sight of the Nodes too.
	s.must(s.real.Hang(true))
	fresh.waitShows("Unknown StepUnknown daemons: the workload cluster is unreachable")
	s.waitAnswer(s.at.lab.Kubeconfig, "doctor", 2, "✗ problem Connections", "is unreachable")
	s.resumeRollouts()
	md.waitDeniedFor("BelowFloor")
	s.consistently("the original stays", quietSpell, md.keeps(original))

	s.must(s.real.Hang(false))
	md.waitRolledOut()
}
