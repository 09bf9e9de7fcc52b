package workload

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/util/secret"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache/informertest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// beAPIServer makes the test binary an API server, so that its memory isn't counted as ours.
const beAPIServer = "ROLLOUT_GATE_TEST_API_SERVER"

func TestMain(m *testing.M) {
	if os.Getenv(beAPIServer) == "" {
		m.Run()
		return
	}
	config := startAPIServer(someNodes(20), nil).config()
	_ = json.NewEncoder(os.Stdout).Encode(clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData})
	_, _ = io.Copy(io.Discard, os.Stdin) // It ends with its parent.
}

// BenchmarkConnections reports the memory of one connection that watches 20 Nodes, as the last part of "make bench" has them.
func BenchmarkConnections(b *testing.B) {
	defer debug.SetGCPercent(debug.SetGCPercent(25)) // As the Deployment sets it.
	keys := make([]client.ObjectKey, 500)
	for i := range keys {
		keys[i] = client.ObjectKey{Namespace: "fleet", Name: fmt.Sprintf("c%04d", i)}
	}
	w := runClusters(b, kubeconfigOfChild(b), keys)

	before := measure()
	for b.Loop() {
		var checks errgroup.Group
		checks.SetLimit(20)
		for _, key := range keys {
			checks.Go(func() error {
				defer w.Finish(key)
				return client.IgnoreNotFound(w.Connect(b.Context(), key).Cached.Get(b.Context(), client.ObjectKey{Name: "missing"}, &corev1.Node{}))
			})
		}
		must(b, checks.Wait())
	}
	for unit, after := range measure() {
		b.ReportMetric((after-before[unit])/float64(len(keys)), unit+"/connection")
	}
}

func measure() map[string]float64 {
	for range 3 { // A stack shrinks by half in each collection.
		runtime.GC()
	}
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return map[string]float64{
		"goroutines": float64(runtime.NumGoroutine()),
		"heap-KiB":   float64(m.HeapAlloc) / 1024,
		"stack-KiB":  float64(m.StackInuse) / 1024,
		// The heap grows to NextGC before each collection, and stays resident.
		"resident-KiB": float64(max(m.NextGC, m.HeapInuse)+m.StackSys+m.GCSys+m.MSpanSys+m.OtherSys) / 1024,
	}
}

func kubeconfigOfChild(b *testing.B) []byte {
	child := exec.CommandContext(b.Context(), os.Args[0])
	child.Env = append(os.Environ(), beAPIServer+"=true")
	_, err := child.StdinPipe()
	must(b, err)
	output, err := child.StdoutPipe()
	must(b, err)
	must(b, child.Start())
	b.Cleanup(func() { _ = child.Wait() }) // It is killed by then.
	cluster := &clientcmdapi.Cluster{}
	must(b, json.NewDecoder(output).Decode(cluster))
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"only": cluster}, Contexts: map[string]*clientcmdapi.Context{"only": {Cluster: "only"}}, CurrentContext: "only",
	})
	must(b, err)
	return kubeconfig
}

// runClusters runs Cluster API's real cluster cache over a fake management cluster.
func runClusters(b *testing.B, kubeconfig []byte, keys []client.ObjectKey) *Workloads {
	ctrl.SetLogger(logr.Discard())
	scheme := inventory.NewScheme()
	management := fake.NewClientBuilder().WithScheme(scheme).Build()
	for _, key := range keys {
		cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
		cluster.Status.Initialization.InfrastructureProvisioned = new(true)
		must(b, management.Create(b.Context(), cluster))
		must(b, management.Create(b.Context(), &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: secret.Name(key.Name, secret.Kubeconfig)},
			Data:       map[string][]byte{secret.KubeconfigDataName: kubeconfig},
		}))
	}
	mgr, err := ctrl.NewManager(&rest.Config{Host: "management.invalid"}, ctrl.Options{
		Scheme:     scheme,
		Metrics:    metricsserver.Options{BindAddress: "0"},
		Controller: config.Controller{SkipNameValidation: new(true)},
		NewClient:  func(*rest.Config, client.Options) (client.Client, error) { return management, nil },
		NewCache: func(*rest.Config, cache.Options) (cache.Cache, error) {
			return &informertest.FakeInformers{Scheme: scheme}, nil
		},
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) {
			return testrestmapper.TestOnlyStaticRESTMapper(scheme), nil
		},
	})
	must(b, err)
	clusters, err := Setup(b.Context(), mgr, clustercache.Options{SecretClient: management, Client: clustercache.ClientOptions{UserAgent: "benchmark"}}, 20)
	must(b, err)
	w := clusters.For("benchmark")
	stopped := make(chan error, 1)
	go func() { stopped <- mgr.Start(b.Context()) }()
	b.Cleanup(func() { must(b, <-stopped) })
	must(b, wait.PollUntilContextTimeout(b.Context(), time.Millisecond, time.Minute, true, func(context.Context) (bool, error) {
		clusters.mu.Lock()
		defer clusters.mu.Unlock()
		return clusters.connector != nil, nil
	}))
	return w
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
