package workload

import (
	"context"
	"errors"
	"log"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/informers"
)

// provider stands in for the infrastructure provider of one Cluster. It takes over the dev
// provider's kinds, so that a Cluster is made and changed in the same way with either.
type provider struct {
	cluster client.ObjectKey
	hosts   *Hosts
	network *Network
	log     *log.Logger

	// Both read from caches.
	management, workload client.Client
}

func (p *provider) start(ctx, life context.Context, running *sync.WaitGroup, management, workload *rest.Config) error {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(clientgoscheme.AddToScheme, clusterv1.AddToScheme, bootstrapv1.AddToScheme, infrav1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return err
	}
	watch := func(config *rest.Config, namespace string, objects ...client.Object) (client.Client, error) {
		cached, err := informers.Watch{Config: config, Scheme: scheme, Namespace: namespace, Kinds: objects, Handler: p.hosts.changed.Handler()}.Start(ctx, life, running)
		if err != nil {
			return nil, err
		}
		return client.New(config, client.Options{Scheme: scheme, Cache: &client.CacheOptions{Reader: cached}})
	}

	var err error
	if p.management, err = watch(management, p.cluster.Namespace, &clusterv1.Machine{}, &infrav1.DevMachine{}); err != nil {
		return err
	}
	if p.workload, err = watch(workload, cache.AllNamespaces, &corev1.Node{}, &corev1.Pod{}, &storagev1.CSINode{}); err != nil {
		return err
	}
	running.Go(func() { p.follow(life) })
	return nil
}

// follow looks at everything after any change: a cluster has only a few Nodes.
func (p *provider) follow(ctx context.Context) {
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.hosts.changed:
		case <-retry:
		}
		retry = nil
		if err := errors.Join(p.bootMachines(ctx), p.tendNodes(ctx)); err != nil {
			p.log.Printf("provider: %v", err)
			retry = time.After(time.Second)
		}
	}
}
