package admission

import (
	"context"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// vouch checks the first Machine of a control plane's generation against the source that was recorded for it.
// Its InfraMachine got the number before the KubeadmConfig existed, so only now can that be told.
func (s *stamper) vouch(ctx context.Context, owner *inventory.Owner, machine *clusterv1.Machine, number int64) error {
	source, err := owner.ReadSource(ctx, s.owners.client, machine)
	if err != nil {
		return err
	}
	return owner.StoreSpec(ctx, s.owners.client, generation.Vouch(owner.Recorded().Spec, number, source))
}
