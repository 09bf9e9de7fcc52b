package cmd_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/acceptance"
)

const fromGit = "accepted.rollout-gate.io/from-git"

var tainted = failing("default-node: the Node has the taint gpu:NoSchedule", "taint/gpu")

// differing is a pool whose new Machine "b" has these options.
func differing(options ...machineOption) *clusterBuilder {
	return cluster("prod").gate().workers("md", 1).old("a").replacement("b", options...)
}

func (b *clusterBuilder) annotated(key, value string) *clusterBuilder {
	return b.md(func(md *clusterv1.MachineDeployment) { metav1.SetMetaDataAnnotation(&md.ObjectMeta, key, value) })
}

// accepted annotates the last pool as the plugin would.
func (b *clusterBuilder) accepted(name string, generation int64) *clusterBuilder {
	a := acceptance.New(name, generation, "meant")
	return b.annotated(a.Key, a.Value())
}

// spent records an earlier rollout to generation 2 that accepted a difference.
func (b *clusterBuilder) spent(name string) *clusterBuilder {
	return b.record(func(r *v1alpha1.MachineRollout) {
		r.Status.History = append(r.Status.History, v1alpha1.RecentRollout{
			Generation: 2, Outcome: v1alpha1.OutcomeRolledBack, Accepted: []v1alpha1.Acceptance{{Name: name, Reason: "meant"}},
		})
	})
}

func TestAcceptADifference(t *testing.T) {
	const accept, help = "accept prod md/prod-md taint/gpu --reason meant", "; see 'kubectl rollout-gate accept --help'"
	key := acceptance.New("taint/gpu", 2, "").Key
	runCases(t, map[string]testCase{
		"that fails": {
			given: given(differing(tainted)), run: accept + " --context lab", stdout: `
md/prod-md: accepted taint/gpu for the rollout to generation 2
To undo this:
  kubectl annotate md/prod-md ` + key + "- -n fleet --context=lab\n",
			writes: wrote("MachineDeployment", "prod-md"), then: annotations(&clusterv1.MachineDeployment{}, "prod-md", key, "taint/gpu in generation 2: meant"),
			events: []string{"MachineDeployment/prod-md Accepted: Accepted taint/gpu for the rollout to generation 2 by ada: meant"},
		},
		"as a dry run": {given: given(differing(tainted)), run: accept + " --dry-run", stdout: `
md/prod-md: accepted taint/gpu for the rollout to generation 2 (dry run)
It would be annotated:
  ` + key + `: "taint/gpu in generation 2: meant"` + "\n"},
		"that Git has accepted": {
			given: given(differing(passing).annotated(fromGit, "taint/gpu in generation 2: meant")), run: accept,
			stdout: "md/prod-md: taint/gpu is already accepted (meant)\n",
		},
		"that is spent": {
			given: given(differing(tainted).spent("taint/gpu")), run: accept,
			err: "an earlier rollout to generation 2 accepted taint/gpu with the same reason, and that acceptance has ended; give a different --reason",
		},
		"with no gate": {given: given(rolling()), run: accept, err: "no gate selects md/prod-md, so there is nothing to accept"},
		"with no rollout": {
			given: given(cluster("prod").gate().workers("md", 1).old("a")), run: accept,
			err: "md/prod-md is not rolling out; to allow a difference permanently, list it in the gate's spec.except",
		},
		"with no new Machine": {
			given: given(cluster("prod").gate().workers("md", 1).old("a").replacement("")), run: accept,
			err: "md/prod-md has no Machine of the new generation yet; try again when status shows one",
		},
		"a taint with its effect": {run: accept + " taint/a:NoSchedule", err: `"taint/a:NoSchedule" is not a difference: it must be taint/KEY, with no value or effect` + help},
		"a control character":     {run: accept + " csi/a\x1b", err: `"csi/a\x1b" is not a difference: it must be printable` + help},
		"no difference":           {run: "accept prod md/prod-md --reason x", err: "name a Machine, or else a Cluster, one of its owners and the differences" + help},
		"a step too":              {run: accept + " --step daemons", err: "--step goes with a Machine, not with differences" + help},
		"no reason":               {run: "accept prod md/prod-md taint/gpu", err: "say why with --reason" + help},
	})
	served(t, differing(tainted).spent("taint/gpu")).wantRun("accept prod md/prod-md taint/gpu --reason still_meant", 0, "accepted taint/gpu")
	served(t, differing(tainted)).wantRun(accept+" taint/gpus", 0, "accepted taint/gpu, taint/gpus", "no step reports taint/gpus now, so check the spelling. Reported now: taint/gpu.")
}

