package cleanup

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
	"github.com/rollout-gate/rollout-gate/pkg/owner/workers"
)

// Stamp is one thing that the server leaves on objects.
type Stamp struct {
	// Name follows "rollout-gate has left".
	Name string
	// Harm says what the stamp does once there is no server. It is empty for a stamp that nothing acts on.
	Harm string

	kinds  []schema.GroupVersionKind
	place  place
	remove func(client.Object)
}

// place says which write removes a Stamp.
type place int

const (
	inObject place = iota
	inStatus
	// onNode is in a workload cluster. The Machine only tells of it, until the Node is clean.
	onNode
)

var (
	machineKind = clusterv1.GroupVersion.WithKind("Machine")
	setKind     = clusterv1.GroupVersion.WithKind("MachineSet")
	poolKind    = clusterv1.GroupVersion.WithKind("MachineDeployment")
	clusterKind = clusterv1.GroupVersion.WithKind("Cluster")
	recordKind  = v1alpha1.GroupVersion.WithKind("MachineRollout")
	gateKind    = v1alpha1.GroupVersion.WithKind("RolloutGate")
	fleetKind   = v1alpha1.GroupVersion.WithKind("FleetGate")
)

// stamps is all that the server leaves on objects, in the order of removal. Uninstalling, doctor's
// search for leftovers and the role of the chart's Job all follow from this list.
var stamps = []Stamp{
	{
		Name:  "a readiness gate",
		Harm:  "A worker that had not passed never becomes available.",
		kinds: []schema.GroupVersionKind{machineKind},
		remove: of(func(m *clusterv1.Machine) {
			m.Spec.ReadinessGates = slices.DeleteFunc(m.Spec.ReadinessGates, model.IsOurReadinessGate)
		}),
	},
	{
		Name:  "a cordon or other stamps for the Node",
		Harm:  "Such a Node may take no Pods, and no autoscaler may remove it.",
		kinds: []schema.GroupVersionKind{machineKind},
		place: onNode,
		remove: of(func(m *clusterv1.Machine) {
			if hasStampedNode(m) {
				delete(m.Annotations, v1alpha1.StepsAnnotation)
			}
		}),
	},
	{
		Name:  "the annotation " + clusterv1.DeleteMachineAnnotation,
		Harm:  "The next scale-down takes such a Machine first.",
		kinds: []schema.GroupVersionKind{machineKind},
		remove: of(func(m *clusterv1.Machine) {
			// No server will take these back. The choice of an undo stays: without it, Cluster API might remove an original Machine.
			if by := m.Annotations[clusterv1.DeleteMachineAnnotation]; by == v1alpha1.ChosenByServer || by == v1alpha1.ChosenByOverride {
				delete(m.Annotations, clusterv1.DeleteMachineAnnotation)
			}
		}),
	},
	{
		Name:   "spec.paused",
		Harm:   "Such a pool waited for its wave, and never rolls out or is repaired.",
		kinds:  []schema.GroupVersionKind{poolKind},
		remove: of(workers.LiftHold),
	},
	{
		// A stamp that is recognized by a label or an annotation of ours must come before this one.
		Name:   "labels and annotations",
		kinds:  append([]schema.GroupVersionKind{machineKind, setKind, clusterKind}, controlPlaneKinds()...),
		remove: removeKeys,
	},
	{
		Name:   "the condition " + v1alpha1.PassedCondition,
		kinds:  []schema.GroupVersionKind{machineKind},
		place:  inStatus,
		remove: of(func(m *clusterv1.Machine) { meta.RemoveStatusCondition(&m.Status.Conditions, v1alpha1.PassedCondition) }),
	},
	{
		// "kubectl get machinerollouts" would show a hold for ever. The history stays.
		Name:  "a phase",
		kinds: []schema.GroupVersionKind{recordKind},
		place: inStatus,
		remove: of(func(r *v1alpha1.MachineRollout) {
			r.Status = v1alpha1.MachineRolloutStatus{Generation: r.Status.Generation, History: r.Status.History, Audit: r.Status.Audit}
		}),
	},
	{
		// A gate would show a hold for ever. The FleetRollout keeps a FleetGate's history.
		Name:  "a status",
		kinds: []schema.GroupVersionKind{gateKind, fleetKind},
		place: inStatus,
		remove: func(object client.Object) {
			switch gate := object.(type) {
			case *v1alpha1.RolloutGate:
				gate.Status = v1alpha1.RolloutGateStatus{Conditions: uninstalled(gate.Status.Conditions)}
			case *v1alpha1.FleetGate:
				gate.Status = v1alpha1.FleetGateStatus{Conditions: uninstalled(gate.Status.Conditions)}
			}
		},
	},
}

