package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// BuildEnv names the variable that, when not empty, has Kubernetes' programs built with Go in any case.
const BuildEnv = "ROLLOUT_GATE_LAB_BUILD_KUBERNETES"

const condaVersion = "1.34.3"

// Kubernetes is one of Kubernetes' programs.
type Kubernetes string

// The programs that a Cache can provide.
const (
	Etcd              Kubernetes = "etcd"
	APIServer         Kubernetes = "kube-apiserver"
	ControllerManager Kubernetes = "kube-controller-manager"
	Scheduler         Kubernetes = "kube-scheduler"
	Kubectl           Kubernetes = "kubectl"
)

// Kubernetes returns the path of a program: from KUBEBUILDER_ASSETS if that has it, else from
// conda-forge where micromamba exists, else built from the module in test/kubernetes.
func (c *Cache) Kubernetes(ctx context.Context, program Kubernetes) (string, error) {
	if os.Getenv(BuildEnv) != "" {
		return c.buildKubernetes(ctx, program)
	}
	if assets := os.Getenv("KUBEBUILDER_ASSETS"); assets != "" {
		if path := filepath.Join(assets, string(program)); exists(path) {
			return filepath.Abs(path)
		}
	}
	// conda-forge's etcd, 3.4.16, can't report a watch's progress. The API server then serves every
	// list from etcd and decodes a whole namespace for it, as no cluster of today does.
	if _, err := exec.LookPath("micromamba"); err == nil && program != Etcd {
		dir, err := c.conda(ctx, "conda", condaVersion, "kubernetes-server", "kubernetes-client")
		if err == nil || ctx.Err() != nil {
			return filepath.Join(dir, string(program)), err
		}
		// conda-forge doesn't have these packages for every platform.
		c.progress.Printf("building %s with Go instead, after: %v", program, err)
	}
	return c.buildKubernetes(ctx, program)
}

// NodePrograms returns a directory with kubelet and kube-proxy, from conda-forge.
func (c *Cache) NodePrograms(ctx context.Context) (string, error) {
	return c.conda(ctx, "conda-node", condaVersion, "kubernetes-node")
}

func (c *Cache) buildKubernetes(ctx context.Context, program Kubernetes) (string, error) {
	module := filepath.Join(c.Checkout, "test", "kubernetes")
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	dir, err := c.once(ctx, string(program)+"-"+digest(pins), func(dir string) error {
		c.progress.Printf("building %s with Go, which takes minutes the first time", program)
		release, err := c.run(ctx, "resolving Kubernetes", module, "go", "list", "-m", "-f", "{{.Version}}", "k8s.io/kubernetes")
		if err != nil {
			return err
		}
		ldflags, err := versionFlags(release)
		if err != nil {
			return err
		}
		pkg := "k8s.io/kubernetes/cmd/" + string(program)
		if program == Etcd {
			pkg = "go.etcd.io/etcd/server/v3"
		}
		_, err = c.run(ctx, "building "+string(program), module, "go", "build", "-ldflags", ldflags, "-o", filepath.Join(dir, string(program)), pkg)
		return err
	})
	return filepath.Join(dir, string(program)), err
}

// versionFlags stamps a release into the programs. Without it the API server calls itself v0.0.0,
// and Cluster API's managers refuse to start.
func versionFlags(release string) (string, error) {
	v, err := version.ParseSemantic(release)
	if err != nil {
		return "", fmt.Errorf("the version of k8s.io/kubernetes: %w", err)
	}
	var flags []string
	for _, pkg := range []string{"k8s.io/component-base/version", "k8s.io/client-go/pkg/version"} {
		flags = append(flags, fmt.Sprintf("-X %[1]s.gitVersion=%[2]s -X %[1]s.gitMajor=%[3]d -X %[1]s.gitMinor=%[4]d", pkg, release, v.Major(), v.Minor()))
	}
	return strings.Join(flags, " "), nil
}
