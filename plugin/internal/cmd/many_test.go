package cmd_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/check"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

func servedAll(t *testing.T, all ...*clusterBuilder) *world {
	w := newWorld(t, all...)
	for _, b := range all {
		w.serve(b)
	}
	return w
}

func (b *clusterBuilder) env(value string) *clusterBuilder {
	return b.edit(func(c *clusterv1.Cluster) { c.Labels = map[string]string{"env": value} })
}

func (w *world) want(line string, want result) {
	w.t.Helper()
	want.Stdout, want.Stderr = strings.TrimPrefix(want.Stdout, "\n"), strings.TrimPrefix(want.Stderr, "\n")
	if got := w.run(line); got != want {
		w.t.Errorf("%s exited with %d and printed\n%s--- on stderr\n%s--- want %d and\n%s--- on stderr\n%s", line, got.Code, got.Stdout, got.Stderr, want.Code, want.Stdout, want.Stderr)
	}
}

func (w *world) wantPaused(names ...string) {
	w.t.Helper()
	var clusters clusterv1.ClusterList
	w.must(w.admin.List(w.t.Context(), &clusters))
	var got []string
	for _, c := range clusters.Items {
		if reason, ok := c.Annotations[v1alpha1.PausedAnnotation]; ok {
			got = append(got, c.Namespace+"/"+c.Name+"="+reason)
		}
	}
	slices.Sort(got)
	same(w.t, "pauses", names, got)
}

func TestEveryCommandTakesANameWithItsNamespace(t *testing.T) {
	w := servedAll(t, clusterIn("lab", "prod").gate().controlPlane(1).old("a", passing).workers("md", 1).old("a", passing), held())
	for line, want := range map[string]string{
		"status lab/prod":                       "Cluster lab/prod",
		"status lab/prod -n lab":                "Cluster lab/prod",
		"history lab/prod md/prod-md":           "Cluster lab/prod",
		"wait lab/prod":                         "cluster/prod is rolled out",
		"label lab/prod":                        "",
		"override lab/prod-md-a --reason x":     "machine/prod-md-a overridden",
		"upgrade lab/prod --withdraw --dry-run": "",
		"pause lab/prod --reason x":             "cluster/prod paused",
	} {
		w.wantRun(line, 0, want)
	}
	w.wantPaused("lab/prod=x")

	for line, want := range map[string]string{
		"pause lab/prod -n fleet": "lab/prod names the namespace lab, but -n says fleet",
		"pause lab/":              "the Cluster's name is empty",
		"pause /prod":             "write NAME or NAMESPACE/NAME",
		"pause a/b/c":             "write NAME or NAMESPACE/NAME",
		"pause machine/prod":      "machine/prod is a Machine, but a Cluster is needed",
		"status md/prod-md":       "md/prod-md is an owner's name, which goes after its Cluster's name",
	} {
		w.run(line).wantSaid(t, 1, want)
	}
}

func TestManyClustersAreTakenOnlyOnPurpose(t *testing.T) {
	w := served(t, held())
	for _, command := range []string{"pause", "resume", "wait", "history", "check"} {
		w.run(command).wantSaid(t, 1, "name a Cluster, or select many")
		w.run(command+" prod --all").wantSaid(t, 1, "doesn't go with --all")
		for _, unset := range []string{"", " "} {
			w.runArgs(command, "-A", "-l", unset).wantSaid(t, 1, "--selector is empty")
		}
		code := 1
		if command == "history" {
			code = 0
		}
		w.run(command+" -A -l env=typo").wantSaid(t, code, "No Clusters match env=typo.")
	}
	w.run("check -A --workload-context prod").wantSaid(t, 1, "reach one workload cluster")
	same(t, "writes", nil, w.writes)
}

