package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/creack/pty"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestAHoldAndItsFixAreWatchedWaitedForAndRecorded(t *testing.T) {
	t.Parallel()
	s, gate := beginGuarded(t, fixture.Workers("md", 1))
	cp, md, old := s.controlPlane(), s.pool("md"), s.pool("md").machines()[0].Name
	setDeadline := func(d time.Duration) {
		s.changeGate(gate, func(g *v1alpha1.RolloutGate) { g.Spec.ProgressDeadline = &metav1.Duration{Duration: d} })
	}
	cable := s.newCable()
	watch := []string{"status", "prod", "--watch", "--server", cable.url}
	pipe, console := s.intoPipe(watch...), s.onTerminal(s.pluginCommand(watch...))
	s.eventually("the pipe has the screen", shows(pipe.String, "Workers prod-md Idle"))
	s.eventually("the terminal has a bar", shows(console.screen, "Workers prod-md Idle ██████████"))
	s.wantCompletion(old)
	s.wantWatchingToNeedItsVerb()
	s.wantNoColourIfAsked()

	s.breakOn("bad")
	s.setImage("bad")
	s.wantExit("wait prod --timeout 5s", 3, "error: timed out after 5s")
	cp.waitHeldBy("node-agent")
	md.waitHeldBy("node-agent")
	s.eventually("the pipe tells of the hold", shows(pipe.String, "md/prod-md: Held, gen 1 → 2, ░░░░░░░░░░ 0/1 replaced, serving 1, floor 1; waiting for"))
	s.eventually("the terminal shows the hold", shows(console.screen, "Control plane prod-cp Held", "Workers prod-md Held", "✗ daemons"))
	t.Logf("the terminal:\n%s", console.screen())
	s.wantToFitAfterResizing(console, 10, 60)

	setDeadline(time.Second)
	s.wantExit("wait prod --timeout "+patience.String(), 2, "is stalled")
	setDeadline(time.Hour)
	md.setFloor(0)
	s.eventually("the override is written", s.printed("override "+old+" --reason disk", "overridden"))
	// The overridden worker stays, since its MachineDeployment waits for the new worker's readiness gate.
	// If a slow API server made the webhook miss that worker, the old one goes at once and completes the rollout.
	overridden := `2 v1.33.2 \[Infrastructure\] (%s|Completed) \[[^;]*daemons[^;]*\] \[\{` + old + ` disk\}\];`
	md.waitHistory(fmt.Sprintf(overridden, "Running"))

	cable.pull(true)
	s.eventually("the pipe tells of the loss", shows(pipe.String, "The connection is lost"))
	s.eventually("the terminal shows the loss", shows(console.screen, "Warning: the connection is lost"))
	s.must(pty.Setsize(console.terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	s.wantReplacedOnceWaited(func() { s.setImage("v2") }, cp, md)
	beforeReturn := len(pipe.String())
	cable.pull(false)
	s.eventually("the pipe catches up", shows(pipe.String, "The connection is back", "md/prod-md: Idle, serving 1 of 1", "kcp/prod-cp: Idle, serving 1 of 1"))
	s.eventually("the terminal catches up", shows(console.screen, "Control plane prod-cp Idle", "Workers prod-md Idle"))
	t.Logf("the pipe:\n%s", pipe)
	s.must(equal("that it replayed what it had missed", strings.Contains(pipe.String()[beforeReturn:], "Progressing"), false))
	s.must(equal("that the pipe has an escape sequence", strings.Contains(pipe.String(), "\x1b"), false))
	s.wantToEndCleanly(console)

	const fixed = `3 v1.33.2 \[Infrastructure\] Completed \[[^;]*\] \[\];`
	md.waitHistory(fixed + fmt.Sprintf(overridden, "Superseded"))
	cp.waitHistory(fixed + `2 v1.33.2 \[Infrastructure\] Superseded \[[^;]*daemons[^;]*\] \[\];`)
	s.wantPrinted("history prod", "by step daemons", "overridden "+old+": disk")

	s.eventually("a table of the fleet needs none of its Machines", func(ctx context.Context) error {
		overview, err := inventory.ListOverview(ctx, s.client, s.cluster.Namespace, time.Now())
		return errors.Join(err, equal("the Clusters at rest", len(overview.Resting), 1))
	})
	s.eventually("it has the same rows", s.printed("status -o wide", "prod kcp/prod-cp Idle 3 - 1 1 prod", "prod md/prod-md Idle 3 - 1 1 prod"))
}

func TestWaitFollowsATopologyWithNoGate(t *testing.T) {
	t.Parallel()
	s := create(t, fixture.Topology(), fixture.Workers("md", 1))
	cp, md := s.controlPlane(), s.pool("md")
	s.wantPrinted("wait prod --timeout "+patience.String(), "cluster/prod is rolled out")
	for _, o := range s.owners() {
		machines := o.machines()
		s.must(equal("that "+o.Name+" has its Node", len(machines) == 1 && machines[0].Status.NodeRef.IsDefined(), true))
	}
	s.waitReady()

	s.wantReplacedOnceWaited(func() { cp.setVersion(fixture.NextVersion) }, cp, md)
	s.wantReplacedOnceWaited(func() { md.setImage("v2") }, md) // That changes the ClusterClass, and not the Cluster.
	s.wantReplacedOnceWaited(cp.rolloutAfter, cp)

	// A server that lags may see nothing of a short rollout, or only its beginning.
	const upgraded = `(\d v1.34.0 \[Version\] \w+ \[\] \[\];)?`
	cp.waitHistory(`(\d v1.34.0 \[RolloutAfter\] Completed \[\] \[\];)?` + upgraded)
	md.waitHistory(`(\d v1.34.0 \[Infrastructure\] Completed \[\] \[\];)?` + upgraded)
	s.eventually("a rollout is on record", s.printed("history prod", "Completed"))
}

func (s *story) wantCompletion(machine string) {
	s.t.Helper()
	kubectl, err := s.at.kubectl()
	s.must(err)
	output, err := kubectl.Plugin(s.t.Context(), "completion")
	s.must(errors.Join(err, hasPrinted(output, "kubectl_complete-rollout_gate is set up")))
	for line, want := range map[string]string{"hist": "history", "wait -n NS p": "prod", "override -n NS prod-md": machine, "pause -n NS prod md": "md/prod-md"} {
		s.eventually("kubectl completes "+line, func(ctx context.Context) error {
			output, err := kubectl.Run(ctx, strings.Fields("__complete rollout-gate "+strings.Replace(line, "NS", s.cluster.Namespace, 1))...)
			offered, _, _ := strings.Cut(strings.TrimSuffix(output.Stdout, "\n:4\n"), "\t") // A description may follow.
			return errors.Join(err, equal("what it offers", offered, want))
		})
	}
}

func (s *story) wantWatchingToNeedItsVerb() {
	s.t.Helper()
	reader := s.userWho("reader", mayRead(clusterv1.GroupVersion.Group, controlplanev1.GroupVersion.Group, v1alpha1.GroupVersion.Group))
	s.eventually("a user who may not watch gets one line", func(context.Context) error {
		output := s.pluginAs(reader, "status", "prod", "--watch")
		if output.ExitCode != 1 || output.Stdout != "" || strings.Count(output.Stderr, "\n") != 1 || !strings.Contains(output.Stderr, `cannot watch resource "clusters"`) {
			return fmt.Errorf("got %+v", output)
		}
		return nil
	})
}

func (s *story) wantNoColourIfAsked() {
	s.t.Helper()
	cmd := s.pluginCommand("status", "prod")
	cmd.Env = append(cmd.Env, "NO_COLOR=1")
	c := s.onTerminal(cmd)
	s.eventually("status has ended", c.hasEnded)
	s.must(shows(c.String, "Workers prod-md Idle")(s.t.Context()))
	s.must(equal("that it has colour", strings.Contains(c.String(), "\x1b"), false))
}

func (s *story) wantToFitAfterResizing(c *console, rows, columns int) {
	s.t.Helper()
	s.must(pty.Setsize(c.terminal, &pty.Winsize{Rows: uint16(rows), Cols: uint16(columns)}))
	s.eventually("the screen fits a smaller terminal", func(context.Context) error {
		screen := c.screen()
		fits := strings.Count(screen, "\n") < rows && strings.Contains(screen, "Control plane prod-cp")
		for line := range strings.SplitSeq(screen, "\n") {
			fits = fits && utf8.RuneCountInString(line) <= columns
		}
		if !fits {
			return fmt.Errorf("it is\n%s", screen)
		}
		return nil
	})
	s.t.Logf("the smaller terminal:\n%s", c.screen())
}

func (s *story) wantToEndCleanly(c *console) {
	s.t.Helper()
	_, err := c.terminal.WriteString("\x03")
	s.must(err)
	s.eventually("Ctrl-C ends it", c.hasEnded)
	output := c.String()
	_, after, left := strings.Cut(output, "\x1b[?1049l")
	s.must(errors.Join(
		equal("the exit code", c.cmd.ProcessState.ExitCode(), 0),
		equal("that the last frame is left on the main screen", left && strings.Contains(after, "prod-md"), true),
		equal("how often the cursor was shown", strings.Count(output, "\x1b[?25h"), strings.Count(output, "\x1b[?25l")),
		equal("that the screen was ever cleared", strings.Contains(output, "\x1b[2J"), false),
		equal("that it has colour", strings.Contains(output, "\x1b[32m"), true),
	))
}
