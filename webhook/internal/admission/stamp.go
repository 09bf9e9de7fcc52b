package admission

import (
	"context"
	"encoding/json"
	"time"

	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/marks"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

// stamper labels a new Machine. It never refuses one: the controller backfills what it misses.
type stamper struct {
	owners  *owners
	decoder admission.Decoder
	scope   scope.Scope
}

func (s *stamper) Handle(ctx context.Context, req admission.Request) admission.Response {
	response, err := s.stamp(ctx, req)
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Admitting a Machine without its labels")
		return admission.Allowed("").WithWarnings("rollout-gate will label this Machine later: " + err.Error())
	}
	return response
}

func (s *stamper) stamp(ctx context.Context, req admission.Request) (admission.Response, error) {
	machine := &clusterv1.Machine{}
	if err := s.decoder.Decode(req, machine); err != nil {
		return admission.Response{}, err
	}
	if model.GenerationOf(machine) != 0 {
		return admission.Allowed("moved or restored with its labels"), nil
	}

	stamped := machine.DeepCopy()
	err := s.owners.transact(ctx, machine, func(ctx context.Context, cluster *inventory.Cluster, owner *inventory.Owner) error {
		if !s.scope.Includes(cluster.Cluster) {
			return nil
		}
		var set string
		if owner.ControlPlane == nil {
			_, set = inventory.ControllerOf(machine)
		}
		rollout := cluster.AssessOwner(owner, time.Now())
		birth := rollout.Birth(set)
		if !ptr.Deref(req.DryRun, false) {
			if err := owner.StoreSpec(ctx, s.owners.client, birth.Record); err != nil {
				return err
			}
		}
		marks.Apply(stamped, generation.Labels(rollout.Owner, model.Machine{Generation: birth.Generation, Version: machine.Spec.Version}), birth.Marks)
		seedMemory(stamped, rollout.AllGates.Gates)
		return nil
	})
	if err != nil {
		return admission.Response{}, err
	}

	// Both sides come from our own type, so the patch leaves alone the fields that a newer Cluster API adds.
	before, err := json.Marshal(machine)
	if err != nil {
		return admission.Response{}, err
	}
	after, err := json.Marshal(stamped)
	return admission.PatchResponseFromRaw(before, after), err
}

// seedMemory notes the gates that a Machine is born under, whose actions it must go through.
func seedMemory(machine *clusterv1.Machine, gates []*v1alpha1.RolloutGate) {
	if machine.Spec.ProviderID != "" {
		return // It is at work, and comes from a management cluster that gave it no labels.
	}
	memory := &steps.Memory{}
	memory.Meet(steps.Arrival{}, gates)
	memory.Store(machine)
}
