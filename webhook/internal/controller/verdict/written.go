package verdict

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/util/resourceversion"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// awaitWrite is how long a Machine is left alone while the cache doesn't show our write. Cluster API's
// DeferNextReconcileUntilCacheUpToDate has no such limit: after a restore of etcd, all verdicts would stay as they were.
const awaitWrite = time.Minute

// storeMetadata writes the target's memory, labels and annotations if they have changed. It returns the Machine as stored.
func (r *reconciler) storeMetadata(ctx context.Context, stored *clusterv1.Machine, target steps.Target) (*clusterv1.Machine, error) {
	target.Memory.Store(target.Machine)
	if maps.Equal(stored.Annotations, target.Machine.Annotations) && maps.Equal(stored.Labels, target.Machine.Labels) {
		return stored, nil
	}
	// A slow check may still read target.Machine, so the answer goes into a copy.
	changed := target.Machine.DeepCopy()
	if err := r.client.Patch(ctx, changed, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}), fieldOwner); err != nil {
		return nil, err
	}
	r.written.Set(stored.UID, changed.ResourceVersion, awaitWrite)
	return changed, nil
}

// cacheIsBehind reports whether a Machine was read without our last write, and so without the actions that are done.
func (r *reconciler) cacheIsBehind(machine *clusterv1.Machine) bool {
	written, ok := r.written.Get(machine.UID)
	if !ok {
		return false
	}
	order, err := resourceversion.CompareResourceVersion(machine.ResourceVersion, written.(string))
	return err == nil && order < 0
}