func TestAcceptAMachine(t *testing.T) {
	const accept = "accept prod-md-b --reason meant"
	key := acceptance.New("machine/prod-md-b/daemons", 2, "").Key
	runCases(t, map[string]testCase{
		"despite the step that fails": {
			given: given(differing(crashing)), run: accept, stdout: `
md/prod-md: accepted Machine prod-md-b despite step daemons
To undo this:
  kubectl annotate md/prod-md ` + key + "- -n fleet\n",
			writes: wrote("MachineDeployment", "prod-md"), then: annotations(&clusterv1.MachineDeployment{}, "prod-md", key, "machine/prod-md-b/daemons in generation 2: meant"),
			events: []string{"MachineDeployment/prod-md Accepted: Accepted Machine prod-md-b despite step daemons by ada: meant"},
		},
		"twice": {
			given: given(differing(passing).accepted("machine/prod-md-b/daemons", 2)), run: accept + " --step daemons",
			stdout: "md/prod-md: machine/prod-md-b/daemons is already accepted (meant)\n",
		},
		"that passes":        {given: given(differing(passing)), run: accept, err: "there is nothing to accept: Machine prod-md-b passes every step"},
		"a step that passes": {given: given(differing(passing)), run: accept + " --step daemons", err: "there is nothing to accept: Machine prod-md-b passes every step"},
		"with no Node":       {given: given(differing(nodeless)), run: accept, err: "no step is known to fail for Machine prod-md-b (it has no Node yet); name one with --step"},
		"a beforeDelete step": {
			given: given(withActions().replacement("c", crashing)), run: "accept prod-md-c --step retire --reason x",
			err: `there is no afterCreate step "retire": the Machine has daemons, open, settle, inspect`,
		},
		"an old one": {given: given(differing()), run: "accept prod-md-a --reason x", err: "prod-md-a is an old Machine, and old Machines don't have to pass any step; to let it be deleted, use override"},
		"a Cluster":  {given: given(differing()), run: "accept prod --reason x", err: "prod is a Cluster: name one of its owners and the differences too, as status shows them"},
	})
	served(t, differing(crashing)).wantRun(accept+" --step default-csi", 0, "step default-csi isn't known to fail. The Machine doesn't pass because: daemons: ")
	served(t, differing(waiting("daemons: starting"))).wantRun(accept, 0, "step daemons was waiting, not failing")
	served(t, lastOne(crashing)).wantRun("accept prod-cp-a --reason x", 0, "kcp/prod-cp: accepted Machine prod-cp-a", "no rollout is running")
}

func TestAcceptRemovesOnlyItsOwnAnnotationsThatAreOver(t *testing.T) {
	w := served(t, differing(tainted).
		accepted("csi/earlier", 1).accepted("csi/spent", 2).spent("csi/spent").accepted("machine/gone/daemons", 2).
		accepted("csi/now", 2).accepted("machine/prod-md-a/daemons", 1).annotated(fromGit, "csi/git in generation 1: meant"))
	w.wantRun("accept prod md/prod-md taint/gpu --reason meant", 0, "accepted taint/gpu")
	same(t, "annotations", []string{
		"csi/git in generation 1: meant", "csi/now in generation 2: meant", "machine/prod-md-a/daemons in generation 1: meant", "taint/gpu in generation 2: meant",
	}, slices.Sorted(maps.Values(get(w, "prod-md", &clusterv1.MachineDeployment{}).Annotations)))
}

