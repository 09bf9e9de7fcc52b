package inventory

import (
	"context"

	"golang.org/x/sync/errgroup"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// RereadMembers replaces a control plane's Machines with what a reader shows now, and fails if
// one is gone. It gets each by name, since the API server may keep a list waiting for 100 ms.
func (o *Owner) RereadMembers(ctx context.Context, reader client.Reader) error {
	members := make([]*clusterv1.Machine, len(o.Machines))
	all, ctx := errgroup.WithContext(ctx)
	for i, known := range o.Machines {
		members[i] = &clusterv1.Machine{}
		all.Go(func() error { return reader.Get(ctx, client.ObjectKeyFromObject(known), members[i]) })
	}
	if err := all.Wait(); err != nil {
		return err
	}
	o.Machines = members
	return nil
}

// RereadControlPlane is RereadMembers, and replaces the control plane too.
//
// Deprecated: Use RereadMembers. The Machines alone tell whether a generation is outdated.
func (o *Owner) RereadControlPlane(ctx context.Context, reader client.Reader) error {
	kcp := &controlplanev1.KubeadmControlPlane{}
	if err := reader.Get(ctx, client.ObjectKeyFromObject(o.ControlPlane), kcp); err != nil {
		return err
	}
	if err := o.RereadMembers(ctx, reader); err != nil {
		return err
	}
	o.ControlPlane, o.ClusterControlPlane = kcp, kcp
	return nil
}
