package cmd_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

func TestWatchPrintsOnlyChangesIntoAPipe(t *testing.T) {
	w := served(t, cluster("prod").gate().workers("md", 2).old("a b").replacement("c", crashing, aged(0)))
	screen := w.run("status prod").Stdout
	f := w.follow("status prod --watch")
	f.until("Held 4m")

	w.clock.SetTime(now.Add(10 * time.Second))
	w.editMachine("prod-md-a", annotated("changes", "nothing"))
	w.editMachine("prod-md-c", passing)
	f.until("1/2 replaced")
	w.must(w.admin.Delete(t.Context(), get(w, "prod-md-a", &clusterv1.Machine{})))
	f.until("replaced, serving 2")

	want := result{Stdout: screen + `12:00:10  prod-md-c: serving
12:00:10  md/prod-md: Progressing, gen 1 → 2, █████░░░░░ 1/2 replaced, serving 3, floor 2
12:00:10  prod-md-a: gone
12:00:10  md/prod-md: Progressing, gen 1 → 2, █████░░░░░ 1/2 replaced, serving 2, floor 2
`}
	if got := f.interrupt(); got != want {
		t.Errorf("got\n%+v\nwant\n%+v", got, want)
	}
}

func TestWatchLogsAnAcceptanceAndNoCountdown(t *testing.T) {
	w := served(t, cluster("prod").gate().workers("md", 1).old("a").replacement("b", waitingFor(time.Minute, "daemons: agent must stay Ready for 2m")))
	f := w.follow("status prod --watch")
	screen := f.until("60s left").Stdout

	w.clock.SetTime(now.Add(10 * time.Second))
	rewrite(w, "prod-md", &clusterv1.MachineDeployment{}, func(md *clusterv1.MachineDeployment) {
		md.Annotations = map[string]string{fromGit: "taint/gpu in generation 2: meant"}
	})
	f.until("accepted")
	if got, want := strings.TrimPrefix(f.interrupt().Stdout, screen), "12:00:10  md/prod-md: accepted taint/gpu (meant)\n"; got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestWatchFollowsAFleet(t *testing.T) {
	w := newWorld(t, resting(), clusterIn("lab", "dev").controlPlane(1).old("a"))
	w.faults = []fault{notInstalled}
	f := w.follow("status -A --watch")
	f.until("REASON")
	w.editMachine("prod-cp-a", notReady)
	f.until("12:00:00 fleet/prod kcp/prod-cp: Idle, serving 0 of 1")
	w.must(w.admin.Delete(t.Context(), get(w, "prod", &clusterv1.Cluster{})))
	if got := f.until("Cluster fleet/prod is gone"); strings.Count(got.Stdout, "lab/dev") != 1 {
		t.Errorf("what didn't change was printed again:\n%s", got.Stdout)
	}
}

func TestWatchTellsOfARequestedVersion(t *testing.T) {
	w := served(t, resting().requested(new(ago(time.Minute))))
	f := w.follow("status prod -w")
	f.until("Upgrade v1.33.2 → v1.34.0")
	rewrite(w, recordOf(v1alpha1.KindKubeadmControlPlane, "prod-cp").Name, &v1alpha1.MachineRollout{}, func(r *v1alpha1.MachineRollout) { r.Spec.Upgrade.Version = "v1.34.1" })
	f.until("12:00:00 cluster/prod: upgrade v1.33.2 → v1.34.1, Preparing")
	w.clock.SetTime(now.Add(48 * time.Hour))
	f.until("cluster/prod: no version is requested any more")
}

func TestWatchFollowsAServerInAnotherNamespace(t *testing.T) {
	served(t, resting().with(serverIn("capi-addons", 0)...)).follow("status prod -w").until("Deployment capi-addons/rollout-gate has no")
}

func TestWatchSelectsOnlyTheNamedCluster(t *testing.T) {
	w := served(t, resting())
	w.follow("status prod -w").until("Idle")
	var selected []string
	for _, selection := range w.watches.Range {
		selected = append(selected, selection.(string))
	}
	for _, want := range []string{
		"*v1beta2.ClusterList fleet metadata.name=prod",
		"*v1beta2.MachineList fleet cluster.x-k8s.io/cluster-name=prod",
		"*v1alpha1.MachineRolloutList fleet cluster.x-k8s.io/cluster-name=prod",
	} {
		if !slices.Contains(selected, want) {
			t.Errorf("it watches %q, want %q too", selected, want)
		}
	}
}

func TestWatchNoticesAnInstallAndNeedsNoRightToTheDeployment(t *testing.T) {
	t.Parallel()
	w, installed := served(t, held()), &atomic.Bool{}
	w.faults = []fault{forbid("get list watch", "Deployment"), func(w *world, r request) error {
		if installed.Load() {
			return nil
		}
		return notInstalled(w, r)
	}}
	f := w.follow("status prod -w")
	f.until("isn't installed")
	installed.Store(true)
	if got := f.until("md/prod-md: Held"); got.Stderr != "" {
		t.Errorf("it printed on stderr: %s", got.Stderr)
	}
}

func TestWatchEndsWithItsCluster(t *testing.T) {
	w := served(t, resting())
	f := w.follow("status prod -w")
	f.until("Idle")
	w.must(w.admin.Delete(t.Context(), get(w, "prod", &clusterv1.Cluster{})))
	if got := f.end(); got.Code != 1 || got.Stderr != "error: the Cluster fleet/prod is gone\n" {
		t.Errorf("got %+v", got)
	}
}

func TestWatchPrintsADocumentForEachChange(t *testing.T) {
	w := served(t, resting())
	asJSON, asYAML := w.follow("status prod -w -o json"), w.follow("status prod -w -o yaml")
	asJSON.until("StatusReport")
	asYAML.until("StatusReport")
	w.editMachine("prod-cp-a", notReady)

	var serving []int
	for decoder := json.NewDecoder(strings.NewReader(asJSON.until("Unhealthy").Stdout)); decoder.More(); {
		var r report.Report
		w.must(decoder.Decode(&r))
		serving = append(serving, r.Clusters[0].Owners[0].Serving)
	}
	same(t, "serving", []int{1, 0}, serving)
	if got := asYAML.until("Unhealthy").Stdout; strings.Count(got, "\n---\n") != 1 {
		t.Errorf("want two documents:\n%s", got)
	}
}

func TestWatchReadsWhatAMachineWasMadeFromOnce(t *testing.T) {
	w := newWorld(t, rolling())
	var gets atomic.Int32
	w.faults = []fault{notInstalled, func(_ *world, r request) error {
		if r.kind == infraMachine.GroupKind() {
			gets.Add(1)
		}
		return nil
	}}
	f := w.follow("status prod -w")
	f.until("Progressing")
	w.editMachine("prod-cp-b", notReady)
	if f.until("its Node is not Ready"); gets.Load() != 2 {
		t.Errorf("it got the two InfraMachines %d times", gets.Load())
	}
}

func TestWatchOutlastsALostConnectionButNotALostPermission(t *testing.T) {
	lost := func(_ *world, _ request) error { return &url.Error{Op: "Get", Err: errors.New("no route to host")} }
	// start has the watches end when the fault sets in.
	start := func(t *testing.T, line string, f fault) (*world, *follower, *atomic.Bool) {
		t.Parallel()
		w, failing := served(t, held()), &atomic.Bool{}
		w.faults = []fault{func(w *world, r request) error {
			if failing.Load() {
				return f(w, r)
			}
			return nil
		}}
		following := w.follow(line)
		following.until("Held")
		failing.Store(true)
		w.dropWatches()
		return w, following, failing
	}
	for _, line := range []string{"status prod -w", "wait prod"} {
		t.Run(line, func(t *testing.T) {
			w, f, failing := start(t, line, lost)
			f.until("The connection is lost: can't reach the API server at https://management.test: no route to host. Trying again.")
			w.editMachine("prod-md-c", passing)
			failing.Store(false)
			f.until("The connection is back.")
			f.until("md/prod-md: Progressing")
		})
	}
	t.Run("refused", func(t *testing.T) {
		_, f, _ := start(t, "status prod -w", forbid("list watch", "Machine"))
		if got := f.end(); got.Code != 1 || !strings.Contains(got.Stderr, "\nerror: no permission: machines.cluster.x-k8s.io is forbidden") {
			t.Errorf("got %+v", got)
		}
	})
}

func TestTheLiveScreenStandsStillWhileTheConnectionIsLost(t *testing.T) {
	w, lost := served(t, held()), &atomic.Bool{}
	w.terminal = func() terminal.Size { return terminal.Size{Columns: 100, Rows: 60} }
	w.faults = []fault{func(w *world, _ request) error {
		if !lost.Load() {
			return nil
		}
		return &url.Error{Op: "Get", Err: errors.New("no route at " + w.clock.Now().Format(time.TimeOnly))}
	}}
	f := w.follow("status prod -w")
	f.until("Held 4m")
	lost.Store(true)
	w.dropWatches()
	f.until("no route at 12:00:00")
	w.clock.SetTime(now.Add(3 * time.Hour))
	if frame := lastFrame(f.until("no route at 15:00:00")); !strings.Contains(frame, "as of 12:00:00") || !strings.Contains(frame, "Held 4m") || strings.Contains(frame, "Stalled") {
		t.Errorf("it should show what it last knew:\n%s", frame)
	}
}

var escapeSequence = regexp.MustCompile("\x1b\\[[?0-9]*[A-Za-z]")

func lastFrame(r result) string {
	return escapeSequence.ReplaceAllString(r.Stdout[max(strings.LastIndex(r.Stdout, "\x1b[H"), 0):], "")
}

func TestTheLiveScreenFitsItsTerminal(t *testing.T) {
	b := cluster("prod").gate().controlPlane(3).old("a b c")
	for pool := range 5 {
		b.workers(fmt.Sprint("p", pool), 100).old(numbered("o", 99))
	}
	w := served(t, b.replacement("n", crashing))
	var size atomic.Pointer[terminal.Size]
	size.Store(&terminal.Size{Columns: 120, Rows: 60})
	w.terminal, w.colour = func() terminal.Size { return *size.Load() }, true
	f := w.follow("status prod -w")
	f.until("prod-p0-o000")

	for _, c := range []struct {
		size        terminal.Size
		has, hasNot string
	}{
		{terminal.Size{Columns: 100, Rows: 30}, "prod-p4-o000", "prod-p0-o000"},
		{terminal.Size{Columns: 100, Rows: 20}, "waiting for prod-p4-n (daemons", "GEN"},
		{terminal.Size{Columns: 50, Rows: 8}, "Workers prod-p4   Held", "prod-p3"},
		{terminal.Size{Columns: 1, Rows: 1}, "…", "C"},
	} {
		before := lastFrame(f.until(""))
		size.Store(&c.size)
		frame := lastFrame(f.await(func(r result) bool { return lastFrame(r) != before }))
		fits := strings.Count(frame, "\n") < max(c.size.Rows, 2)
		for line := range strings.SplitSeq(frame, "\n") {
			fits = fits && terminal.Width(line) <= c.size.Columns
		}
		if !fits || !strings.Contains(frame, c.has) || strings.Contains(frame, c.hasNot) {
			t.Errorf("in %v it should show %q and not %q:\n%s", c.size, c.has, c.hasNot, frame)
		}
	}
	if got := f.interrupt(); got.Code != 0 || !strings.Contains(got.Stdout, "\x1b[?1049l") {
		t.Errorf("it exited with %d, or didn't give the terminal back", got.Code)
	}
}

func TestTheLiveScreenOfAFleetHasABarPerOwner(t *testing.T) {
	w := served(t, cluster("prod").gate().controlPlane(1).old("a").workers("md", 2).old("a b").replacement("c", passing))
	w.terminal = func() terminal.Size { return terminal.Size{Columns: 100, Rows: 24} }
	got := w.follow("status -w").until("REPLACED")
	want := `1 Cluster:   1 progressing

CLUSTER  OWNER        PHASE        GEN  REPLACED        SERVING  FLOOR
prod     md/prod-md   Progressing  1→2  █████░░░░░ 1/2  3        2
prod     kcp/prod-cp  Idle         1    ██████████ 1/1  1        1
`
	if lastFrame(got) != want || regexp.MustCompile("\x1b\\[\\d+m").MatchString(got.Stdout) {
		t.Errorf("got %q, want with no colour\n%s", got.Stdout, want)
	}
}
