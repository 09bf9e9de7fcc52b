package e2e

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/cluster-api/util/secret"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestAConnectionEndsAtRestAndIsTriedUntilARolloutHasOne(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	connections := func(want float64) func(context.Context) error {
		return func(ctx context.Context) error {
			m, err := lab.Scrape(ctx, s.at.server.DiagnosticsAddr)
			return errors.Join(err, equal("the connections", m.Sum("capi_cluster_cache_connection_up", "cluster_namespace", s.cluster.Namespace), want))
		}
	}

	_, original := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) { spec.AfterCreate = nil })
	s.eventually("the connection of that check ends", connections(0))

	s.breakOn("bad")
	restore := s.misdirectKubeconfig()
	md.setImage("bad")
	replacement := md.firstStepped("bad")
	replacement.waitShows("Unknown StepUnknown")
	s.must(md.keeps(original)(t.Context()))

	restore()
	replacement.waitShows("False StepFailed default-daemons: kube-system/node-agent keeps crashing (CrashLoopBackOff)")
	s.must(connections(1)(t.Context()))
	s.fix()
	md.waitRolledOut()
}

// misdirectKubeconfig makes new connections to the workload cluster fail. Cluster API's are open, and go on.
func (s *story) misdirectKubeconfig() (restore func()) {
	s.t.Helper()
	nothing := httptest.NewServer(http.NotFoundHandler())
	s.t.Cleanup(nothing.Close)
	stored := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: secret.Name(s.cluster.Name, secret.Kubeconfig)}}
	s.must(s.client.Get(s.t.Context(), client.ObjectKeyFromObject(stored), stored))
	good := stored.Data[secret.KubeconfigDataName]
	config, err := clientcmd.Load(good)
	s.must(err)
	for _, cluster := range config.Clusters {
		cluster.Server = "https://" + nothing.Listener.Addr().String()
	}
	bad, err := clientcmd.Write(*config)
	s.must(err)

	store := func(kubeconfig []byte) {
		s.must(fixture.Edit(s.t.Context(), s.client, stored, func() { stored.Data[secret.KubeconfigDataName] = kubeconfig }))
	}
	store(bad)
	return func() { store(good) }
}
