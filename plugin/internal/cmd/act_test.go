package cmd_test

import (
	"maps"
	"strings"
	"testing"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// annotations checks all the annotations of an object, given as keys and values in turn.
func annotations(object client.Object, name string, pairs ...string) func(*world) {
	return func(w *world) {
		want := map[string]string{}
		for i := 0; i < len(pairs); i += 2 {
			want[pairs[i]] = pairs[i+1]
		}
		if got := get(w, name, object).GetAnnotations(); !maps.Equal(got, want) {
			w.t.Errorf("%s is annotated %v, want %v", name, got, want)
		}
	}
}

func wrote(kind, name string) []string { return []string{"patch " + kind + " " + name, "create Event"} }

func TestPause(t *testing.T) {
	const paused = "rollout-gate.io/paused"
	runCases(t, map[string]testCase{
		"a Cluster": {
			given: given(held()), run: "pause prod --reason incident_4711", stdout: "cluster/prod paused\n", writes: wrote("Cluster", "prod"),
			events: []string{"Cluster/prod RolloutPaused: Paused by ada: incident 4711"}, then: annotations(&clusterv1.Cluster{}, "prod", paused, "incident 4711"),
		},
		"an owner by its name, with no reason": {
			given: given(held()), run: "pause prod prod-cp", stdout: "kcp/prod-cp paused\n", writes: wrote("KubeadmControlPlane", "prod-cp"),
			events: []string{"KubeadmControlPlane/prod-cp RolloutPaused: Paused by ada"}, then: annotations(&controlplanev1.KubeadmControlPlane{}, "prod-cp", paused, ""),
		},
		"an owner with its kind, by a user who isn't named": {
			given: given(held()), faults: []fault{forbid("create", "SelfSubjectReview")}, run: "pause prod machinedeployment/prod-md --reason why",
			stdout: "md/prod-md paused\n", writes: wrote("MachineDeployment", "prod-md"), events: []string{"MachineDeployment/prod-md RolloutPaused: Paused: why"},
		},
		"twice": {given: given(held().paused("why")), run: "pause prod md/prod-md", stdout: "md/prod-md is already paused (why)\n"},
		"for another reason": {
			given: given(held().paused("why")), run: "pause prod md/prod-md --reason new", stdout: "md/prod-md paused\n", writes: wrote("MachineDeployment", "prod-md"),
			events: []string{"MachineDeployment/prod-md RolloutPaused: Paused by ada: new"}, then: annotations(&clusterv1.MachineDeployment{}, "prod-md", paused, "new"),
		},
		"with no enforcing gate": {
			given: given(cluster("prod").gate(audit).controlPlane(1)), run: "pause prod --dry-run", stdout: "cluster/prod paused (dry run)\n",
			stderr: "Warning: no enforcing gate selects kcp/prod-cp, so the pause has no effect there.\n",
		},
		"as a server dry run": {given: given(held()), run: "pause prod --dry-run=server", stdout: "cluster/prod paused (server dry run)\n", then: annotations(&clusterv1.Cluster{}, "prod")},
		"with no right to leave an Event": {
			given: given(held()), faults: []fault{forbid("create", "Event")}, run: "pause prod", stdout: "cluster/prod paused\n", writes: []string{"patch Cluster prod"},
			stderr: `Warning: the change was made, but its Event couldn't be created: no permission: events is forbidden:
User "ada" cannot create it` + "\n",
		},
		"with no right to pause": {
			given: given(held()), faults: []fault{forbid("patch", "Cluster")}, run: "pause prod",
			err: `no permission: clusters.cluster.x-k8s.io "prod" is forbidden: User "ada" cannot patch it`,
		},
		"an unknown owner":   {given: given(held()), run: "pause prod gpu", err: `no owner "gpu" in Cluster prod, which has kcp/prod-cp, md/prod-md`},
		"an ambiguous owner": {given: given(held().workers("cp", 0)), run: "pause prod prod-cp", err: `"prod-cp" is ambiguous: say kcp/prod-cp or md/prod-cp`},
	})
}

func TestResume(t *testing.T) {
	bothPaused := func() *clusterBuilder { return cluster("prod").paused("freeze").gate().workers("md", 0).paused("test") }
	runCases(t, map[string]testCase{
		"a Cluster, whose other annotations stay": {
			given: given(held().edit(func(c *clusterv1.Cluster) {
				c.Annotations = map[string]string{v1alpha1.PausedAnnotation: "", "team": "a"}
			})),
			run: "resume prod --reason over", stdout: "cluster/prod resumed\n", writes: wrote("Cluster", "prod"),
			events: []string{"Cluster/prod RolloutResumed: Resumed by ada: over"}, then: annotations(&clusterv1.Cluster{}, "prod", "team", "a"),
		},
		"an owner whose Cluster is paused": {
			given: given(bothPaused()), run: "resume prod md/prod-md", stdout: "md/prod-md resumed\n", writes: wrote("MachineDeployment", "prod-md"),
			stderr: `Warning: md/prod-md stays paused with its Cluster (freeze). "resume prod" lifts that.` + "\n",
			events: []string{"MachineDeployment/prod-md RolloutResumed: Resumed by ada"}, then: annotations(&clusterv1.Cluster{}, "prod", v1alpha1.PausedAnnotation, "freeze"),
		},
		"a Cluster whose owner is paused": {
			given: given(bothPaused()), run: "resume prod --dry-run", stdout: "cluster/prod resumed (dry run)\n",
			stderr: `Warning: a separate pause still holds md/prod-md. "resume prod md/prod-md" lifts that.` + "\n",
		},
		"what only Cluster API has paused": {
			given: given(held().edit(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) })), run: "resume prod", stdout: "cluster/prod has no pause of its own\n",
			stderr: "Warning: Cluster API's own pause is still set for kcp/prod-cp, md/prod-md.\n",
		},
	})
}

