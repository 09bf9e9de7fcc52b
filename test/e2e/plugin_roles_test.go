package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

func TestPluginUnderTheViewerAndOperatorRoles(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	old := md.machines()[0].Name
	viewer, operator := s.userWithRole("viewer", "rollout-gate-viewer", true), s.userWithRole("operator", "rollout-gate-operator", false)
	// onlyOperator runs a command that writes: first as the viewer, who is refused.
	onlyOperator := func(args string, code int, parts ...string) {
		t.Helper()
		s.waitAnswer(viewer, args, 1, "no permission")
		s.waitAnswer(operator, args, code, parts...)
	}

	gate := s.saveGate("prod", "{clusterName: prod, afterCreate: [{name: inspect, approval: {}}], beforeUpgrade: [{name: board, approval: {}}]}")
	s.waitKubectl(viewer, "apply -f "+gate, 1, "forbidden")
	s.waitKubectl(operator, "apply -f "+gate, 0)
	s.waitGuarded()

	// Neither reads a Secret, so check takes the user's own way to the workload cluster.
	config, err := s.cluster.WorkloadConfig(t.Context())
	s.must(err)
	own := s.failingOnWrites(config)
	for _, user := range []string{viewer, operator} {
		s.waitKubectl(user, "get secrets", 1, "forbidden")
		s.waitAnswer(user, "check prod", 1, "you may not read the kubeconfig Secret")
		s.waitAnswer(user, "check prod --workload-kubeconfig "+own, 0, "gate prod", "Passed:")
	}
	s.waitKubectl(viewer, "get kubeadmconfig "+old, 1, "forbidden")
	s.waitAnswer(viewer, "doctor", 0, "✓ ok Install", "? not checked Server ", "✓ ok Certificate", "? not checked ServerRBAC",
		"you would need the ClusterRole rollout-gate-operator", "✓ ok Gates", "You may not read the kubeconfig Secrets")
	s.waitAnswer(operator, "doctor", 0, "? not checked Install", "✓ ok Server The webhook answers", "You may view rollouts and act on them", "✓ ok Gates")
	s.waitAnswer(s.stranger(), "doctor", 2, "✗ problem UserRBAC", "ClusterRole rollout-gate-viewer", "? not checked Gates")
	s.waitAnswer(viewer, "status -A -o wide", 0, s.cluster.Namespace+" prod md/prod-md")
	s.waitAnswer(operator, "status -A", 1, "no permission")

	watching := s.watchAs(viewer)
	s.eventually("the viewer's watch begins", watching("prod-md"))
	onlyOperator("pause prod --reason audit", 0, "cluster/prod")
	md.setImage("v2")
	fresh := md.firstStepped("v2")
	fresh.waitShows("False StepWaiting inspect: needs approval")
	s.eventually("it shows the change", watching(fresh.name))
	s.waitAnswer(operator, "status prod", 0, "Paused with its Cluster: audit")

	onlyOperator("retry "+fresh.name+" --step inspect --dry-run=server", 0, "will retry inspect")
	onlyOperator("approve "+fresh.name+" --step inspect", 0, "approved for inspect")
	fresh.waitShows("True Passed")
	onlyOperator("override "+old+" --reason test --dry-run=server", 0, "overridden")
	onlyOperator("resume prod", 0, "cluster/prod")
	s.waitNote("RolloutResumed", ":operator")
	for _, user := range []string{viewer, operator} {
		s.waitAnswer(user, "wait prod --timeout 1m", 0, "cluster/prod is rolled out")
		s.waitAnswer(user, "history prod", 0, "prod-md")
	}
	s.waitAnswer(operator, "label prod", 0, "Nothing to change")

	// The request waits for its approval, which never comes.
	s.waitAnswer(viewer, "upgrade prod --timeout 1m --to "+fixture.NextVersion, 1, "no permission")
	s.waitAnswer(operator, "upgrade prod --timeout 5s --to "+fixture.NextVersion, 3, "board")
	onlyOperator("approve prod --step board --dry-run=server --version "+fixture.NextVersion, 0, "board")
	onlyOperator("upgrade prod --withdraw", 0)

	s.waitAnswer(operator, "version", 0, "Server:")
	s.waitAnswer(viewer, "version", 0, "Plugin:", "no version from the server")
	for _, user := range []string{viewer, operator} {
		s.waitKubectl(user, "auth can-i delete validatingwebhookconfigurations/rollout-gate", 1, "no")
		s.waitKubectl(user, "delete --dry-run=server machine "+fresh.name, 1, "cannot delete")
	}
}

func (s *story) userWithRole(name, role string, everywhere bool) string {
	s.t.Helper()
	kubeconfig, err := s.at.lab.NewUserWithRole(s.t.Context(), s.cluster.Namespace, name, role, everywhere)
	s.must(err)
	return kubeconfig
}

// watchAs leaves "status --watch" running as a user, and returns a check that it has printed something and been refused nothing.
func (s *story) watchAs(kubeconfig string) func(part string) func(context.Context) error {
	s.t.Helper()
	kubectl, err := s.at.kubectl()
	s.must(err)
	screen, err := os.Create(filepath.Join(s.t.TempDir(), "screen"))
	s.must(err)
	watch := exec.Command(filepath.Join(kubectl.BinDir, "kubectl-rollout_gate"), "status", "prod", "--watch", "-n", s.cluster.Namespace, "--kubeconfig", kubeconfig)
	watch.Env, watch.Stdout, watch.Stderr = process.Environ(), screen, screen
	ended := make(chan error, 1)
	go func() { ended <- process.Run(s.t.Context(), watch) }()
	s.t.Cleanup(func() {
		<-ended
		screen.Close()
	})

	return func(part string) func(context.Context) error {
		return func(context.Context) error {
			text, err := os.ReadFile(screen.Name())
			if err != nil {
				return err
			}
			if strings.Contains(string(text), "forbidden") {
				s.t.Fatalf("the watch was refused something:\n%s", text)
			}
			return hasPrinted(lab.Output{Stdout: string(text)}, part)
		}
	}
}
