package cmd_test

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/cmd"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

// checked is a Cluster whose daemon doesn't work on one worker.
func checked(t *testing.T) (*clusterBuilder, *workloadAPI) {
	api := newWorkloadAPI(t, map[string]bool{"node-a": true, "node-b": true, "node-c": true, "node-d": false})
	return cluster("prod").withKubeconfig(kubeconfigFor(api.URL, "")).controlPlane(1).old("a").workers("md", 3).old("b c d"), api
}

func gateText(name, spec string) string {
	return fmt.Sprintf("---\napiVersion: rollout-gate.io/v1alpha1\nkind: RolloutGate\nmetadata: {name: %s}\nspec: {%s}\n", name, spec)
}

// checkInput runs "check prod -f -".
func (w *world) checkInput(input string, args ...string) result {
	streams, stdin, stdout, stderr := genericiooptions.NewTestIOStreams()
	stdin.WriteString(input)
	env := cmd.Environment{IOStreams: streams, Clock: clocktesting.NewFakePassiveClock(now), Connect: w.connect, Colour: func(io.Writer) bool { return false }}
	code := cmd.Main(w.t.Context(), env, append([]string{"check", "prod", "-f", "-"}, args...))
	return result{stdout.String(), stderr.String(), code}
}

func (r result) wantExactly(t *testing.T, code int, stdout string) {
	t.Helper()
	if diff := cmp.Diff(result{Stdout: strings.TrimPrefix(stdout, "\n"), Code: code}, r); diff != "" {
		t.Errorf("it printed\n%s%s(-want +got)\n%s", r.Stdout, r.Stderr, diff)
	}
}

