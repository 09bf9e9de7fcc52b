package cleanup

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func TestAClusterThatHangsDelaysNoOther(t *testing.T) {
	const clusters = 4
	// No cluster answers until all are being asked at once. One that is asked alone times out instead.
	var waiting atomic.Int32
	together := make(chan struct{})
	hanging := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if waiting.Add(1) == clusters {
			close(together)
		}
		select {
		case <-together:
			w.WriteHeader(http.StatusBadRequest)
		case <-r.Context().Done():
			waiting.Add(-1)
		}
	}))
	defer hanging.Close()

	builder := fake.NewClientBuilder().WithScheme(inventory.NewScheme())
	for i := range clusters {
		name := fmt.Sprint("c", i)
		machine := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.StepsAnnotation: `{"labelled": true}`}}}
		machine.Spec.ClusterName, machine.Status.NodeRef.Name = name, name
		builder.WithObjects(machine, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: name + "-kubeconfig"}, Data: map[string][]byte{"value": fmt.Appendf(nil,
			"{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: %q}}]}", hanging.URL)}})
	}
	var warnings []string
	cleaner := Cleaner{Client: builder.Build(), Say: func(line string) { t.Error(line) }, Warn: func(text string) { warnings = append(warnings, text) }}
	if _, err := cleaner.unstampNodes(t.Context()); err != nil || strings.Count(fmt.Sprint(warnings), "the server rejected our request") != clusters {
		t.Errorf("got %v after %q", err, warnings)
	}
}