func TestOverride(t *testing.T) {
	const letThrough = "Its deletion was already requested, and is now allowed. That leaves 2 serving, below the floor of 3.\n"
	event := []string{"Machine/prod-cp-a GateOverridden: Exempted from every gate by ada: bad disk"}
	runCases(t, map[string]testCase{
		"a held Machine": {
			given: given(held()), run: "override prod-cp-a --reason bad_disk", stdout: "machine/prod-cp-a overridden\n" + letThrough,
			writes: wrote("Machine", "prod-cp-a"), events: event, then: annotations(&clusterv1.Machine{}, "prod-cp-a", "rollout-gate.io/override", "bad disk"),
		},
		"as a dry run": {given: given(held()), run: "override machine/prod-cp-a --reason x --dry-run", stdout: "machine/prod-cp-a overridden (dry run)\n" + letThrough},
		"one that nobody wants gone": {
			given: given(cluster("prod").gate().workers("md", 2).old("a b").replacement("c", crashing)), run: "override prod-md-a --reason x --dry-run",
			stdout: `machine/prod-md-a overridden (dry run)
Nothing was deleted: Cluster API isn't asking to delete this Machine. If it does, or you do, no gate
denies that. That leaves 1 serving, below the floor of 2.
To let the rollout go on although prod-md-c fails:
  kubectl rollout-gate accept prod-md-c --step daemons --reason x -n fleet
To have Cluster API delete this Machine:
  kubectl rollout-gate override prod-md-a --replace --reason x -n fleet
`,
		},
		"one with no gate": {
			given: given(rolling()), run: "override prod-md-a --reason x --dry-run",
			stdout: "machine/prod-md-a overridden (dry run)\nNo enforcing gate selects this Machine, so the override changes nothing.\n",
		},
		"by someone who may only edit the Machine": {
			given: given(held()), faults: []fault{forbid("get", "Cluster")}, run: "override prod-cp-a --reason bad_disk", stdout: "machine/prod-cp-a overridden\n",
			stderr: "Warning: can't tell how many Machines would be left serving: no permission:\nclusters.cluster.x-k8s.io \"prod\" is forbidden: User \"ada\" cannot get it\n",
			writes: wrote("Machine", "prod-cp-a"), events: event,
		},
		"twice": {
			given: given(cluster("prod").gate().workers("md", 1).old("x", annotated(v1alpha1.OverrideAnnotation, "why"))), run: "override prod-md-x --reason why",
			stdout: `machine/prod-md-x is already overridden (why)
Nothing was deleted: Cluster API isn't asking to delete this Machine. If it does, or you do, no gate
denies that. That leaves 0 serving, below the floor of 1.
--replace won't work (prod-md-x is up to date). To delete the Machine yourself, if your role allows
that:
  kubectl delete machine prod-md-x -n fleet
`,
		},
		"replacing one that is up to date": {
			given: given(held()), run: "override prod-md-c --replace --reason x", err: "can't replace the Machine: prod-md-c is up to date; nothing was changed",
		},
		"replacing one whose pool can make no other": {
			given: given(held()), run: "override prod-md-a --replace --reason x",
			err: "can't replace the Machine: prod-md can make no new Machine now, because of Cluster API's preflight checks; nothing was changed",
		},
		"one beside Cluster API's victim": {
			given: given(held()), run: "override prod-cp-b --reason x --dry-run",
			stdout: `machine/prod-cp-b overridden (dry run)
Cluster API wants one Machine gone, but may have picked another. If it picks this one, no gate
denies that. That leaves 2 serving, below the floor of 3.
To let the rollout go on although prod-cp-d fails:
  kubectl rollout-gate accept prod-cp-d --step daemons --reason x -n fleet
To have Cluster API delete this Machine:
  kubectl rollout-gate override prod-cp-b --replace --reason x -n fleet
`,
		},
		"replacing a version": {
			run: "override prod --replace --version v1.34.0 --reason x",
			err: "--replace is for a Machine, so it can't go with --version; see 'kubectl rollout-gate override --help'",
		},
		"one that is deleting": {given: given(held().old("x", deleting)), run: "override prod-md-x --reason why", stdout: "machine/prod-md-x is already being deleted; no gate holds it\n"},
		"an unknown Machine": {
			given: given(held().old(numbered("x", 5))), run: "override nope --reason why",
			err: `no Machine "nope" in namespace fleet, which has prod-cp-a, prod-cp-b, prod-cp-c, prod-cp-d, prod-md-a, prod-md-b, prod-md-c, prod-md-x000, prod-md-x001, prod-md-x002 and 2 more`,
		},
		"a Node's name":      {given: given(held()), run: "override node-d --reason why", err: "node-d is a Node; its Machine is prod-cp-d"},
		"no reason":          {run: "override a --reason _", err: "say why with --reason; see 'kubectl rollout-gate override --help'"},
		"the advice, pasted": {run: "override a --reason …", err: "put your own words in place of the … after --reason; see 'kubectl rollout-gate override --help'"},
		"an essay":           {run: "override a --reason " + strings.Repeat("x", 501), err: "--reason may have at most 500 characters; see 'kubectl rollout-gate override --help'"},
	})
}

