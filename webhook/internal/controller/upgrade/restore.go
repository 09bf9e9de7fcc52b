package upgrade

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// hasUpgrade reports whether a record has a request, or what the steps of one have done.
func hasUpgrade(record *v1alpha1.MachineRollout) bool {
	return record.Spec.Upgrade != nil || metav1.HasAnnotation(record.ObjectMeta, v1alpha1.StepsAnnotation)
}

func (c *check) keepCopy(v inventory.Versioned) {
	if key, record := client.ObjectKeyFromObject(v), v.ControlPlane.Record; hasUpgrade(record) {
		c.copies.Store(key, record.DeepCopy())
	} else {
		c.copies.Delete(key)
	}
}

// restore gives the successor of a deleted record the request and what its steps have done. Otherwise
// the request would be made anew, and its actions done again under new keys.
func (c *check) restore(ctx context.Context, v inventory.Versioned) error {
	copied, ok := c.copies.Load(client.ObjectKeyFromObject(v))
	if !ok {
		return nil
	}
	deleted, stored := copied.(*v1alpha1.MachineRollout), v.ControlPlane.Record
	if deleted.UID == stored.UID || !equality.Semantic.DeepEqual(deleted.OwnerReferences, stored.OwnerReferences) {
		return nil
	}

	record := stored.DeepCopy()
	steps.Recall(deleted).Store(record)
	switch old, made := deleted.Spec.Upgrade.DeepCopy(), record.Spec.Upgrade; {
	case made == nil:
		record.Spec.Upgrade = old
	case old != nil && old.Version == made.Version && old.From == made.From:
		old.SentAt = cmp.Or(made.SentAt, old.SentAt) // A write has asked again meanwhile.
		record.Spec.Upgrade = old
	}
	if err := c.live.Patch(ctx, record, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	v.ControlPlane.Record = record
	return nil
}