func TestStatusShowsDifferencesAndWhatIsAccepted(t *testing.T) {
	b := differing(tainted).accepted("csi/nfs", 2).accepted("csi/earlier", 1).
		annotated(fromGit, "taint/gpu").annotated(fromGit+"2", "gpu in generation 2: meant").annotated(fromGit+"3", "machine/prod-md-b in generation 2: meant")
	runCases(t, map[string]testCase{"on the screen": {given: given(b), run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Held 4m   gen 1 → 2   ░░░░░░░░░░ 0/1 replaced   serving 1, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-md-b  v1.34.0  fleet-prod-md-2  ✗ default-node: the Node has the taint gpu:NoSchedule
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  Held: waiting for prod-md-b
  Version: v1.33.2 → v1.34.0
  Differences: taint/gpu
  Accepted: csi/nfs (meant)

Note: The annotation accepted.rollout-gate.io/from-git of md/prod-md is ignored: its value must be
      "DIFFERENCE in generation NUMBER: REASON".
Note: The annotation accepted.rollout-gate.io/from-git2 of md/prod-md is ignored: "gpu" is not a
      difference: it must begin with daemonset/, static-pod/, workload/, csi/, resource/, dra/,
      taint/ or condition/.
Note: The annotation accepted.rollout-gate.io/from-git3 of md/prod-md is ignored:
      "machine/prod-md-b" names no step: it must be machine/MACHINE/STEP.

Fix the new Nodes or change the template again: the rollout then goes on by itself.
To take back the change to prod-md:
  kubectl rollout-gate undo prod md/prod-md -n fleet
If you intended this difference, let the old Machines of prod-md go despite it:
  kubectl rollout-gate accept prod md/prod-md taint/gpu --reason '…' -n fleet
`}})
	served(t, b).wantRun("status prod -o json", 0, `"result": "Fails", "differences": [ "taint/gpu" ]`, `"reason": "BadAcceptance"`,
		`"accepted": [ { "name": "csi/nfs", "generation": 2, "reason": "meant", "annotation": "accepted.rollout-gate.io/kubectl-2-`)
}

func TestAStepThatDoesNotFailGetsNoAdvice(t *testing.T) {
	for want, option := range map[string]machineOption{
		"… daemons: agent must stay Ready for 2m, 95s left": waitingFor(95*time.Second, "daemons: agent must stay Ready for 2m"),
		"… default-node: tainted":                           waiting("default-node: tainted", "taint/gpu"),
		"? daemons: unreachable":                            verdict(metav1.ConditionUnknown, v1alpha1.StepUnknownReason, v1alpha1.StepDetail{Name: "daemons"}, "unreachable"),
	} {
		w := served(t, differing(option))
		w.wantRun("status prod", 0, want)
		if advice := w.report("status prod").Clusters[0].Advice; len(advice) > 0 {
			t.Errorf("%s: it advises %v", want, advice)
		}
	}
}

func TestStatusShowsTheStepOfADeletionThatWaitsForEvictedPods(t *testing.T) {
	drained := func(reason string) *world {
		return served(t, differing(passing).deletionDenied("a").record(func(r *v1alpha1.MachineRollout) {
			r.Status.Requests[0].State = v1alpha1.RequestHeld
			r.Status.Drains = &v1alpha1.Drains{Verdict: v1alpha1.StepsVerdict{
				Status: metav1.ConditionFalse, Reason: reason, Message: "default-workloads: shop/web was evicted",
				Step: &v1alpha1.StepDetail{Name: "default-workloads", Differences: []v1alpha1.Difference{"workload/shop/web"}},
			}}
		}))
	}
	drained(v1alpha1.StepFailedReason).wantRun("status prod", 0, "deletion held (default-workloads fails)", "Differences: workload/shop/web",
		"Fix what keeps the evicted Pods from working", "accept prod md/prod-md workload/shop/web --reason")

	w := drained(v1alpha1.StepWaitingReason)
	w.wantRun("status prod", 0, "deletion held (default-workloads waits)", "Held: prod-md-a waits for default-workloads: shop/web was evicted")
	if screen := w.run("status prod").Stdout; strings.Contains(screen, "Fix ") || strings.Contains(screen, "accept") {
		t.Errorf("nothing is known to be wrong:\n%s", screen)
	}
}
