package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// label marks the object that has the version as guarded or audited, which the version webhooks select on.
// That is the Cluster if it has a topology, and else its control plane. The other one loses those labels.
func (r *reconciler) label(ctx context.Context, v inventory.Versioned, now time.Time) error {
	plan := v.Plan(now)
	if plan.Mode() == "" && plan.ControlPlane.CAPIPaused {
		return nil // In a move, the gate may arrive after its Cluster.
	}
	source, _ := v.Source()
	var errs []error
	for _, object := range versionedObjects(v) {
		var mode v1alpha1.Mode
		if object == source {
			mode = plan.Mode()
		}
		errs = append(errs, r.setMode(ctx, object, mode))
	}
	return errors.Join(errs...)
}

// setMode patches only our two labels. It takes no lock, which would often fail: these objects' status changes all the time.
func (r *reconciler) setMode(ctx context.Context, object client.Object, mode v1alpha1.Mode) error {
	changes := map[string]*string{}
	for key, wanted := range map[string]bool{v1alpha1.GuardedLabel: mode == v1alpha1.ModeEnforce, v1alpha1.AuditedLabel: mode == v1alpha1.ModeAudit} {
		switch value, has := object.GetLabels()[key]; {
		case wanted && value != "true":
			changes[key] = new("true")
		case !wanted && has:
			changes[key] = nil
		}
	}
	if len(changes) == 0 {
		return nil
	}
	patch, _ := json.Marshal(map[string]map[string]map[string]*string{"metadata": {"labels": changes}}) // Strings always encode.
	if err := r.live.Patch(ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("labelling %s for the version's webhook: %w", object.GetName(), err)
	}
	return nil
}
