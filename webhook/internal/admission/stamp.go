package admission

import (
	"context"
	"encoding/json"
	"errors"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
	"github.com/rollout-gate/rollout-gate/webhook/internal/stamp"
)

// stamper labels a new Machine. It never refuses one: the controller backfills what it misses.
type stamper struct {
	owners   *owners
	decoder  admission.Decoder
	recorder events.EventRecorder
	scope    scope.Scope
}

func (s *stamper) Handle(ctx context.Context, req admission.Request) admission.Response {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var response admission.Response
	machine := &clusterv1.Machine{}
	err := s.decoder.Decode(req, machine)
	if err == nil {
		ctx = about(ctx, machine)
		response, err = s.stamp(ctx, req, machine)
	}
	if err != nil {
		ctrl.LoggerFrom(ctx).Error(err, "Admitting a Machine without its labels")
		return admission.Allowed("").WithWarnings("rollout-gate will label this Machine later: " + err.Error())
	}
	return response
}

func (s *stamper) stamp(ctx context.Context, req admission.Request, machine *clusterv1.Machine) (admission.Response, error) {
	labelled, adopted := model.GenerationOf(machine) != 0, machine.Spec.ProviderID != "" && model.PlacementOf(machine).Outcome == ""
	if labelled && !adopted {
		return admission.Allowed("moved or restored with its labels"), nil
	}

	readInfra := sync.OnceValues(func() (model.InfraMachine, error) {
		infra, _, err := inventory.ReadInfraMachine(ctx, s.owners.client, machine, placement.Rule{}) // Its labels need no rule.
		return infra, err
	})
	var infra model.InfraMachine
	if kind, _ := inventory.ControllerOf(machine); kind != "" && kind != v1alpha1.KindMachineSet && !labelled {
		infra, _ = readInfra() // label reports the error, if the Machine is ours.
	}

	stamped := machine.DeepCopy()
	err := s.transact(ctx, machine, infra.Generation, func(ctx context.Context, a assessed) error {
		if !s.scope.Includes(a.cluster.Cluster) {
			return nil
		}
		if adopted { // Its new creationTimestamp would make it look as if it had missed its group.
			stamp.SetPlacement(stamped, model.Placement{Outcome: v1alpha1.PlacementAdopted})
		}
		if labelled {
			return nil
		}
		return s.label(ctx, a, stamped, readInfra, ptr.Deref(req.DryRun, false))
	})
	if err != nil {
		return admission.Response{}, err
	}
	before, beforeErr := stampable(machine)
	after, err := stampable(stamped)
	return admission.PatchResponseFromRaw(before, after), errors.Join(beforeErr, err)
}

// stampable encodes the fields that the stamper changes. So the patch is quick to work out, and leaves alone those that a newer Cluster API adds.
func stampable(machine *clusterv1.Machine) ([]byte, error) {
	return json.Marshal(clusterv1.Machine{
		ObjectMeta: metav1.ObjectMeta{Name: "-", Labels: machine.Labels, Annotations: machine.Annotations}, // An empty one would be left out.
		Spec:       clusterv1.MachineSpec{ClusterName: "-", ReadinessGates: machine.Spec.ReadinessGates},
	})
}

// label gives a Machine the generation and group of its InfraMachine, or else those that it would have got.
func (s *stamper) label(ctx context.Context, a assessed, machine *clusterv1.Machine, readInfra func() (model.InfraMachine, error), dryRun bool) error {
	owner, rollout := a.owner, a.rollout
	var infra model.InfraMachine
	// A MachineDeployment's MachineSet has one generation for good, so the record tells. Another owner
	// may have changed since it made the InfraMachine.
	if !rollout.Owner.SetPerTemplate || rollout.Placement().Applying() {
		var err error
		if infra, err = readInfra(); err != nil {
			return err
		}
	}
	m := model.Machine{Generation: infra.Generation, Group: infra.Group, Version: machine.Spec.Version}
	if m.Generation == 0 {
		g, _, err := s.place(ctx, a, machine, dryRun)
		if err != nil {
			return err
		}
		m.Generation, m.Group = g.Number, g.PlacementGroup
	} else {
		stamp.SetPlacement(machine, infra.Placement)
	}
	if !dryRun && generation.IsFirst(rollout.Owner, m.Generation) {
		if err := s.vouch(ctx, owner, machine, m.Generation); err != nil {
			return err
		}
	}
	stamp.Apply(machine, generation.Labels(rollout.Owner, m), rollout.BornWith(setOf(machine), m.Generation))
	seedMemory(machine, rollout.AllGates.Gates)
	return nil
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
