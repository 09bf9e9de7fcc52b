package programs

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// ClusterAPIEnv names a directory of test/clusterapi, such as "v1.13", whose managers the lab is to run.
// Without it they are those of the test module.
const ClusterAPIEnv = "ROLLOUT_GATE_LAB_CLUSTER_API"

// Module is a dependency, as Go has downloaded it.
type Module struct {
	Dir, Version string
	// pins is the directory of the go.mod that requires it.
	pins string
}

// Module downloads a dependency of the test module if need be.
func (c *Cache) Module(ctx context.Context, path string) (Module, error) {
	return c.download(ctx, filepath.Join(c.Checkout, "test"), path)
}

// ClusterAPI downloads the version of Cluster API that ClusterAPIEnv chooses.
func (c *Cache) ClusterAPI(ctx context.Context) (Module, error) {
	pins := filepath.Join(c.Checkout, "test")
	if release := os.Getenv(ClusterAPIEnv); release != "" {
		if pins = filepath.Join(pins, "clusterapi", release); !exists(filepath.Join(pins, "go.mod")) {
			return Module{}, fmt.Errorf("%s is %q, but test/clusterapi has no such version", ClusterAPIEnv, release)
		}
	}
	return c.download(ctx, pins, "sigs.k8s.io/cluster-api")
}

func (c *Cache) download(ctx context.Context, pins, path string) (Module, error) {
	if _, err := c.run(ctx, "downloading "+path, pins, "go", "mod", "download", path); err != nil {
		return Module{}, err
	}
	out, err := c.run(ctx, "locating "+path, pins, "go", "list", "-m", "-f", "{{.Version}} {{.Dir}}", path)
	version, dir, _ := strings.Cut(out, " ")
	return Module{Dir: dir, Version: version, pins: pins}, err
}

// ManagerDir is where Cluster API has a manager's main.go and config. Before v1.14, "core" is its root.
func (m Module) ManagerDir(pkg string) string {
	if dir := filepath.Join(m.Dir, pkg); pkg != "core" || exists(dir) {
		return dir
	}
	return m.Dir
}

// Manager builds the manager in a directory of Cluster API, such as "controlplane/kubeadm".
//
// The managers have no flag for their webhooks' address and would listen on every interface, so
// this compiles a copy of main.go with that one field set. Everything else is Cluster API's own.
func (c *Cache) Manager(ctx context.Context, clusterAPI Module, pkg string) (string, error) {
	name := "capi-" + strings.ReplaceAll(pkg, "/", "-")
	dir, err := c.once(ctx, name+"-"+clusterAPI.Version, func(dir string) error {
		c.progress.Printf("building Cluster API's %s manager, which takes minutes the first time", pkg)
		err := errors.Join(
			copyEdited(clusterAPI.ManagerDir(pkg), dir, "main.go", listenOnLoopback),
			copyEdited(clusterAPI.pins, dir, "go.mod", func(mod string) (string, error) { return managerModule(mod, pkg, c.Checkout), nil }),
			copyEdited(clusterAPI.pins, dir, "go.sum", func(sum string) (string, error) { return sum, nil }),
		)
		if err != nil {
			return err
		}
		_, err = c.run(ctx, "building "+name, dir, "go", "build", "-buildvcs=false", "-o", name, ".")
		return err
	})
	return filepath.Join(dir, name), err
}

func copyEdited(from, to, name string, edit func(string) (string, error)) error {
	data, err := os.ReadFile(filepath.Join(from, name))
	if err != nil {
		return err
	}
	edited, err := edit(string(data))
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(from, name), err)
	}
	return os.WriteFile(filepath.Join(to, name), []byte(edited), 0o600)
}

func listenOnLoopback(source string) (string, error) {
	const options = "webhook.Options{"
	if n := strings.Count(source, options); n != 1 {
		return "", fmt.Errorf("expected %q once, found it %d times", options, n)
	}
	return strings.Replace(source, options, options+`Host: "127.0.0.1",`, 1), nil
}

var (
	moduleLine    = regexp.MustCompile(`(?m)^module .*$`)
	parentReplace = regexp.MustCompile(`(?m)=> \.\./?$`)
)

// managerModule keeps a module's pins under a path that may import the internal packages of the manager pkg.
func managerModule(pins, pkg, checkout string) string {
	mod := moduleLine.ReplaceAllLiteralString(pins, "module sigs.k8s.io/cluster-api/"+pkg+"/lab")
	return parentReplace.ReplaceAllLiteralString(mod, fmt.Sprintf("=> %q", checkout))
}