func TestPauseAndResumeGoOnPastAFailure(t *testing.T) {
	w := servedAll(t, counted("fleet", "a").env("prod"), counted("fleet", "b").env("prod"), counted("fleet", "dev").paused("pool only"),
		clusterIn("lab", "c").env("prod").paused("training").gate().controlPlane(0), clusterIn("lab", "d").env("prod").controlPlane(0))
	w.faults = []fault{func(w *world, r request) error {
		if r.name != "b" {
			return nil
		}
		return forbid("patch", "Cluster")(w, r)
	}}
	w.want("pause -A -l env=prod --reason incident", result{Code: 1, Stdout: `
fleet/a paused
lab/c is already paused (training)
lab/d paused
`, Stderr: `
fleet/b: no permission: clusters.cluster.x-k8s.io "b" is forbidden: User "ada" cannot patch it
Warning: a pause has no effect on owners that no enforcing gate selects. There are such owners in 1
of 4 Clusters: lab/d.
error: couldn't pause 1 of 4 Clusters: fleet/b
`})
	w.wantPaused("fleet/a=incident", "lab/c=training", "lab/d=incident")
	same(t, "Events", []string{"Cluster/a RolloutPaused: Paused by ada: incident", "Cluster/d RolloutPaused: Paused by ada: incident"}, slices.Sorted(slices.Values(w.events())))

	w.wantRun("resume -A --dry-run", 0, "lab/c resumed (was paused: training) (dry run)")
	w.want("resume --all", result{Stdout: "fleet/a resumed (was paused: incident)\n2 Clusters had no pause\n", Stderr: `
Warning: a separate pause still holds fleet/dev md/dev-md. "resume fleet/dev md/dev-md" lifts that.
`})
	w.wantPaused("lab/c=training", "lab/d=incident")
}

func TestReadsDoNotGrowWithTheFleet(t *testing.T) {
	requests := func(line string, clusters int) map[string]int {
		var all []*clusterBuilder
		for i := range clusters {
			all = append(all, counted("fleet", fmt.Sprint("c", i)))
		}
		w, counts := servedAll(t, all...), map[string]int{}
		var mu sync.Mutex
		w.faults = []fault{func(_ *world, r request) error {
			mu.Lock()
			defer mu.Unlock()
			if r.verb != "patch" && r.kind.Kind != "Event" {
				counts[r.verb+" "+r.kind.Kind]++
			}
			return nil
		}}
		w.wantRun(line, 0)
		return counts
	}
	for _, line := range []string{"status -A", "pause -A", "history -A"} {
		if few, many := requests(line, 2), requests(line, 30); fmt.Sprint(few) != fmt.Sprint(many) {
			t.Errorf("%s asks\n%v for 2 Clusters, and\n%v for 30", line, few, many)
		}
	}
}

func TestWaitForManyGoesOnPastAStall(t *testing.T) {
	late := cluster("late").controlPlane(1).old("a", notReady)
	going := cluster("going").edit(func(c *clusterv1.Cluster) { c.DeletionTimestamp, c.Finalizers = new(ago(0)), []string{"x"} })
	w := servedAll(t, pastDeadline(2), late, clusterIn("lab", "done").controlPlane(1).old("a"), going)
	f := w.follow("wait -A")
	f.until("fleet/prod kcp/prod-cp: Stalled")
	f.until("fleet/late kcp/late-cp:")
	w.editMachine("late-cp-a", func(m *clusterv1.Machine) { condition(m, clusterv1.MachineNodeReadyCondition, "True", "Ready", "") })
	f.end().wantSaid(t, 2, "fleet/late kcp/late-cp: rolled out", "2 of 3 Clusters rolled out", "fleet/going is being deleted",
		"fleet/prod: kcp/prod-cp: Stalled", "error: a rollout is stalled in 1 of 3 Clusters: fleet/prod")

	var machineWatches int
	for _, selection := range w.watches.Range {
		if strings.Contains(selection.(string), ".MachineList") {
			machineWatches++
		}
	}
	if machineWatches != 1 {
		t.Errorf("it opened %d watches of Machines", machineWatches)
	}
	w.want("wait --all -n lab", result{Stdout: "1 of 1 Cluster rolled out\n"})
	w.run("wait -A --ignore-stalled --timeout 300ms").wantSaid(t, 3, "error: timed out after 300ms")
}

