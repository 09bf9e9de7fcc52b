package rollout

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"k8s.io/klog/v2"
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

// touch changes a Machine or a MachineSet, which is the only thing that wakes the controller of its owner.
func (r *reconciler) touch(ctx context.Context, object client.Object) error {
	touched := object.DeepCopyObject().(client.Object)
	touched.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{v1alpha1.ReleasedAnnotation: time.Now().UTC().Format(time.RFC3339Nano)}))
	// The request is already on record as released, so no later reconcile would try again.
	err := retry.OnError(retry.DefaultBackoff, func(err error) bool { return !apierrors.IsNotFound(err) }, func() error {
		return r.live.Patch(ctx, touched, client.MergeFrom(object))
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("waking the owner of %s: %w", object.GetName(), err)
	}
	return nil
}
