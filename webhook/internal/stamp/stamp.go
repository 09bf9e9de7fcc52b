// Package stamp writes the gate's decisions onto a Machine as labels, annotations and a readiness gate.
package stamp

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Apply makes a Machine carry these labels, and exactly this stamp.
func Apply(machine *clusterv1.Machine, labels map[string]string, want gate.Stamp) {
	for key, value := range labels {
		metav1.SetMetaDataLabel(&machine.ObjectMeta, key, value)
	}
	machine.Labels = with(machine.Labels, v1alpha1.GuardedLabel, "true", want.Guarded)
	machine.Labels = with(machine.Labels, v1alpha1.AuditedLabel, "true", want.Audited)
	SetInOutage(machine, want.InOutage)
	machine.Labels = with(machine.Labels, v1alpha1.RoleLabel, string(want.Role), want.Role != "")
	machine.Annotations = with(machine.Annotations, v1alpha1.ServedAnnotation, "true", want.Served)
	seen := want.Lapses.OverrideSeen
	machine.Annotations = with(machine.Annotations, v1alpha1.OverrideSeenAnnotation, string(seen), seen != "")
	if want.Lapses.Override {
		delete(machine.Annotations, v1alpha1.OverrideAnnotation)
	}
	if want.Lapses.Choice {
		delete(machine.Annotations, clusterv1.DeleteMachineAnnotation)
		delete(machine.Annotations, v1alpha1.JamAnnotation)
	}

	switch has := slices.ContainsFunc(machine.Spec.ReadinessGates, model.IsOurReadinessGate); {
	case want.HasReadinessGate && !has:
		machine.Spec.ReadinessGates = append(machine.Spec.ReadinessGates, clusterv1.MachineReadinessGate{ConditionType: v1alpha1.PassedCondition})
	case !want.HasReadinessGate && has:
		machine.Spec.ReadinessGates = slices.DeleteFunc(machine.Spec.ReadinessGates, model.IsOurReadinessGate)
		if len(machine.Spec.ReadinessGates) == 0 {
			machine.Spec.ReadinessGates = nil // The schema refuses an empty list.
		}
	}
}

// SetInOutage makes a Machine or a MachineSet carry this value of the label, or none.
func SetInOutage(object metav1.Object, value v1alpha1.InOutage) {
	object.SetLabels(with(object.GetLabels(), v1alpha1.InOutageLabel, string(value), value != ""))
}

// SetPlacement notes on a Machine or an InfraMachine what became of the placement field, if that is known.
func SetPlacement(object metav1.Object, p model.Placement) {
	if p.Outcome != "" {
		object.SetLabels(with(object.GetLabels(), v1alpha1.PlacementLabel, string(p.Outcome), true))
	}
	if p.Error != "" {
		object.SetAnnotations(with(object.GetAnnotations(), v1alpha1.PlacementErrorAnnotation, p.Error, true))
	}
}

func with(entries map[string]string, key, value string, wanted bool) map[string]string {
	if !wanted {
		delete(entries, key)
		return entries
	}
	if entries == nil {
		entries = map[string]string{}
	}
	entries[key] = value
	return entries
}
