//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

const (
	// registry needs no TLS, since crane and containerd both ask none of localhost. The machines share one network.
	registry = "localhost:5000"
	// clone shows the checkout, and keeps in memory what is written there.
	clone    = scratch + "/clone"
	krewRoot = scratch + "/krew"
)

// equipReader provides what the README asks of its reader: a clone, a krew that is set up, and a registry.
func (c *cluster) equipReader(ctx context.Context) error {
	upper, work := clone+"-upper", clone+"-work"
	if err := errors.Join(os.Mkdir(clone, 0o750), os.Mkdir(upper, 0o750), os.Mkdir(work, 0o750)); err != nil {
		return err
	}
	if _, err := output(ctx, "mount", "-t", "overlay", "-o", "lowerdir="+c.tools.Checkout+",upperdir="+upper+",workdir="+work, "overlay", clone); err != nil {
		return err
	}
	// krew's own installer would clone its index, and "krew uninstall" wants one.
	if _, err := output(ctx, "git", "init", filepath.Join(krewRoot, "index", "default")); err != nil {
		return err
	}
	if err := c.run(c.tools.Crane, "registry", "serve", "--address="+registry); err != nil {
		return err
	}
	return fixture.Eventually(ctx, func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", registry)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}

// environ keeps kubectl, krew, Helm and crane away from the user's own files.
func (c *cluster) environ() []string {
	return slices.Concat(process.Environ(), lab.HelmEnv(filepath.Join(scratch, "helm")), []string{
		"KUBECONFIG=" + c.lab.Kubeconfig, "KUBECACHEDIR=" + filepath.Join(scratch, "kubectl"), "KUBERC=off",
		"KREW_ROOT=" + krewRoot, "KREW_NO_UPGRADE_CHECK=1", "DOCKER_CONFIG=" + filepath.Join(scratch, "docker"),
	})
}

// shell runs commands in the clone until one fails, and returns all that they print.
func (c *cluster) shell(ctx context.Context, script string) (string, error) {
	cmd := exec.Command("sh", "-ec", "exec 2>&1\n"+script)
	cmd.Dir, cmd.Env = clone, c.environ()
	out, err := lab.Run(ctx, cmd)
	if printed := out.Stdout + out.Stderr; err != nil || out.ExitCode != 0 {
		return printed, errors.Join(err, fmt.Errorf("%s\nexited with %d after\n%s", script, out.ExitCode, printed))
	}
	return out.Stdout, nil
}

// kubectl runs the real kubectl, with the plugin that krew has installed. A non-zero exit is no error.
func (c *cluster) kubectl(ctx context.Context, args ...string) (lab.Output, error) {
	cmd := exec.Command("kubectl", args...)
	cmd.Env = c.environ()
	return lab.Run(ctx, cmd)
}

func (c *cluster) kubectlDoes(ctx context.Context, args ...string) error {
	out, err := c.kubectl(ctx, args...)
	if err == nil && out.ExitCode != 0 {
		err = fmt.Errorf("kubectl %v exited with %d:\n%s%s", args, out.ExitCode, out.Stdout, out.Stderr)
	}
	return err
}
