package cmd_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// withActions is a gate with steps that act, on a pool whose old Machines are "a" and "b".
func withActions() *clusterBuilder {
	return cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.DefaultSteps = v1alpha1.DefaultStepsDisabled
		spec.AfterCreate = append(spec.AfterCreate,
			v1alpha1.Step{Name: "open", RemoveTaints: &v1alpha1.RemoveTaintsStep{Keys: []string{"example.com/not-ready"}}},
			v1alpha1.Step{Name: "settle", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: time.Minute}}},
			v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}})
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", Approval: &v1alpha1.ApprovalStep{}}}
	}).workers("md", 2).old("a b")
}

const unknownStep = `there is no step "nope": the Machine's steps are daemons, open, settle, inspect, retire`

func TestApprove(t *testing.T) {
	const approved = "approved.rollout-gate.io/inspect"
	runCases(t, map[string]testCase{
		"a new Machine that changes meanwhile": {
			given:  given(withActions().replacement("c")),
			faults: []fault{beforePatchOf("prod-md-c", func(w *world) { w.editMachine("prod-md-c", passing) })},
			run:    "approve prod-md-c --step inspect --reason looks_good", stdout: "machine/prod-md-c approved for inspect\n", writes: wrote("Machine", "prod-md-c"),
			events: []string{"Machine/prod-md-c StepApproved: Step inspect approved by ada: looks good"}, then: annotations(&clusterv1.Machine{}, "prod-md-c", approved, "looks good"),
		},
		"as a dry run, during a move": {
			given: given(withActions().edit(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })), run: "approve prod-md-a --step prod/retire --dry-run",
			stdout: "machine/prod-md-a approved for retire (dry run)\n", stderr: "Warning: this takes effect when Cluster API's own pause is lifted.\n",
		},
		"twice":                {given: given(withActions().replacement("c", annotated(approved, "why"))), run: "approve prod-md-c --step inspect", stdout: "machine/prod-md-c is already approved for inspect\n"},
		"no step":              {given: given(withActions()), run: "approve prod-md-a", err: "say which step with --step; approval steps of this Machine: inspect, retire"},
		"an unknown step":      {given: given(withActions()), run: "approve prod-md-a --step nope", err: unknownStep},
		"a step that looks":    {given: given(withActions()), run: "approve prod-md-a --step daemons", err: "step daemons is a daemonSets step, not an approval"},
		"an unknown Machine":   {given: given(withActions()), run: "approve x --step inspect", err: `no Machine "x" in namespace fleet, which has prod-md-a, prod-md-b`},
		"no gate":              {given: given(rolling()), run: "approve prod-md-a --step inspect", err: "no gate selects Machine prod-md-a, so it has no steps"},
		"one that is deleting": {given: given(withActions().old("x", deleting)), run: "approve prod-md-x --step retire", err: "no step runs for Machine prod-md-x any more: it is being deleted"},
		"another owner's": {
			given: given(withActions().foreign("spot-1", "MachinePool", "spot")), run: "approve spot-1 --step inspect",
			err: "rollout-gate leaves Machine spot-1 alone: it belongs to no KubeadmControlPlane or MachineSet",
		},
	})
}

func TestRetry(t *testing.T) {
	soaking := annotated(v1alpha1.StepsAnnotation, `{"steps":{"afterCreate/prod/settle/soak":{"started":"2027-03-03T11:59:30Z"}}}`)
	runCases(t, map[string]testCase{
		"what is under way": {
			given: given(withActions().replacement("c", soaking)), run: "retry prod-md-c --reason rebooted", stdout: "machine/prod-md-c will retry settle\n",
			writes: wrote("Machine", "prod-md-c"), events: []string{"Machine/prod-md-c StepRetried: Retry of settle asked for by ada: rebooted"},
		},
		"keeping what the server notes meanwhile": {
			given:  given(withActions().replacement("c", soaking)),
			faults: []fault{beforePatchOf("prod-md-c", func(w *world) { w.editMachine("prod-md-c", annotated(v1alpha1.StepsAnnotation, `{"passed":true}`)) })},
			run:    "retry prod-md-c --step open", stdout: "machine/prod-md-c will retry open\n",
			writes: wrote("Machine", "prod-md-c"), events: []string{"Machine/prod-md-c StepRetried: Retry of open asked for by ada"},
			then: func(w *world) {
				if memory := steps.Recall(get(w, "prod-md-c", &clusterv1.Machine{})); !memory.Passed || !memory.Retrying() {
					w.t.Errorf("the Machine's memory is %+v", memory)
				}
			},
		},
		"as a dry run":      {given: given(withActions().replacement("c", soaking)), run: "retry prod-md-c --dry-run=server", stdout: "machine/prod-md-c will retry settle (server dry run)\n"},
		"nothing under way": {given: given(withActions()), run: "retry prod-md-a", err: "no action is under way or has failed; name a step to do it again"},
		"an unknown step":   {given: given(withActions()), run: "retry prod-md-a --step nope", err: unknownStep},
	})
}

