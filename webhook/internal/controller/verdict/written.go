package verdict

import (
	"context"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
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

// machineConditions is the part of a Machine that we apply.
type machineConditions struct {
	metav1ac.TypeMetaApplyConfiguration    `json:",inline"`
	*metav1ac.ObjectMetaApplyConfiguration `json:"metadata"`
	Status                                 struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (*machineConditions) IsApplyConfiguration() {}

// publish writes the afterCreate verdict, if it has changed.
func (r *reconciler) publish(ctx context.Context, stored *clusterv1.Machine, verdict v1alpha1.StepsVerdict) error {
	want := metav1.Condition{Type: v1alpha1.PassedCondition, Status: verdict.Status, Reason: verdict.Reason, Message: verdict.Message}
	want.ObservedGeneration, want.LastTransitionTime = stored.Generation, metav1.NewTime(r.engine.Clock.Now())
	if have := meta.FindStatusCondition(stored.Status.Conditions, want.Type); have != nil && have.Status == want.Status {
		if have.Reason == want.Reason && have.Message == want.Message {
			return nil
		}
		want.LastTransitionTime = have.LastTransitionTime
	}
	apply := &machineConditions{ObjectMetaApplyConfiguration: metav1ac.ObjectMeta().WithNamespace(stored.Namespace).WithName(stored.Name).WithUID(stored.UID)}
	apply.WithAPIVersion(clusterv1.GroupVersion.String()).WithKind("Machine")
	apply.Status.Conditions = []metav1.Condition{want}
	if err := r.client.Status().Apply(ctx, apply, fieldOwner, client.ForceOwnership); err != nil {
		return err
	}
	r.written.Set(stored.UID, ptr.Deref(apply.ResourceVersion, ""), awaitWrite)
	return nil
}

// withdraw removes the verdict, whoever owns the field by now.
func (r *reconciler) withdraw(ctx context.Context, stored *clusterv1.Machine) error {
	if meta.FindStatusCondition(stored.Status.Conditions, v1alpha1.PassedCondition) == nil {
		return nil
	}
	// The patch replaces the whole list, of which the cache has only a part.
	whole := &clusterv1.Machine{}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(stored), whole); err != nil {
		return err
	}
	changed := whole.DeepCopy()
	if !meta.RemoveStatusCondition(&changed.Status.Conditions, v1alpha1.PassedCondition) {
		return nil
	}
	return r.client.Status().Patch(ctx, changed, client.MergeFromWithOptions(whole, client.MergeFromWithOptimisticLock{}), fieldOwner)
}
