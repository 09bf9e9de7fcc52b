package verdict

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/lru"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// uncachedSecrets keeps a step's Secret from starting a watch on all of them.
type uncachedSecrets struct {
	client.Reader
	live client.Reader
}

func (u uncachedSecrets) Get(ctx context.Context, key client.ObjectKey, object client.Object, options ...client.GetOption) error {
	if _, secret := object.(*corev1.Secret); secret {
		return u.live.Get(ctx, key, object, options...)
	}
	return u.Reader.Get(ctx, key, object, options...)
}

// wholeMachines reads what the server's cache has trimmed, once for each version of a Machine that is being checked.
func wholeMachines(live client.Reader) func(context.Context, *clusterv1.Machine) (*clusterv1.Machine, error) {
	recent := lru.New(256)
	return func(ctx context.Context, trimmed *clusterv1.Machine) (*clusterv1.Machine, error) {
		if known, ok := recent.Get(trimmed.UID); ok && known.(*clusterv1.Machine).ResourceVersion == trimmed.ResourceVersion {
			return known.(*clusterv1.Machine), nil
		}
		whole := &clusterv1.Machine{}
		if err := live.Get(ctx, client.ObjectKeyFromObject(trimmed), whole); err != nil {
			return nil, err
		}
		whole.ManagedFields = nil
		recent.Add(trimmed.UID, whole)
		return whole, nil
	}
}
