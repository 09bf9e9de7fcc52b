// Command devprovider is the lab's infrastructure provider: the in-memory backend of Cluster API's
// dev provider with no Docker, on free ports, and with simulated daemons on its Nodes.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/clustercache"
	"sigs.k8s.io/cluster-api/feature"
	"sigs.k8s.io/cluster-api/test/infrastructure/container"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/cluster-api/test/infrastructure/docker/controllers"
	"sigs.k8s.io/cluster-api/test/infrastructure/docker/webhooks"
	cloudv1 "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/cloud/api/v1alpha1"
	inmemoryruntime "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	inmemoryserver "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/server"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

func main() {
	webhookOptions := webhook.Options{Host: process.Loopback}
	flag.IntVar(&webhookOptions.Port, "webhook-port", 0, "Port of the webhooks.")
	flag.StringVar(&webhookOptions.CertDir, "webhook-cert-dir", "", "Directory with tls.crt and tls.key.")
	healthAddr := flag.String("health-addr", "", "Address of /readyz.")
	flag.Parse()

	ctrl.SetLogger(klog.Background())
	if err := run(ctrl.SetupSignalHandler(), webhookOptions, *healthAddr); err != nil {
		fmt.Fprintln(os.Stderr, "devprovider:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, webhookOptions webhook.Options, healthAddr string) error {
	// Without the flag, controller-runtime would fall back on the user's kubeconfig.
	if flag.Lookup("kubeconfig").Value.String() == "" {
		return errors.New("--kubeconfig is required")
	}
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(
		clientgoscheme.AddToScheme(scheme),
		clusterv1.AddToScheme(scheme),
		infrav1.AddToScheme(scheme),
		feature.MutableGates.Set(string(feature.ClusterTopology)+"=true"),
	); err != nil {
		return err
	}
	// Package workload provides for the others.
	simulated, err := labels.Parse("!" + daemons.RealLabel)
	if err != nil {
		return err
	}
	mgr, err := ctrl.NewManager(config, ctrl.Options{
		Scheme:                 scheme,
		Cache:                  cache.Options{DefaultLabelSelector: simulated},
		HealthProbeBindAddress: healthAddr,
		Metrics:                metricsserver.Options{BindAddress: "0"},
		WebhookServer:          webhook.NewServer(webhookOptions),
	})
	if err != nil {
		return err
	}
	if err := errors.Join(setUpReconcilers(ctx, mgr), setUpWebhooks(mgr)); err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func setUpReconcilers(ctx context.Context, mgr ctrl.Manager) error {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), apiextensionsv1.AddToScheme(scheme), cloudv1.AddToScheme(scheme)); err != nil {
		return err
	}
	workloads := inmemoryruntime.NewManager(scheme)
	if err := workloads.Start(ctx); err != nil {
		return err
	}
	// No port range is needed, as the opener names each port; the debug listener takes any free one.
	mux, err := inmemoryserver.NewWorkloadClustersMux(workloads, process.Loopback, inmemoryserver.CustomPorts{})
	if err != nil {
		return err
	}

	options := controller.Options{MaxConcurrentReconciles: 10}
	// Only the Docker backend uses the container runtime and the cluster cache, but both must be set.
	noDocker := &container.FakeRuntime{}
	return errors.Join(
		(&opener{client: mgr.GetClient(), workloads: workloads, mux: mux}).setUp(mgr, options),
		(&controllers.DevClusterReconciler{
			Client: mgr.GetClient(), ContainerRuntime: noDocker, InMemoryManager: workloads, APIServerMux: mux,
			WatchFilterValue: opened,
		}).SetupWithManager(ctx, mgr, options),
		(&controllers.DevMachineReconciler{
			Client: mgr.GetClient(), ContainerRuntime: noDocker, InMemoryManager: workloads, APIServerMux: mux,
			ClusterCache: clustercache.NewFakeEmptyClusterCache(),
		}).SetupWithManager(ctx, mgr, options),
		daemons.SetUp(ctx, mgr, workloads),
	)
}

func setUpWebhooks(mgr ctrl.Manager) error {
	return errors.Join(
		(&webhooks.DevCluster{}).SetupWebhookWithManager(mgr),
		(&webhooks.DevClusterTemplate{}).SetupWebhookWithManager(mgr),
		(&webhooks.DevMachine{}).SetupWebhookWithManager(mgr),
		(&webhooks.DevMachineTemplate{}).SetupWebhookWithManager(mgr),
		(&webhooks.DockerCluster{}).SetupWebhookWithManager(mgr),
		(&webhooks.DockerClusterTemplate{}).SetupWebhookWithManager(mgr),
		(&webhooks.DockerMachine{}).SetupWebhookWithManager(mgr),
		(&webhooks.DockerMachineTemplate{}).SetupWebhookWithManager(mgr),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
	)
}
