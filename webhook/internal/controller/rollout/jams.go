package rollout

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// clearJam makes one write of a remedy. It fails if the object changed since the remedy was decided.
func (r *reconciler) clearJam(ctx context.Context, owner *inventory.Owner, remedy gate.Remedy) error {
	var changed client.Object
	var err error
	kind := "Machine"
	if remedy.Action == gate.Scale {
		kind = "MachineSet"
		set := owner.Set(remedy.Set).DeepCopy()
		set.Spec.Replicas = ptr.To(int32(remedy.Replicas))
		changed, err = set, r.live.Patch(ctx, set, client.MergeFromWithOptions(owner.Set(remedy.Set), client.MergeFromWithOptimisticLock{}))
	} else {
		changed, err = r.remove(ctx, owner.Machine(remedy.Machine), remedy.Action)
	}
	if err != nil {
		return err
	}

	ctrl.LoggerFrom(ctx).Info("Clearing a jam", kind, klog.KObj(changed), "remedy", remedy.Why)
	regarding := changed
	if owner.Record != nil {
		regarding = owner.Record // It outlives the Machine.
	}
	r.recorder.Eventf(regarding, changed, corev1.EventTypeNormal, "JamCleared", "ClearJam", "%s", remedy.Why)
	return nil
}

func (r *reconciler) remove(ctx context.Context, before *clusterv1.Machine, action gate.Action) (*clusterv1.Machine, error) {
	machine := before.DeepCopy()
	if !metav1.HasAnnotation(machine.ObjectMeta, v1alpha1.JamAnnotation) || action == gate.Choose {
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1alpha1.JamAnnotation, time.Now().UTC().Format(time.RFC3339))
		// Someone else's annotation keeps its value, or it would be taken back as ours.
		if action == gate.Choose && !metav1.HasAnnotation(machine.ObjectMeta, clusterv1.DeleteMachineAnnotation) {
			metav1.SetMetaDataAnnotation(&machine.ObjectMeta, clusterv1.DeleteMachineAnnotation, v1alpha1.ChosenByServer)
		}
		if err := r.live.Patch(ctx, machine, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
			return nil, err
		}
	}
	if action == gate.Delete {
		// This deletion goes through the webhook like any other.
		return machine, r.live.Delete(ctx, machine, client.Preconditions{UID: &machine.UID})
	}
	return machine, nil
}