func TestWaitForManyReadsAgainBeforeItEnds(t *testing.T) {
	w, lists := served(t, resting()), 0
	w.faults = []fault{func(w *world, r request) error {
		if r.verb == "list" && r.kind.Kind == "Machine" {
			if lists++; lists == 2 {
				w.editMachine("prod-cp-a", notReady)
			}
		}
		return nil
	}}
	w.follow("wait -A").until("its Node is not Ready")
}

func TestHistoryOfManyAndSince(t *testing.T) {
	busy := clusterIn("lab", "busy").controlPlane(1).old("a").record(func(r *v1alpha1.MachineRollout) {
		for range v1alpha1.MaxRecentRollouts {
			r.Status.History = append(r.Status.History, v1alpha1.RecentRollout{Outcome: v1alpha1.OutcomeCompleted, StartTime: ago(50 * time.Hour), EndTime: new(ago(49 * time.Hour))})
		}
	})
	w := servedAll(t, eventful(), counted("fleet", "quiet"), busy)
	for line, want := range map[string][]string{
		"history -A":                {"Cluster fleet/prod", "Cluster lab/busy", "12 rollouts on record, in 2 of 3 Clusters."},
		"history -A --since 1h":     {"1 rollout on record in the last 60m, in 1 of 3 Clusters."},
		"history -A --since 25h":    {"2 rollouts on record in the last 25h"}, // One began before, and ended within.
		"history -A --since 168h":   {"12 rollouts", "earlier ones may be missing for lab/busy."},
		"history quiet --since 24h": {"0 rollouts on record in the last 24h."},
	} {
		w.wantRun(line, 0, want...)
	}
	var list report.HistoryList
	w.must(json.Unmarshal([]byte(w.run("history -A --since 1h -o json").Stdout), &list))
	if list.Kind != "HistoryReportList" || len(list.Items) != 3 || len(list.Items[0].Owners[1].Rollouts) != 1 || list.Items[2].Owners[0].Rollouts == nil {
		t.Errorf("got %+v", list)
	}
}

func TestCheckOfManyGoesOnPastAnError(t *testing.T) {
	broken, _ := checked(t)
	well := clusterIn("lab", "well").env("ok").withKubeconfig(kubeconfigFor(newWorkloadAPI(t, map[string]bool{"node-a": true}).URL, "")).controlPlane(1).old("a")
	w := newWorld(t, broken, well, cluster("bare"), cluster("lost").env("lost").controlPlane(1).old("a"))
	w.want("check -A", result{Code: 1, Stdout: `
CLUSTER     RESULT     PASSING  REASON
fleet/lost  ! error    -        can't use the kubeconfig in Secret fleet/lost-kubeconfig: there is
                                no such Secret; or check it alone with --workload-context
fleet/prod  ✗ fails    3/4      default-daemons: calico-system/calico-node is not Ready (Pending)
fleet/bare  - skipped  -        nothing to check: Cluster bare has no KubeadmControlPlane,
                                MachineDeployment or MachineSet
lab/well    ✓ passes   1/1      -

4 Clusters: 1 not checked, 1 failing, 1 skipped, 1 passing
`, Stderr: "error: couldn't check 1 of 4 Clusters: fleet/lost\n"})
	w.wantRun("check -A -l env!=lost", 2, "3 Clusters: 1 failing, 1 skipped, 1 passing")
	w.wantRun("check -A -l env=ok -o wide", 0, "Cluster lab/well", "1 Cluster: 1 passing")

	var list check.List
	w.must(json.Unmarshal([]byte(w.run("check -A -o json").Stdout), &list))
	if list.Passed || len(list.Items) != 2 || len(list.Skipped) != 1 || len(list.Errors) != 1 || list.Errors[0].Cluster != "lost" {
		t.Errorf("got %+v", list)
	}
}