// wantSaid looks for each part wherever the lines break, and checks their width.
func (r result) wantSaid(t *testing.T, code int, parts ...string) {
	t.Helper()
	text := strings.Join(strings.Fields(r.Stdout+r.Stderr), " ")
	for _, part := range parts {
		if r.Code != code || !strings.Contains(text, part) {
			t.Errorf("want %d and %q, got %d and\n%s%s", code, part, r.Code, r.Stdout, r.Stderr)
		}
	}
	for line := range strings.SplitSeq(r.Stdout, "\n") {
		if terminal.Width(line) > terminal.Columns {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestCheckNeedsNothingInstalled(t *testing.T) {
	b, _ := checked(t)
	w := newWorld(t, b)
	w.faults = []fault{notInstalled}
	w.run("check prod").wantExactly(t, 2, `
Cluster fleet/prod   no gate, so the default steps

Control plane prod-cp
  afterCreate:  defaults
  prod-cp-a     ✓ passes
  Baseline: DaemonSets calico-system/calico-node

Workers prod-md
  afterCreate:  defaults
  prod-md-b     ✓ passes
  prod-md-c     ✓ passes
  prod-md-d     ✗ fails
  ✗ default-daemons on prod-md-d: calico-system/calico-node is not Ready (Pending)
  Differences: daemonset/calico-system/calico-node
  Baseline: DaemonSets calico-system/calico-node

Not passed: a step fails for 1 of 4 Machines.
`)
}

func TestCheckShowsEveryStepAndRunsNoAction(t *testing.T) {
	b, api := checked(t)
	w := newWorld(t, b.gate())
	w.faults = []fault{func(_ *world, r request) error {
		if r.verb != "get" && r.verb != "list" {
			t.Errorf("it sent %v", r)
		}
		return nil
	}}
	w.checkInput(gateText("trial", `clusterName: prod, defaultSteps: Disabled, targets: {workers: {}},
  afterCreate: [{name: daemons, daemonSets: {}}, {name: enrol, http: {method: POST, url: "`+api.URL+`/enrol"}}, {name: enrolled, node: {labels: {enrolled: "yes"}}}],
  beforeDelete: [{name: retire, approval: {}}, {name: apps, workloads: {}}]`), "--allow-url", api.URL).wantExactly(t, 2, `
Cluster fleet/prod   gate trial (from a file)

Workers prod-md
  afterCreate:  daemons   enrol      enrolled
  prod-md-b     ✓ passes  - not run  ✗ fails
  prod-md-c     ✓ passes  - not run  ✗ fails
  prod-md-d     ✗ fails   - not run  ✗ fails
  beforeDelete:  retire     apps
  prod-md-b      - not run  ✓ passes
  prod-md-c      - not run  ✓ passes
  prod-md-d      - not run  ✓ passes
  ✗ daemons on prod-md-d: calico-system/calico-node is not Ready (Pending)
  ✗ enrolled on prod-md-b and 2 more: label enrolled is missing, want "yes"
  Differences: daemonset/calico-system/calico-node
  Baseline: DaemonSets calico-system/calico-node

Note: Stored gates select this Cluster too, and weren't run: prod.
Note: No gate's targets select kcp/prod-cp.
Note: Actions weren't run, so a step that comes after an action may fail here and still pass in a
      rollout.
Not passed: a step fails for 3 of 3 Machines.

Not tested:
  ! Steps that act: enrol (http), retire (approval).
`)
	for _, request := range api.requests {
		if !strings.HasPrefix(request, "GET /api") {
			t.Errorf("it sent %s", request)
		}
	}
}

func TestCheckChoosesItsGates(t *testing.T) {
	b, _ := checked(t)
	w := newWorld(t, b.gate(audit))
	const onlyControlPlane = "targets: {controlPlane: {}}, "
	mine, other := gateText("mine", onlyControlPlane+"clusterSelector: {}"), gateText("other", onlyControlPlane+"clusterName: dev")

	w.run("check prod").wantSaid(t, 2, "Cluster fleet/prod gate prod ", "✗ daemons on prod-md-d")
	w.runArgs("check", "prod", "-f", savedAs(t, "a.yaml", mine), "-f", savedAs(t, "b.yaml", other)).
		wantSaid(t, 0, "gate mine (from a file) Control plane", "Left out, since they select other Clusters: 1 gate of the 2 given.", "Passed:")
	w.checkInput(other).wantSaid(t, 0, "Gate other doesn't select Cluster fleet/prod, and was tried as if it did.")
	w.checkInput(other+other).wantSaid(t, 1, "error: none of the gates other, other selects Cluster fleet/prod")
	w.checkInput(mine+mine).wantSaid(t, 1, "error: a gate is given twice")
	w.checkInput(gateText("g", "clusterName: prod, targets: {workers: {selector: {matchLabels: {a: b}}}}")).
		wantSaid(t, 1, "error: nothing to check: the targets of gate g select none of kcp/prod-cp, md/prod-md")
	w.checkInput(gateText("g", "clusterName: prod, afterCreate: [{name: d, mode: Audit, daemonSets: {}}]")).wantSaid(t, 0, "✗ d (only audits) on prod-md-d", "Passed:")

	w.checkInput(gateText("g", "clustername: prod")).wantSaid(t, 1, `error: standard input: gate g: unknown field "spec.clustername" (did you mean clusterName?)`)
	w.run("check prod -f absent.yaml").wantSaid(t, 1, "error: absent.yaml: no such file or directory")
	w.run("check prod --filename=").wantSaid(t, 1, "error: the name after -f is empty")
}

func TestCheckInARollout(t *testing.T) {
	api := newWorkloadAPI(t, map[string]bool{"node-a": true, "node-b": true, "node-c": false, "node-d": false, "node-e": false})
	w := newWorld(t, cluster("prod").withKubeconfig(kubeconfigFor(api.URL, "")).workers("md", 2).
		old("a").old("b", deleting).replacement("c d e").replacement("f", nodeless))
	// The replacements outnumber the old Nodes, and still have no say in what those are like.
	w.run("check prod").wantSaid(t, 2, "prod-md-b - not run", "✗ default-daemons on prod-md-c and 2 more", "? defaults on prod-md-f: the Machine has no Node yet", "fails for 3, is unknown for 1 of 6 Machines")
}

func TestCheckTellsWaitingFromFailing(t *testing.T) {
	api := newWorkloadAPI(t, map[string]bool{"node-a": true, "node-b": false})
	w := newWorld(t, cluster("prod").withKubeconfig(kubeconfigFor(api.URL, "")).workers("md", 1).old("a").replacement("b", aged(time.Minute)))
	w.run("check prod").wantSaid(t, 2, "prod-md-b … waits", "… default-daemons on prod-md-b: calico-system/calico-node is not Ready", "a step waits for 1 of 2 Machines")
	w.wantRun("check prod -o json", 2, `"passed": false`, `"audits": false, "default": true`,
		`"result": "Waits", "message": "calico-system/calico-node is not Ready (Pending)", "differences": [ "daemonset/calico-system/calico-node" ]`)
}

func TestCheckCallsAURLOnlyIfAllowed(t *testing.T) {
	b, api := checked(t)
	w := newWorld(t, b.gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.DefaultSteps = v1alpha1.DefaultStepsDisabled
		spec.AfterCreate = []v1alpha1.Step{{Name: "health", HTTP: &v1alpha1.HTTPStep{Endpoint: v1alpha1.Endpoint{URL: api.URL + "/health"}}}}
	}))
	for _, flag := range []string{"", "--allow-url=" + api.URL + "/other"} {
		w.run("check prod "+flag).wantSaid(t, 2, "? health on prod-cp-a: it calls "+api.URL+", which --allow-url doesn't allow")
	}
	same(t, "the calls", []int{0}, []int{api.count("GET /health")})
	w.run("check prod --allow-url="+api.URL+"/health").wantSaid(t, 0, "prod-md-d ✓ passes")
	same(t, "the calls", []int{4}, []int{api.count("GET /health")})
}

func TestCheckTrustsOnlyTheUsersOwnKubeconfig(t *testing.T) {
	api, ran := newWorkloadAPI(t, map[string]bool{"node-a": true}), filepath.Join(t.TempDir(), "ran")
	var w *world
	for user, want := range map[string]string{
		fmt.Sprintf("exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [%q]}", ran): "it runs a program in exec",
		fmt.Sprintf("tokenFile: %q", savedAs(t, "token", "mine")):                                                                   "it names a file in tokenFile",
	} {
		w = newWorld(t, cluster("prod").withKubeconfig(kubeconfigFor(api.URL, user)).controlPlane(1).old("a"))
		w.run("check prod").wantSaid(t, 1, "error: can't use the kubeconfig in Secret fleet/prod-kubeconfig: "+want, "--workload-kubeconfig")
	}
	if _, err := os.Stat(ran); err == nil || api.count() > 0 {
		t.Errorf("it used the Secret: %v, %d requests", err, api.count())
	}

	w.faults = []fault{forbid("get", "Secret")}
	w.run("check prod").wantSaid(t, 1, "error: you may not read the kubeconfig Secret of Cluster prod: give your own with --workload-kubeconfig")
	own := savedAs(t, "own", kubeconfigFor(api.URL, ""))
	w.runArgs("check", "prod", "--workload-kubeconfig", own).wantSaid(t, 0, "Passed:")
	w.runArgs("check", "prod", "--kubeconfig", own, "--workload-context", "c").wantSaid(t, 0, "Passed:")
	w.runArgs("check", "prod", "--kubeconfig", own, "--workload-context", "nope").wantSaid(t, 1, "error: can't use the workload cluster's kubeconfig", "nope")

	api.Close()
	w.runArgs("check", "prod", "--workload-kubeconfig", own).wantSaid(t, 1, "error: the workload cluster of prod: can't reach the API server at "+api.URL)
}

func TestCheckOf500MachinesFitsAScreen(t *testing.T) {
	ready := map[string]bool{}
	for i := range 500 {
		ready[fmt.Sprintf("node-m%03d", i)] = i < 460
	}
	api := newWorkloadAPI(t, ready)
	w := newWorld(t, cluster("prod").withKubeconfig(kubeconfigFor(api.URL, "")).workers("md", 510).old(numbered("m", 510)))
	got := w.run("check prod")
	got.wantSaid(t, 2, "458 more ✓ passes", "38 more ✗ fails", "✗ default-daemons on prod-md-m460 and 39 more", "? defaults on 7 more: -o wide shows why", "fails for 40, is unknown for 10 of 510")
	if lines := strings.Count(got.Stdout, "\n"); lines > 25 {
		t.Errorf("%d lines:\n%s", lines, got.Stdout)
	}
	same(t, "the lists of Nodes, and pages of Pods", []int{1, 2}, []int{api.count("GET /api/v1/nodes"), api.count("GET /api/v1/pods")})
	w.wantRun("check prod -o wide", 2, "default-node default-workloads", "prod-md-m459 ✓ passes", "prod-md-m498, prod-md-m499: calico-system")
}

func TestCheckFitsLongNamesAndEscapesText(t *testing.T) {
	api := newWorkloadAPI(t, map[string]bool{"node-a": true})
	w := newWorld(t, cluster("prod").withKubeconfig(kubeconfigFor(api.URL, "")).workers(strings.Repeat("w", 56), 1).old("a"))
	var steps, names []string
	for i := range 12 {
		names = append(names, strings.Repeat("s", 4+3*i)+"end")
		steps = append(steps, fmt.Sprintf(`{name: %s, cel: {expression: "false", message: "a\u001b[2Jb"}}`, names[i]))
	}
	got := w.checkInput(gateText("g", "clusterName: prod, afterCreate: ["+strings.Join(steps, ",")+"]"))
	got.wantSaid(t, 2, append(names, "[2Jb")...)
	if strings.Count(got.Stdout, "✗ fails") != len(steps) || !terminal.Safe(got.Stdout) {
		t.Errorf("a result is missing, or text isn't escaped: %q", got.Stdout)
	}
}

func TestCheckForScripts(t *testing.T) {
	b, _ := checked(t)
	got := newWorld(t, b).checkInput(gateText("g", "clusterName: prod, defaultSteps: Disabled, targets: {controlPlane: {}}, "+
		"afterCreate: [{name: d, daemonSets: {}}, {name: ok, approval: {}}]"), "-o", "json")
	var document, want map[string]any
	if err := json.Unmarshal([]byte(got.Stdout), &document); err != nil {
		t.Fatal(err, got)
	}
	if err := json.Unmarshal([]byte(`{
		"apiVersion": "rollout-gate.io/v1alpha1", "kind": "CheckReport", "time": "2027-03-03T12:00:00Z",
		"namespace": "fleet", "cluster": "prod", "source": "Files", "gates": ["g"], "passed": true,
		"owners": [{
			"kind": "KubeadmControlPlane", "name": "prod-cp",
			"steps": [
				{"name": "d", "phase": "afterCreate", "kind": "daemonSets", "acts": false, "audits": false},
				{"name": "ok", "phase": "afterCreate", "kind": "approval", "acts": true, "audits": false}],
			"likeOldNodes": {"daemonSets": ["calico-system/calico-node"], "csiDrivers": [], "resources": [],
				"staticPods": [], "draDrivers": [], "conditions": [], "taints": []},
			"machines": [{"name": "prod-cp-a", "node": "node-a", "steps": [{"name": "d", "result": "Holds"}, {"name": "ok", "result": "NotRun", "message": "it acts"}]}]
		}],
		"notes": ["No gate's targets select md/prod-md."],
		"notTested": ["Steps that act: ok (approval)."]}`), &want); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, document); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func BenchmarkCheckOf500NodesWith30PodsEach(b *testing.B) {
	ready := map[string]bool{}
	var applications []corev1.Pod
	for i := range 500 {
		node := fmt.Sprintf("node-m%03d", i)
		ready[node] = true
		for app := range 29 {
			applications = append(applications, applicationPod(fmt.Sprintf("app%d-%d", app, i/10), node))
		}
	}
	api := newWorkloadAPI(b, ready, applications...)
	w := newWorld(b, cluster("prod").withKubeconfig(kubeconfigFor(api.URL, "")).workers("md", 500).old(numbered("m", 500)))
	for b.Loop() {
		if got := w.run("check prod"); got.Code != 0 {
			b.Fatalf("%+v", got)
		}
	}
}