// uninstalled returns the conditions of a gate with no server. With none at all, Argo CD and Flux would wait for a server for ever.
func uninstalled(conditions []metav1.Condition) []metav1.Condition {
	conditions = slices.DeleteFunc(conditions, func(c metav1.Condition) bool { return c.Reason != v1alpha1.UninstalledReason })
	for _, kind := range []string{v1alpha1.ReadyCondition, v1alpha1.SettledCondition} {
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type: kind, Status: metav1.ConditionUnknown, Reason: v1alpha1.UninstalledReason, Message: "rollout-gate is uninstalled, so this gate holds nothing",
		})
	}
	return conditions
}

// of lets a Stamp of one kind use that kind's type.
func of[T client.Object](remove func(T)) func(client.Object) {
	return func(object client.Object) { remove(object.(T)) }
}

func controlPlaneKinds() (kinds []schema.GroupVersionKind) {
	for _, provider := range controlplane.Providers {
		kinds = append(kinds, provider.Kind)
	}
	return kinds
}

// kept are the keys under rollout-gate.io/ that outlast an uninstall: what a Machine is, and what people wrote.
// Every other one is a stamp, also one of a server that is newer than this program.
var kept = []string{
	v1alpha1.GenerationLabel, v1alpha1.PlacementGroupLabel, v1alpha1.PlacementLabel, v1alpha1.PlacementErrorAnnotation,
	v1alpha1.OverrideAnnotation, v1alpha1.PausedAnnotation, v1alpha1.PrepareVersionAnnotation, v1alpha1.OverrideVersionAnnotation,
	v1alpha1.ChangeAnnotation,
}

func removeKeys(object client.Object) {
	machine, isMachine := object.(*clusterv1.Machine)
	tellsOfNode := isMachine && hasStampedNode(machine)
	isStamp := func(key, _ string) bool {
		ours := strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || strings.HasPrefix(key, v1alpha1.WaitingLabelPrefix)
		return ours && !slices.Contains(kept, key) && (key != v1alpha1.StepsAnnotation || !tellsOfNode)
	}
	maps.DeleteFunc(object.GetLabels(), isStamp)
	maps.DeleteFunc(object.GetAnnotations(), isStamp)
}

// stampedKinds returns each kind that can have a Stamp.
func stampedKinds() (kinds []schema.GroupVersionKind) {
	for _, stamp := range stamps {
		for _, kind := range stamp.kinds {
			if !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// stampsOf returns the Stamps that an object of a kind can have in these places.
func stampsOf(kind schema.GroupVersionKind, places ...place) []Stamp {
	return slices.DeleteFunc(slices.Clone(stamps), func(s Stamp) bool { return !slices.Contains(s.kinds, kind) || !slices.Contains(places, s.place) })
}

// without returns a copy of an object with none of these Stamps, and whether the object has any of them.
func without(object client.Object, unwanted ...Stamp) (client.Object, bool) {
	clean := object.DeepCopyObject().(client.Object)
	for _, stamp := range unwanted {
		stamp.remove(clean)
	}
	return clean, !equality.Semantic.DeepEqual(object, clean)
}
