package programs

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
)

// conda installs one version of some packages from conda-forge, and returns the directory of their programs.
func (c *Cache) conda(ctx context.Context, entry, version string, packages ...string) (string, error) {
	names := strings.Join(packages, " and ")
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", fmt.Errorf("install micromamba, to get %s from conda-forge: %w", names, err)
	}
	dir, err := c.once(ctx, entry+"-"+version, func(dir string) error {
		c.progress.Printf("installing %s %s from conda-forge", names, version)
		args := []string{"create", "-y", "-q", "-p", filepath.Join(dir, "env"), "--override-channels", "-c", "conda-forge"}
		for _, name := range packages {
			args = append(args, name+"="+version)
		}
		_, err := c.run(ctx, "installing "+names, dir, micromamba, args...)
		return err
	})
	return filepath.Join(dir, "env", "bin"), err
}
