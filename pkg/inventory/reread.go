package inventory

import (
	"context"

	"golang.org/x/sync/errgroup"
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
