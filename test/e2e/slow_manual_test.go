//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/manual"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

func TestSlowTutorial(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), *patience)
	defer cancel()
	s := &story{t: t, at: shared.site, client: shared.lab.Client}
	s.cluster = orFail(fixture.CreateSample(ctx, s.client, namespaceFor(t))).in(t)
	t.Cleanup(s.end)
	s.waitReady()

	s.expectBreach() // Audit lets the bad image replace every worker.
	s.follow(orFail(manual.Tutorial(checkoutFiles)).in(t))
}

// test/node runs these commands too, but in a self-hosted cluster, where one that went to the wrong cluster would pass.
func TestSlowReadme(t *testing.T) {
	t.Parallel()
	s := beginReal(t, workload.NewHosts(), fixture.Workers("md", 1))
	md := s.pool("md")
	old := md.machines()

	s.follow(orFail(manual.FiveMinutes(checkoutFiles)).in(t))

	s.must(md.keeps(old)(t.Context()))
	s.must(equal("the number of Machines", len(md.machines()), len(old)))
}

var pagesNamespace = regexp.MustCompile(`(-n |namespace: |NAMESPACE=)fleet\b`)

// follow does what a reader does, in the story's own namespace.
func (s *story) follow(commands []manual.Command) {
	s.t.Helper()
	kubectl, dir := orFail(s.at.kubectl()).in(s.t), s.t.TempDir()
	for _, command := range commands {
		var printed string
		run := func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, *patience)
			defer cancel()
			output, err := kubectl.Script(ctx, dir, pagesNamespace.ReplaceAllString(command.Script, "${1}"+s.cluster.Namespace))
			printed = strings.ReplaceAll(output.Stdout+output.Stderr, s.cluster.Namespace, "fleet")
			if err != nil || output.ExitCode != 0 {
				return errors.Join(err, fmt.Errorf("%s exited with %d after\n%s", command.Where, output.ExitCode, printed))
			}
			return command.Check(printed)
		}
		if command.Watches {
			s.eventually("the screen is as shown after "+command.Where, run)
		} else if err := run(s.t.Context()); err != nil {
			s.t.Error(err)
		}
		s.t.Logf("%s\n%s\n%s", command.Where, command.Script, printed)
	}
}
