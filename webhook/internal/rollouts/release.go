package rollouts

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// release wakes the caller of a denied deletion, which by now retries only every few minutes.
func (r *reconciler) release(ctx context.Context, owner *inventory.Owner, name string) error {
	machine := owner.Machine(name)
	if err := r.touch(ctx, machine); err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Released a Machine", "Machine", klog.KObj(machine))
	r.recorder.Eventf(owner.Record, machine, corev1.EventTypeNormal, "Released", "Release", "No longer holding %s", name)
	return nil
}

// touch changes a Machine, which is the only thing that wakes its control plane or MachineSet.
func (r *reconciler) touch(ctx context.Context, machine *clusterv1.Machine) error {
	touched := machine.DeepCopy()
	metav1.SetMetaDataAnnotation(&touched.ObjectMeta, v1alpha1.ReleasedAnnotation, time.Now().UTC().Format(time.RFC3339Nano))
	// The request is already on record as released, so no later reconcile would try again.
	err := retry.OnError(retry.DefaultBackoff, func(err error) bool { return !apierrors.IsNotFound(err) }, func() error {
		return r.live.Patch(ctx, touched, client.MergeFrom(machine))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("waking the owner of Machine %s: %w", machine.Name, err)
	}
	return nil
}
