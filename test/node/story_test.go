//go:build node

package node

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

var patience = flag.Duration("patience", 5*time.Minute, "The limit of the start, and of each later wait.")

// story is a chapter's view of the shared cluster.
type story struct {
	*cluster
	t *testing.T
}

// TestOnRealNodes is one story, since the alerts and the dashboard look back over all that has happened.
func TestOnRealNodes(t *testing.T) {
	for _, chapter := range []struct {
		name string
		tell func(story)
	}{
		{"the README installs", theReadmeInstalls},
		{"the README holds a bad rollout", theReadmeHoldsABadRollout},
		{"Prometheus scrapes the server", prometheusScrapesTheServer},
		// This alert needs a server that has answered no call since Prometheus started.
		{"a wrong CA raises an alert", aWrongCARaisesAnAlert},
		{"the release runs", theReleaseRuns},
		{"the budget keeps one replica answering", theBudgetKeepsOneReplicaAnswering},
		{"a renewed certificate is served", aRenewedCertificateIsServed},
		{"a crash loop holds a rollout", aCrashLoopHoldsARollout},
		{"steps run on a new Node", stepsRunOnANewNode},
		{"holds and outages raise alerts", holdsAndOutagesRaiseAlerts},
		{"every alert was raised", everyAlertWasRaised},
		{"every query of the dashboard had data", everyQueryOfTheDashboardHadData},
		{"Helm upgrades and uninstalls in a hold", helmUpgradesAndUninstallsInAHold},
		{"the plugin installs", thePluginInstalls},
	} {
		ended := true
		t.Run(chapter.name, func(t *testing.T) {
			ended = false
			s := story{shared, t}
			defer func() {
				if t.Failed() {
					s.must(s.keepEvidence(t.Context(), strings.ReplaceAll(chapter.name, " ", "-")))
				}
			}()
			chapter.tell(s)
			ended = true
		})
		if !ended {
			t.Fatal("the later chapters can't go on from here")
		}
	}
}

func (s story) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s story) eventually(what string, check func(context.Context) error) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), *patience)
	defer cancel()
	ctx, release := s.whileAlive(ctx)
	defer release()
	if err := fixture.Eventually(ctx, check); err != nil {
		s.t.Fatalf("waiting until %s: %v", what, err)
	}
	s.t.Logf("%s: %s", time.Since(s.began).Round(time.Second), what)
}

func (s story) do(args ...string) {
	s.t.Helper()
	s.must(s.kubectlDoes(s.t.Context(), args...))
}

// paste runs commands in the clone, and returns what they print. They must succeed.
func (s story) paste(script string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), *patience)
	defer cancel()
	printed, err := s.shell(ctx, script)
	s.must(err)
	s.t.Logf("%s: %s\n%s", time.Since(s.began).Round(time.Second), script, printed)
	return printed
}

// plugin runs the release's plugin in the Cluster's namespace, and checks its exit code and that it prints each text.
func (s story) plugin(exitCode int, command string, texts ...string) {
	s.t.Helper()
	out, err := s.kubectl(s.t.Context(), slices.Concat([]string{"rollout-gate"}, strings.Fields(command), []string{"-n", namespace})...)
	s.must(err)
	printed := out.Stderr + out.Stdout
	s.t.Logf("kubectl rollout-gate %s\n%s", command, printed)
	if out.ExitCode != exitCode {
		s.t.Errorf("%s exited with %d, want %d", command, out.ExitCode, exitCode)
	}
	if err := contains(printed, texts...); err != nil {
		s.t.Error(err)
	}
}

// waitAlert waits for an alert whose name, state and annotations have each text.
func (s story) waitAlert(texts ...string) {
	s.t.Helper()
	s.eventually("Prometheus shows "+texts[0], func(ctx context.Context) error {
		active, err := s.alerts(ctx)
		if err == nil && !slices.ContainsFunc(active, func(a alert) bool { return contains(a.String(), texts...) == nil }) {
			err = fmt.Errorf("none of %q has %q", active, texts)
		}
		return err
	})
}

func (s story) waitNoAlert() {
	s.t.Helper()
	s.eventually("Prometheus shows no alert", func(ctx context.Context) error {
		active, err := s.alerts(ctx)
		if err == nil && len(active) > 0 {
			err = fmt.Errorf("it shows %q", active)
		}
		return err
	})
}

// contains ignores how the text is wrapped.
func contains(text string, parts ...string) error {
	unwrapped := strings.Join(strings.Fields(text), " ")
	for _, part := range parts {
		if !strings.Contains(unwrapped, part) {
			return fmt.Errorf("%q is missing from: %s", part, text)
		}
	}
	return nil
}
