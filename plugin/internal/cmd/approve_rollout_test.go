package cmd_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// withCanary is a pool of old Machines under a gate with one approval for a rollout, and one for each Machine.
func withCanary() *clusterBuilder {
	return cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = []v1alpha1.Step{
			{Name: "canary", OncePer: v1alpha1.OncePerRollout, Approval: &v1alpha1.ApprovalStep{}},
			{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}},
		}
	}).workers("md", 2).old("a b")
}

func TestApproveARollout(t *testing.T) {
	const (
		approve = "approve prod md/prod-md --step canary"
		key     = "rollout-approved.rollout-gate.io/kubectl-canary"
		inGit   = "rollout-approved.rollout-gate.io/git"
	)
	runCases(t, map[string]testCase{
		"that runs": {
			given: given(withCanary().replacement("c")), run: approve + " --reason fine", stdout: "md/prod-md: rollout 1 approved for canary\n",
			writes: wrote("MachineDeployment", "prod-md"), then: annotations(&clusterv1.MachineDeployment{}, "prod-md", key, "canary in rollout 1: fine"),
			events: []string{"MachineDeployment/prod-md StepApproved: Step canary approved for rollout 1 by ada: fine"},
		},
		"after an earlier one, as a dry run": {
			given: given(withCanary().replacement("c").annotated(inGit, "canary in rollout 4")), run: approve + " --dry-run", stdout: `
md/prod-md: rollout 5 approved for canary (dry run)
It would be annotated:
  ` + key + `: "canary in rollout 5"` + "\n",
		},
		"that Git has approved": {
			given: given(withCanary().replacement("c").annotated(inGit, "canary in rollout 4").record(func(r *v1alpha1.MachineRollout) { r.Spec.Rollout.Number = 4 })),
			run:   approve, stdout: "md/prod-md: rollout 4 is already approved for canary\n",
		},
		"that isn't recorded": {
			given: given(withCanary().replacement("c").record(func(r *v1alpha1.MachineRollout) { r.Spec.Rollout = nil })), run: approve,
			err: "the server hasn't recorded this rollout of md/prod-md yet; if that lasts, run: kubectl rollout-gate doctor",
		},
		"at rest":             {given: given(withCanary()), run: approve, err: "md/prod-md is not rolling out, and a rollout can't be approved before it begins"},
		"with no new Machine": {given: given(withCanary().replacement("")), run: approve, err: "md/prod-md has no Machine of the new generation yet; try again when status shows one"},
		"with no gate":        {given: given(rolling()), run: approve, err: "no gate selects md/prod-md, so it has no steps"},
		"with no step":        {given: given(withCanary()), run: "approve prod md/prod-md", err: "say which step with --step; approval steps with oncePer: Rollout: canary"},
		"for a Machine's step": {
			given: given(withCanary().replacement("c")), run: "approve prod md/prod-md --step inspect",
			err: "step inspect is approved for each Machine, since it has no oncePer: Rollout; name a Machine",
		},
		"by a Machine's name": {
			given: given(withCanary().replacement("c")), run: "approve prod-md-c --step canary",
			err: "step canary is approved once for a whole rollout: name the Cluster and the Machine's owner, as status does",
		},
	})
	w := served(t, withCanary().replacement("c"))
	w.wantRun("approve prod --step canary", 1, "to approve a rollout, name its owner too")
	for line, want := range map[string]string{"approve prod ": "md/prod-md :4", "approve prod md/prod-md --step ": "canary :4", "approve prod-md-c --step ": "inspect :4"} {
		got := w.runArgs(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)
		same(t, line, strings.Fields(want), strings.Fields(got.Stdout))
	}
}

func TestStatusOffersToApproveARollout(t *testing.T) {
	following := verdict(metav1.ConditionFalse, v1alpha1.StepWaitingReason, v1alpha1.StepDetail{Name: "canary", Canary: "prod-md-d"}, "waiting for the canary prod-md-d")
	w := served(t, withCanary().replacement("c", following).replacement("d", waiting("canary: needs approval; run: …")).annotated("rollout-approved.rollout-gate.io/git", "yes"))
	w.wantRun("status prod", 0, "canary: waiting for the canary prod-md-d", "Held: waiting for prod-md-d", "rollout-approved.rollout-gate.io/git of md/prod-md is ignored")
	w.wantRun("status prod -o json", 0, `"oncePer": "Rollout", "canary": "prod-md-d"`)
	w.wantRun("history prod -o json", 0, `"number": 1`)
	var commands []string
	for _, advice := range w.report("status prod").Clusters[0].Advice {
		commands = append(commands, strings.Join(advice.Command, " "))
	}
	same(t, "advice", []string{"kubectl rollout-gate approve prod md/prod-md --step canary -n fleet"}, commands)
}
