package programs

import (
	"context"
	"encoding/json"
	"os"
	"path"
	"path/filepath"
)

// certManager is downloaded for its CRDs alone, so no go.mod could pin it.
const certManager = "github.com/cert-manager/cert-manager@v1.21.3"

const k9sVersion = "0.50.18"

// Krew returns the path of krew, built from the module in test/krew.
func (c *Cache) Krew(ctx context.Context) (string, error) {
	return c.tool(ctx, "test/krew", "sigs.k8s.io/krew/cmd/krew")
}

// Helm returns the path of Helm, built from the module in test/helm.
func (c *Cache) Helm(ctx context.Context) (string, error) {
	return c.tool(ctx, "test/helm", "helm.sh/helm/v4/cmd/helm")
}

// K9s returns the path of k9s, from conda-forge.
func (c *Cache) K9s(ctx context.Context) (string, error) {
	dir, err := c.conda(ctx, "conda-k9s", k9sVersion, "k9s")
	return filepath.Join(dir, "k9s"), err
}

// Clusterctl returns the path of clusterctl, of the Cluster API that the test module requires.
func (c *Cache) Clusterctl(ctx context.Context) (string, error) {
	return c.tool(ctx, "test", "sigs.k8s.io/cluster-api/cmd/clusterctl")
}

// CertManager returns the path of a program that runs cert-manager's controllers.
func (c *Cache) CertManager(ctx context.Context) (string, error) {
	return c.Build(ctx, "test/certmanager", "github.com/rollout-gate/rollout-gate/test/certmanager")
}

// tool builds a program that a module of the checkout pins, once for each state of its go.mod.
func (c *Cache) tool(ctx context.Context, module, pkg string) (string, error) {
	module, name := filepath.Join(c.Checkout, module), path.Base(pkg)
	pins, err := os.ReadFile(filepath.Join(module, "go.mod"))
	if err != nil {
		return "", err
	}
	dir, err := c.once(ctx, name+"-"+digest(pins), func(dir string) error {
		c.progress.Printf("building %s, which takes minutes the first time", name)
		_, err := c.run(ctx, "building "+name, module, "go", "build", "-buildvcs=false", "-o", filepath.Join(dir, name), pkg)
		return err
	})
	return filepath.Join(dir, name), err
}

// CertManagerCRDs returns the directory of cert-manager's CRDs.
func (c *Cache) CertManagerCRDs(ctx context.Context) (string, error) {
	// Outside any module, so that no go.sum changes.
	out, err := c.run(ctx, "downloading cert-manager", c.dir, "go", "mod", "download", "-json", certManager)
	if err != nil {
		return "", err
	}
	var module Module
	err = json.Unmarshal([]byte(out), &module)
	return filepath.Join(module.Dir, "deploy", "crds"), err
}
