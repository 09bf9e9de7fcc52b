package inventory

import (
	"context"

	"golang.org/x/sync/errgroup"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RereadControlPlane replaces a control plane and its Machines with what a reader shows now, and fails if
// one is gone. It gets each by name, since the API server may keep a list waiting for 100 ms.
func (o *Owner) RereadControlPlane(ctx context.Context, reader client.Reader) error {
	kcp, members := &controlplanev1.KubeadmControlPlane{}, make([]*clusterv1.Machine, len(o.Machines))
	all, ctx := errgroup.WithContext(ctx)
	all.Go(func() error { return reader.Get(ctx, client.ObjectKeyFromObject(o.ControlPlane), kcp) })
	for i, known := range o.Machines {
		members[i] = &clusterv1.Machine{}
		all.Go(func() error { return reader.Get(ctx, client.ObjectKeyFromObject(known), members[i]) })
	}
	if err := all.Wait(); err != nil {
		return err
	}
	o.ControlPlane, o.ClusterControlPlane, o.Machines = kcp, kcp, members
	return nil
}
