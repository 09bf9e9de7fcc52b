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

// hasUpgrade reports whether a record has a request, or the progress of a request's steps.
func hasUpgrade(record *v1alpha1.MachineRollout) bool {
	return record.Spec.Upgrade != nil || metav1.HasAnnotation(record.ObjectMeta, v1alpha1.StepsAnnotation)
}

func (r *reconciler) keepCopy(v inventory.Versioned) {
	if key, record := client.ObjectKeyFromObject(v), v.ControlPlane.Record; hasUpgrade(record) {
		r.copies.Store(key, record.DeepCopy())
	} else {
		r.copies.Delete(key)
	}
}

// restore copies the request and its steps' progress from a deleted record into the new one. Otherwise
// the request would be made again, and its actions would be repeated under new idempotency keys.
func (r *reconciler) restore(ctx context.Context, v inventory.Versioned) error {
	copied, ok := r.copies.Load(client.ObjectKeyFromObject(v))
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
		old.SentAt = cmp.Or(made.SentAt, old.SentAt) // The version was sent again since the deletion.
		record.Spec.Upgrade = old
	}
	return r.storeRecord(ctx, v, record)
}