func TestStatusOffersTheCommandThatFitsAStep(t *testing.T) {
	runCases(t, map[string]testCase{
		"after create": {
			given: given(withActions().
				replacement("c", waiting("inspect: needs approval; run: kubectl rollout-gate approve prod-md-c --step inspect -n fleet")).
				replacement("d", waitingFor(3*time.Second, "settle: soaking for 1m0s")).
				replacement("e", failing("open: the Node refused the write"))),
			run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Held 4m   gen 1 → 2   ░░░░░░░░░░ 0/2 replaced   serving 2, floor 2
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-md-c  v1.34.0  fleet-prod-md-2  … inspect: needs approval
  2    prod-md-d  v1.34.0  fleet-prod-md-2  … settle: soaking, 3s left
  2    prod-md-e  v1.34.0  fleet-prod-md-2  ✗ open: the Node refused the write
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  1    prod-md-b  v1.33.2  fleet-prod-md-1  serving
  Held: waiting for prod-md-e and 2 more
  Version: v1.33.2 → v1.34.0

To approve a Machine for the step inspect:
  kubectl rollout-gate approve prod-md-c --step inspect -n fleet
To retry the step open for a Machine:
  kubectl rollout-gate retry prod-md-e --step open -n fleet
Fix the new Nodes or change the template again: the rollout then goes on by itself.
To take back the change to prod-md:
  kubectl rollout-gate undo prod md/prod-md -n fleet
To accept a Machine although the step open fails:
  kubectl rollout-gate accept prod-md-e --step open --reason '…' -n fleet
`},
		"a Job that failed, and not one that runs": {
			given: given(cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
				spec.AfterCreate = []v1alpha1.Step{{Name: "smoke", Job: &v1alpha1.JobStep{}}}
			}).workers("md", 1).old("a").replacement("b", waiting("smoke: Job b hasn't completed")).
				replacement("c", failing("smoke: Job c failed"))),
			run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Held 4m   gen 1 → 2   ░░░░░░░░░░ 0/1 replaced   serving 1, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-md-b  v1.34.0  fleet-prod-md-2  … smoke: Job b hasn't completed
  2    prod-md-c  v1.34.0  fleet-prod-md-2  ✗ smoke: Job c failed
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  Held: waiting for prod-md-c and 1 more
  Version: v1.33.2 → v1.34.0

To retry the step smoke for a Machine:
  kubectl rollout-gate retry prod-md-c --step smoke -n fleet
Fix the new Nodes or change the template again: the rollout then goes on by itself.
To take back the change to prod-md:
  kubectl rollout-gate undo prod md/prod-md -n fleet
To accept a Machine although the step smoke fails:
  kubectl rollout-gate accept prod-md-c --step smoke --reason '…' -n fleet
`},
		"before delete": {
			given: given(withActions().replacement("c", passing).deletionDenied("b").record(func(r *v1alpha1.MachineRollout) {
				r.Status.Requests[0].BeforeDelete = &v1alpha1.StepsVerdict{
					Status: metav1.ConditionFalse, Reason: v1alpha1.StepWaitingReason, Step: &v1alpha1.StepDetail{Name: "retire"},
					Message: "retire: needs approval; run: kubectl rollout-gate approve prod-md-b --step retire -n fleet",
				}
			})),
			run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Held 4m   gen 1 → 2   █████░░░░░ 1/2 replaced   serving 3, floor 2
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-md-c  v1.34.0  fleet-prod-md-2  serving
  1    prod-md-b  v1.33.2  fleet-prod-md-1  serving, deletion held (retire waits)
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  Held: prod-md-b waits for retire: needs approval
  Version: v1.33.2 → v1.34.0

To approve a Machine for the step retire:
  kubectl rollout-gate approve prod-md-b --step retire -n fleet
`},
		"the baseline, less what is excepted": {
			given: given(cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
				spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "storage", CSI: &v1alpha1.CSIStep{Except: []string{"nfs.csi.k8s.io"}}})
			}).workers("md", 1).old("a").replacement("").record(func(r *v1alpha1.MachineRollout) {
				r.Spec.OldNodes = &v1alpha1.OldNodes{
					DaemonSets: []v1alpha1.NamespacedName{"kube-system/kube-proxy"},
					CSIDrivers: []string{"ebs.csi.aws.com", "nfs.csi.k8s.io"},
					Resources:  []string{"nvidia.com/gpu"},
					StaticPods: []v1alpha1.NamespacedName{"kube-system/kube-vip"},
					DRADrivers: []string{"gpu.nvidia.com"},
					Conditions: []string{"NetworkUnavailable=False"},
					Taints:     []string{"gpu:NoSchedule"},
				}
			})),
			run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Progressing 4m   gen 1 → next   ░░░░░░░░░░ 0/1 replaced   serving 1, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  Version: v1.33.2 → v1.34.0
  Baseline: DaemonSets kube-system/kube-proxy; static Pods kube-system/kube-vip; CSI drivers
            ebs.csi.aws.com; resources nvidia.com/gpu; DRA drivers gpu.nvidia.com; conditions
            NetworkUnavailable=False; allowed taints gpu:NoSchedule
`},
	})
}
