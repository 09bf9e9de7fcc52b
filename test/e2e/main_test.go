// Package e2e tells stories of rollouts under Cluster API's real controllers, each with a Cluster
// of its own on one shared management cluster.
//
// To save the start on every run, leave "go run ./cmd/lab -bare" running and set ROLLOUT_GATE_LAB
// to the directory that it prints.
package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/rollout-gate/rollout-gate/test/lab"
)

// stockEnv, when not empty, leaves rollout-gate uninstalled. A story that needs it then fails.
const stockEnv = "ROLLOUT_GATE_LAB_STOCK"

// defaultParallel replaces go test's default of one story per core: stories mostly wait.
const defaultParallel = "16"

const allowedPath = "/allowed"

// shared is what all stories use. With stockEnv, it has no server.
var shared struct {
	lab    *lab.Lab
	server *lab.Server
	// endpoints is what steps may call, below allowedPath. A story adds its own routes.
	endpoints *httptest.Server
	routes    *http.ServeMux
}

func TestMain(m *testing.M) {
	if err := run(m); err != nil {
		fmt.Fprintln(os.Stderr, "FAIL:", err)
		os.Exit(1)
	}
}

func run(m *testing.M) (err error) {
	if err := flag.Set("test.parallel", defaultParallel); err != nil {
		return err
	}
	flag.Parse()

	shared.routes = http.NewServeMux()
	shared.endpoints = httptest.NewTLSServer(shared.routes)
	defer shared.endpoints.Close()

	ctx := context.Background()
	if shared.lab, err = lab.Open(ctx, os.Stderr); err != nil {
		return err
	}
	defer func() {
		if err = errors.Join(err, shared.lab.Crashed(), shared.lab.Stop()); err != nil {
			err = fmt.Errorf("%w\nthe lab's logs are in %s", err, shared.lab.Dir)
		}
	}()
	if os.Getenv(stockEnv) != "" {
		fmt.Fprintf(os.Stderr, "%s is set: rollout-gate is not installed\n", stockEnv)
	} else if shared.server, err = shared.lab.Install(ctx, "--allow-url="+shared.endpoints.URL+allowedPath); err != nil {
		return err
	}

	if m.Run() != 0 {
		err = errors.New("tests failed")
	}
	return errors.Join(err, missingPermissions())
}

func missingPermissions() error {
	if shared.server == nil {
		return nil
	}
	lines, err := shared.server.Forbidden()
	if len(lines) > 0 {
		return fmt.Errorf("the RBAC in manifests/ lacks permissions that the server needs:\n%s", strings.Join(lines, "\n"))
	}
	return err
}
