package e2e

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// TestRealSteps shows each afterCreate step fail, pass and regress. The pause keeps each pool's
// rollout open, and so its one replacement under the steps.
func TestRealSteps(t *testing.T) {
	t.Parallel()
	hosts := workload.NewHosts()
	hosts.Change(workload.Everywhere, withDevices)
	s := beginReal(t, hosts, realPool("looking", 1), realPool("acting", 1), realPool("asking", 1))
	s.annotateObject(s.cluster.Object(), v1alpha1.PausedAnnotation, "the steps are on trial")
	s.chapters(map[string]func(owner){
		"looking": stepsThatLook,
		"acting":  stepsThatAct,
		"asking":  stepsThatAsk,
		"cp":      stepsBeforeAnUpgrade,
	})
}
