package lab

import (
	"context"
	"os/exec"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
	"github.com/rollout-gate/rollout-gate/test/lab/programs"
)

// Helm runs the real Helm with none of the user's settings. It keeps its own files in home.
func Helm(ctx context.Context, cache *programs.Cache, home string, args ...string) (Output, error) {
	program, err := cache.Helm(ctx)
	if err != nil {
		return Output{}, err
	}
	cmd := exec.Command(program, args...)
	cmd.Env = append(process.Environ(), append(HelmEnv(home), "HOME="+home)...)
	return Run(ctx, cmd)
}

// HelmEnv has the variables that make Helm keep its own files in home, and its releases in Secrets.
func HelmEnv(home string) []string {
	return []string{"HELM_CACHE_HOME=" + home, "HELM_CONFIG_HOME=" + home, "HELM_DATA_HOME=" + home, "HELM_DRIVER=secret"}
}
