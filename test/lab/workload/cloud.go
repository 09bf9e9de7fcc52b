package workload

import (
	"context"
	"errors"
	"log"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	cloudprovider "k8s.io/cloud-provider"
	"k8s.io/cloud-provider/controllers/service"
	"k8s.io/component-base/featuregate"
	controllermetrics "k8s.io/component-base/metrics/prometheus/controllers"
)

// Cloud keeps the load balancers that Kubernetes' service controller asks for.
type Cloud struct {
	log *log.Logger

	mu      sync.Mutex
	members map[string][]string // the Nodes of each Service's balancer
	outage  string
}

func newCloud(logger *log.Logger) *Cloud { return &Cloud{log: logger, members: map[string][]string{}} }

// Fail has every change to a balancer fail with a message, until Recover.
func (c *Cloud) Fail(message string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outage = message
}

// Recover lets changes succeed again. It is for the service controller to repeat them.
func (c *Cloud) Recover() { c.Fail("") }

// Balances reports whether the balancer of a Service, named namespace/name, sends traffic to a Node.
func (c *Cloud) Balances(service, node string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Contains(c.members[service], node)
}

func (c *Cloud) startController(life context.Context, running *sync.WaitGroup, config *rest.Config) error {
	clients, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	factory := informers.NewSharedInformerFactory(clients, 0)
	controller, err := service.New(cloudAPI{cloud: c}, clients, factory.Core().V1().Services(), factory.Core().V1().Nodes(), "lab", featuregate.NewFeatureGate())
	if err != nil {
		return err
	}
	factory.Start(life.Done())
	running.Go(func() {
		controller.Run(life, 1, controllermetrics.NewControllerManagerMetrics("lab"))
		factory.Shutdown()
	})
	return nil
}

// cloudAPI is the cloud as the service controller sees it. That asks a provider only for its balancers.
type cloudAPI struct {
	cloudprovider.Interface
	cloud *Cloud
}

func (a cloudAPI) LoadBalancer() (cloudprovider.LoadBalancer, bool) { return a, true }

func (cloudAPI) GetLoadBalancerName(_ context.Context, _ string, s *corev1.Service) string {
	return balancerName(s)
}

func (a cloudAPI) GetLoadBalancer(_ context.Context, _ string, s *corev1.Service) (*corev1.LoadBalancerStatus, bool, error) {
	a.cloud.mu.Lock()
	defer a.cloud.mu.Unlock()
	_, exists := a.cloud.members[balancerName(s)]
	return balancerStatus(s), exists, nil
}

func (a cloudAPI) EnsureLoadBalancer(ctx context.Context, cluster string, s *corev1.Service, nodes []*corev1.Node) (*corev1.LoadBalancerStatus, error) {
	return balancerStatus(s), a.UpdateLoadBalancer(ctx, cluster, s, nodes)
}

func (a cloudAPI) UpdateLoadBalancer(_ context.Context, _ string, s *corev1.Service, nodes []*corev1.Node) error {
	var names []string
	for _, node := range nodes {
		names = append(names, node.Name)
	}
	a.cloud.mu.Lock()
	defer a.cloud.mu.Unlock()
	if a.cloud.outage != "" {
		a.cloud.log.Printf("cloud: refused to give %s the Nodes %v", balancerName(s), names)
		return errors.New(a.cloud.outage)
	}
	a.cloud.log.Printf("cloud: %s has the Nodes %v", balancerName(s), names)
	a.cloud.members[balancerName(s)] = names
	return nil
}

func (a cloudAPI) EnsureLoadBalancerDeleted(_ context.Context, _ string, s *corev1.Service) error {
	a.cloud.mu.Lock()
	defer a.cloud.mu.Unlock()
	delete(a.cloud.members, balancerName(s))
	return nil
}

func balancerName(s *corev1.Service) string { return s.Namespace + "/" + s.Name }

func balancerStatus(s *corev1.Service) *corev1.LoadBalancerStatus {
	return &corev1.LoadBalancerStatus{Ingress: []corev1.LoadBalancerIngress{{Hostname: s.Name + ".example.com"}}}
}
