package inventory

import (
	"context"

	"golang.org/x/sync/errgroup"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// RereadControlPlane replaces a control plane and its Machines with what a reader shows now.
func (o *Owner) RereadControlPlane(ctx context.Context, reader client.Reader) error {
	kcp := &controlplanev1.KubeadmControlPlane{}
	var members clusterv1.MachineList
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return reader.Get(ctx, client.ObjectKeyFromObject(o.ControlPlane), kcp) })
	both.Go(func() error {
		return reader.List(ctx, &members, client.InNamespace(o.Cluster.Namespace),
			client.MatchingLabels{clusterv1.ClusterNameLabel: o.Cluster.Name, clusterv1.MachineControlPlaneLabel: ""})
	})
	if err := both.Wait(); err != nil {
		return err
	}
	o.ControlPlane, o.ClusterControlPlane, o.Machines = kcp, kcp, nil
	for i := range members.Items {
		if kind, name := ControllerOf(&members.Items[i]); kind == v1alpha1.KindKubeadmControlPlane && name == kcp.Name {
			o.Machines = append(o.Machines, &members.Items[i])
		}
	}
	return nil
}
