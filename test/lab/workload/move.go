package workload

import (
	"context"
	"log"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
)

// Move hands the cluster to the management cluster of the options, once move has taken its objects there.
// The stand-ins rest meanwhile, as a provider does under Cluster API's pause.
func (c *Cluster) Move(ctx context.Context, to Options, move func() error) error {
	c.cancel()
	c.running.Wait()
	if err := move(); err != nil {
		return err
	}

	var life context.Context
	life, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	if err := c.Cloud.startController(life, &c.running, c.controlPlane.Config); err != nil {
		return err
	}
	p := &provider{cluster: to.Cluster, hosts: c.Hosts, network: c.Network, log: log.New(c.logFile, "", log.Ltime|log.Lmicroseconds)}
	if err := p.start(ctx, life, &c.running, to.Management, c.controlPlane.Config); err != nil {
		return err
	}
	// No status is moved.
	return p.reportProvisioned(ctx, &infrav1.DevCluster{ObjectMeta: metav1.ObjectMeta{Namespace: to.Cluster.Namespace, Name: to.Cluster.Name}})
}
