package lab

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// Clusterctl runs the real clusterctl as the administrator, with none of the user's settings and no check for updates.
func (l *Lab) Clusterctl(ctx context.Context, args ...string) (Output, error) {
	program, err := l.programs.Clusterctl(ctx)
	if err != nil {
		return Output{}, err
	}
	home := filepath.Join(l.Dir, "clusterctl-home")
	if err := os.MkdirAll(home, 0o750); err != nil {
		return Output{}, err
	}
	cmd := exec.Command(program, args...)
	cmd.Env = append(process.Environ(),
		"KUBECONFIG="+l.Kubeconfig,
		"HOME="+home,
		"XDG_CONFIG_HOME="+home,
		"CLUSTERCTL_DISABLE_VERSIONCHECK=true",
	)
	return Run(ctx, cmd)
}
