package upgrade

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// label puts the object that has the version under the webhook of its gates' mode, and takes the other out.
func (c *check) label(ctx context.Context, v inventory.Versioned) error {
	plan := v.Plan(c.now)
	if plan.Mode() == "" && plan.ControlPlane.CAPIPaused {
		return nil // In a move, the gate may arrive after its Cluster.
	}
	source, _ := v.Source()
	var errs []error
	for _, object := range []client.Object{v.Cluster.Cluster, v.ControlPlane.Object()} {
		var mode v1alpha1.Mode
		if object == source {
			mode = plan.Mode()
		}
		errs = append(errs, c.setMode(ctx, object, mode))
	}
	return errors.Join(errs...)
}

// setMode names only our two labels, so it needs no lock on an object whose status changes all the time.
func (c *check) setMode(ctx context.Context, object client.Object, mode v1alpha1.Mode) error {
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
	if err := c.live.Patch(ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("labelling %s for the version's webhook: %w", object.GetName(), err)
	}
	return nil
}
