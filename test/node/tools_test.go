//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/programs"
)

// The release that Helm upgrades to. Its directory is relative to the checkout.
const (
	nextDist    = "bin/node"
	nextVersion = "v0.1.0-node"
	nextImage   = registry + "/rollout-gate-webhook:" + nextVersion
)

// tools are the paths of what must be fetched while there is a network.
type tools struct {
	Checkout string
	// Debian is the root of the unpacked packages, and Node has the kubelet and kube-proxy.
	Debian, Node                          string
	Kubectl, Scheduler, ControllerManager string
	CertManager, CertManagerCRDs          string
	Helm, Krew, Crane                     string
}

func fetchTools(ctx context.Context) (t tools, err error) {
	cache, err := lab.Prepare(ctx, os.Stderr)
	if err != nil {
		return t, err
	}
	t.Checkout = cache.Checkout
	if t.Node, err = cache.NodePrograms(ctx); err != nil {
		return t, err
	}
	if t.Debian, err = cache.Debian(ctx, "containerd", "runc", "containernetworking-plugins", "iptables", "busybox-static", "prometheus"); err != nil {
		return t, err
	}
	for program, path := range map[programs.Kubernetes]*string{
		programs.Kubectl: &t.Kubectl, programs.Scheduler: &t.Scheduler, programs.ControllerManager: &t.ControllerManager,
	} {
		if *path, err = cache.Kubernetes(ctx, program); err != nil {
			return t, err
		}
	}
	if t.CertManager, err = cache.CertManager(ctx); err != nil {
		return t, err
	}
	if t.CertManagerCRDs, err = cache.CertManagerCRDs(ctx); err != nil {
		return t, err
	}
	if t.Helm, err = cache.Helm(ctx); err != nil {
		return t, err
	}
	if t.Krew, err = cache.Krew(ctx); err != nil {
		return t, err
	}
	if t.Crane, err = cache.Build(ctx, "hack/dist", "github.com/google/go-containerregistry/cmd/crane"); err != nil {
		return t, err
	}
	// This also fills Go's caches for the README's build, which has no network.
	fmt.Fprintln(os.Stderr, "node: building a release into", nextDist)
	_, err = output(ctx, "make", "-C", t.Checkout, "dist", "DIST="+nextDist, "VERSION="+nextVersion, "IMAGE="+nextImage, "PLATFORMS=host")
	return t, err
}

// use makes this process and its children find the tools, as if they were installed.
func (t tools) use(bin string) error {
	errs := []error{os.MkdirAll(bin, 0o750)}
	for name, program := range map[string]string{"kubectl": t.Kubectl, "kubectl-krew": t.Krew, "helm": t.Helm} {
		errs = append(errs, os.Symlink(program, filepath.Join(bin, name)))
	}
	// The package's own scripts would make these names.
	for _, name := range []string{"iptables", "iptables-save", "iptables-restore", "ip6tables", "ip6tables-save", "ip6tables-restore"} {
		errs = append(errs, os.Symlink(filepath.Join(t.Debian, "usr/sbin/xtables-nft-multi"), filepath.Join(bin, name)))
	}
	extensions, err := filepath.Glob(filepath.Join(t.Debian, "usr/lib/*/xtables"))
	if err != nil || len(extensions) != 1 {
		return errors.Join(err, fmt.Errorf("want one directory of iptables extensions in %s, found %v", t.Debian, extensions))
	}
	path := []string{bin, krewRoot + "/bin", t.Node, t.Debian + "/usr/bin", t.Debian + "/usr/sbin", t.Debian + "/bin", os.Getenv("PATH")}
	return errors.Join(append(errs,
		os.Setenv("PATH", strings.Join(path, ":")),
		os.Setenv("XTABLES_LIBDIR", extensions[0]),
		os.Setenv("LD_LIBRARY_PATH", filepath.Dir(extensions[0])),
	)...)
}