func TestOverrideReplacesOneMachineHoweverOftenItRuns(t *testing.T) {
	w := served(t, cluster("prod").gate().workers("md", 3).old("a b c").replacement("d", crashing))
	want := func(replicas int32) {
		t.Helper()
		if got := *get(w, "prod-md-old", &clusterv1.MachineSet{}).Spec.Replicas; got != replicas {
			t.Fatalf("the old MachineSet wants %d Machines, not %d", got, replicas)
		}
	}
	w.wantRun("override prod-md-a --replace --reason x --dry-run", 0, "machineset/prod-md-old lowered from 3 to 2 (dry run)")
	want(3)
	w.wantRun("override prod-md-a --replace --reason x", 0, "lowered from 3 to 2", "Cluster API now deletes this Machine", "from the old template")
	w.wantRun("override prod-md-a --replace --reason x", 0, "Cluster API now deletes this Machine")
	want(2)
	if _, chosen := get(w, "prod-md-a", &clusterv1.Machine{}).Annotations[clusterv1.DeleteMachineAnnotation]; !chosen {
		t.Error("the MachineSet may delete another Machine")
	}
	w.wantRun("override prod-md-b --replace --reason x", 0, "lowered from 2 to 1")
}

func TestAClusterMayBeNamedAsKubectlPrintsIt(t *testing.T) {
	w := served(t, held())
	for _, command := range []string{"status", "history", "pause", "resume"} {
		w.wantRun(command+" cluster.cluster.x-k8s.io/prod", 0, "prod")
	}
}
