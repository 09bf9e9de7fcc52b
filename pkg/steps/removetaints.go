package steps

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

type removeTaints struct{ *v1alpha1.RemoveTaintsStep }

func (removeTaints) acts() bool { return true }

func (removeTaints) essential() {}

func (t removeTaints) validate(phase Phase, path *field.Path) field.ErrorList {
	return append(onlyIn(phase, path, AfterCreate), validateKeys(t.Keys, path.Child("keys"))...)
}

func (t removeTaints) claims() claim {
	return claim{checked: named(v1alpha1.DifferenceTaint, t.Keys)}
}

func (t removeTaints) keepsClosed(node *corev1.Node) bool { return len(taintsAmong(node, t.Keys)) > 0 }

// check passes only once the cache shows the taints gone, so the steps before it have seen the Node without them.
func (t removeTaints) check(ctx context.Context, r *run) result {
	present := strings.Join(taintsAmong(r.node, t.Keys), ", ")
	if present == "" {
		return passes()
	}
	lifted := r.node.DeepCopy()
	lifted.Spec.Taints = slices.DeleteFunc(lifted.Spec.Taints, func(taint corev1.Taint) bool { return slices.Contains(t.Keys, taint.Key) })
	// A patch replaces the whole list, so without the lock it would undo another writer's change.
	// After a conflict, that change brings the next check.
	err := r.Workload.Live.Patch(ctx, lifted, client.MergeFromWithOptions(r.node, client.MergeFromWithOptimisticLock{}))
	if err != nil && !apierrors.IsConflict(err) {
		return errored(fmt.Errorf("can't lift %s: %w", present, Stable(err)))
	}
	return unknown("lifting %s", present).after(errorRetry)
}
