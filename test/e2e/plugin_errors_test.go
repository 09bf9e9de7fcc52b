package e2e

import (
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"

	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/programs"
)

func TestPluginFailsInOneLine(t *testing.T) {
	t.Parallel()
	s := begin(t)
	dir := t.TempDir()

	// The in-memory workload API doesn't answer discovery as a real one does.
	cache, err := programs.NewCache(log.New(os.Stderr, "bare: ", 0))
	s.must(err)
	bare, err := controlplane.Start(t.Context(), cache, dir)
	s.must(err)
	t.Cleanup(func() { s.must(bare.Stop()) })
	withoutClusterAPI := filepath.Join(dir, "kubeconfig")

	stopped, unreachable := httptest.NewServer(http.NotFoundHandler()), filepath.Join(dir, "unreachable")
	stopped.Close()
	s.must(controlplane.WriteKubeconfig(unreachable, &rest.Config{Host: stopped.URL}, "token"))

	clusterAPI := mayRead("cluster.x-k8s.io", "controlplane.cluster.x-k8s.io")
	outsider := s.userWho("outsider", clusterAPI)
	viewer := s.userWho("viewer", clusterAPI, mayRead("rollout-gate.io"))
	s.eventually("reading both groups is enough for status", func(context.Context) error {
		return hasPrinted(s.pluginAs(viewer, "status", "prod"), "Control plane prod-cp Idle")
	})

	for _, c := range []struct{ kubeconfig, args, want string }{
		{shared.lab.Kubeconfig, "status nope", `no Cluster "nope" in namespace ` + s.cluster.Namespace + ", which has prod"},
		{withoutClusterAPI, "status", "doesn't serve cluster.x-k8s.io/v1beta2"},
		{withoutClusterAPI, "label prod", "doesn't serve cluster.x-k8s.io/v1beta2"},
		{s.stranger(), "status prod", `no permission: clusters.cluster.x-k8s.io "prod" is forbidden`},
		{outsider, "status prod", "no permission for rollout-gate's own kinds"},
		{viewer, "pause prod", `cannot patch resource "clusters"`},
		{unreachable, "status -A", "can't reach the API server at " + stopped.URL},
	} {
		got := s.pluginAs(c.kubeconfig, strings.Fields(c.args)...)
		if got.ExitCode != 1 || got.Stdout != "" || strings.Count(got.Stderr, "\n") != 1 || !strings.Contains(got.Stderr, c.want) {
			t.Errorf("%s gave %+v, want one line with %q", c.args, got, c.want)
		}
		t.Log(got.Stderr)
	}
}
