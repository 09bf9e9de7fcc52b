package cmd_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

func numbered(prefix string, n int) string {
	var words []string
	for i := range n {
		words = append(words, fmt.Sprintf("%s%03d", prefix, i))
	}
	return strings.Join(words, " ")
}

func TestScreenFolds500Machines(t *testing.T) {
	b := cluster("prod").gate().workers("md", 450).old(numbered("o", 399)).old("x", notReady).deletionDenied("o200").replacement(numbered("a", 60), passing)
	for suffix := range strings.FieldsSeq(numbered("f", 40)) {
		b.replacement(suffix, failing("daemons: Pod cni-"+suffix+" is not Ready"))
	}
	runCases(t, map[string]testCase{"each with its own cause": {given: given(b), run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Held 4m   gen 1 → 2   █░░░░░░░░░ 60/450 replaced   serving 459, floor 450
  GEN  MACHINE       VERSION  GROUP            STATE
  2    prod-md-f000  v1.34.0  fleet-prod-md-2  ✗ daemons: Pod cni-f000 is not Ready
  2    prod-md-f001  v1.34.0  fleet-prod-md-2  ✗ daemons: Pod cni-f001 is not Ready
  2    38 more       v1.34.0  fleet-prod-md-2  ✗ daemons
  2    prod-md-a000  v1.34.0  fleet-prod-md-2  serving
  2    prod-md-a001  v1.34.0  fleet-prod-md-2  serving
  2    58 more       v1.34.0  fleet-prod-md-2  serving
  1    prod-md-x     v1.33.2  fleet-prod-md-1  ✗ its Node is not Ready
  1    prod-md-o000  v1.33.2  fleet-prod-md-1  serving
  1    prod-md-o001  v1.33.2  fleet-prod-md-1  serving
  1    397 more      v1.33.2  fleet-prod-md-1  serving
  Held: waiting for prod-md-f000 and 39 more
  Version: v1.33.2 → v1.34.0

Fix the new Nodes or change the template again: the rollout then goes on by itself.
To take back the change to prod-md:
  kubectl rollout-gate undo prod md/prod-md -n fleet
To accept a Machine although the step daemons fails:
  kubectl rollout-gate accept prod-md-f000 --step daemons --reason '…' -n fleet
`}})
}

func TestScreenFits100Columns(t *testing.T) {
	cause := "daemons: " + strings.Repeat("a long story ", 20) + strings.Repeat("x", 150) + strings.Repeat("失败", 60)
	// The longest of these makes Machine names of 63 characters, which is the most that Cluster API does.
	for length := 1; length <= 58; length += 3 {
		name := strings.Repeat("p", length)
		w := served(t, cluster(name).gate().controlPlane(1).old("a").replacement("b", failing(cause)).deletionDenied("a").workers("md", 0).paused(cause))
		screen := w.run("status " + name).Stdout
		for line := range strings.Lines(screen) {
			if width := terminal.Width(strings.TrimSuffix(line, "\n")); width > 100 {
				t.Fatalf("a line has %d columns: %s\n%s", width, line, screen)
			}
		}
		if !strings.Contains(screen, name+"-cp-b") || strings.Count(screen, "失") != 2*60 {
			t.Fatalf("something was cut:\n%s", screen)
		}
	}
}

func TestTextFromAClusterCannotDriveTheTerminal(t *testing.T) {
	const hostile = "\x1b[2J\x1b]0;title\a\r\b\u009b31m\u202e\x7f\U000e0001"
	w := served(t, cluster("prod").paused(hostile).gate().controlPlane(1).old("a").replacement("b", failing("daemons: "+hostile+"\nforged")).foreign("m", hostile, hostile))
	for _, line := range []string{"status prod", "status prod -o wide", "status -o json", "status -o yaml", "label prod", "pause prod", "resume prod prod-cp"} {
		got := w.run(line)
		text := got.Stdout + got.Stderr
		if !strings.Contains(text, "]0;title") || strings.Contains(text, "\nforged") ||
			strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && !unicode.IsGraphic(r) }) {
			t.Errorf("%s should show the text, escaped: %q", line, text)
		}
	}

	var fromYAML report.Report
	w.must(yaml.Unmarshal([]byte(w.run("status -o yaml").Stdout), &fromYAML))
	for _, r := range []report.Report{w.report("status"), fromYAML} {
		if got := r.Clusters[0].Owners[0].Pause.Reason; got != hostile {
			t.Errorf("a script reads %q, want the text as it is", got)
		}
	}

	w.faults = []fault{func(*world, request) error { return fmt.Errorf("%s", "a\x1b[2J\nb") }}
	if got, want := w.run("status").Stderr, `error: a\x1b[2J b`+"\n"; got != want {
		t.Errorf("the error is %q, want %q", got, want)
	}
}

func TestColourAddsNothingToTheWords(t *testing.T) {
	colour := regexp.MustCompile("\x1b\\[\\d+m")
	for line, coloured := range map[string]bool{"status prod": true, "status": true, "status -o json": false, "history prod": true, "history prod -o yaml": false} {
		w := served(t, held())
		plain := w.run(line).Stdout
		w.colour = true
		got := w.run(line).Stdout
		if colour.MatchString(got) != coloured || colour.ReplaceAllString(got, "") != plain {
			t.Errorf("%s in colour is\n%q\nand without\n%q", line, got, plain)
		}
	}
}
