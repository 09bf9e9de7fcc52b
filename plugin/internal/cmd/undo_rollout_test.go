package cmd_test

import (
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestUndoTakesOnlyTheRolloutThatItHasShown(t *testing.T) {
	const undo = "undo prod md/prod-md --rollout "
	w := served(t, newImage())
	w.wantRun("undo prod md/prod-md --dry-run", 0, "To undo this rollout, and no later one: kubectl rollout-gate "+undo+"1 -n fleet")
	w.wantRun(undo+"2", 1, "nothing was changed, since md/prod-md is in rollout 1, not 2")
	w.wantRun(undo+"-1", 1, "--rollout must be a rollout's number")
	w.wantRun("undo prod --rollout 1", 1, "--rollout needs an owner")
	w.wantImages("ubuntu-2", "ubuntu-2")
	w.wantRun(undo+"1", 0, "md/prod-md undone")
	w.wantImages("ubuntu-2", "ubuntu-1")

	unrecorded := newImage().record(func(r *v1alpha1.MachineRollout) { r.Spec.Rollout = nil })
	w = served(t, unrecorded)
	w.wantRun(undo+"2", 1, "the server hasn't numbered the running rollout of md/prod-md")
	w.wantRun("undo prod md/prod-md", 0, "md/prod-md undone")
}

func TestUndoStopsIfTheRolloutEndsWhileItPlans(t *testing.T) {
	w := served(t, newImage())
	w.faults = []fault{beforePatchOf("prod-md", func(w *world) {
		for _, name := range []string{"prod-cp-a", "prod-cp-b"} {
			w.must(w.admin.Delete(t.Context(), get(w, name, &clusterv1.Machine{})))
		}
	})}
	w.wantRun("undo prod", 1, "nothing was changed, since the rollout of kcp/prod-cp has just ended")
	w.wantImages("ubuntu-2", "ubuntu-2")
}
