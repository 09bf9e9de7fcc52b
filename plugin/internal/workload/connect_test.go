package workload_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/plugin/internal/workload"
)

func TestNoWriteLeavesThePlugin(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the cluster got %s %s", r.Method, r.URL)
		}
		// One answer that does for discovery and for an empty list.
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"versions": ["v1"], "resources": [{"name": "nodes", "kind": "Node"}]}`)
	}))
	defer server.Close()
	way, err := workload.Open(t.Context(), &rest.Config{Host: server.URL})
	if err != nil {
		t.Fatal(err)
	}
	// Steps that call a Service make a client of their own.
	own, err := client.New(way.Config, client.Options{})
	if err != nil {
		t.Fatal(err)
	}

	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "a"}}
	for _, c := range []client.Client{way.Live, own} {
		for _, err := range []error{c.Create(t.Context(), node), c.Update(t.Context(), node), c.Patch(t.Context(), node, client.Merge), c.Delete(t.Context(), node)} {
			if err == nil || !strings.Contains(err.Error(), "the plugin only reads workload clusters") {
				t.Errorf("a write gave %v", err)
			}
		}
	}
}
