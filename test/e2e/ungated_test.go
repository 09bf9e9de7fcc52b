package e2e

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// This is the problem that the gate solves, and the proof that the witness can fail.
func TestWithNoGateABadImageLosesEveryMachine(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.ControlPlane(3), fixture.Workers("md", 3))
	s.expectBreach()

	s.breakOn("bad")
	s.setImage("bad")
	s.waitRolledOut()

	for _, o := range s.owners() {
		o.waitWorking(0)
	}
}
