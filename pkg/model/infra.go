package model

import (
	"cmp"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// InfraMachine is what the decisions need of an InfraMachine.
type InfraMachine struct {
	// Ours is false when it can't be read, or belongs to another Machine. All else is then zero.
	Ours bool
	// Generation, Group and Placement are what its labels say: zero when it has none.
	Generation int64
	Group      string
	Placement  Placement
	// Chosen is true when its own fields choose a group, and LivesIn is that group if they do so by name.
	Chosen  bool
	LivesIn string
}

// Placement is what became of an InfraMachine's own placement field.
type Placement struct {
	Outcome v1alpha1.PlacementOutcome
	// Error is why a group was missed. It is empty if the webhook wasn't there to write it.
	Error string
}

// Settled reports whether the InfraMachine was labelled and judged, so that it needn't be read again.
func (p Placement) Settled() bool { return p.Outcome != "" && p.Outcome != v1alpha1.PlacementAdopted }

// PlacementOf reads the outcome that a Machine or an InfraMachine carries.
func PlacementOf(object metav1.Object) Placement {
	return Placement{
		Outcome: v1alpha1.PlacementOutcome(object.GetLabels()[v1alpha1.PlacementLabel]),
		Error:   object.GetAnnotations()[v1alpha1.PlacementErrorAnnotation],
	}
}

// Labelled reports whether a Machine has its generation and its group.
func Labelled(m metav1.Object) bool {
	return GenerationOf(m) != 0 && m.GetLabels()[v1alpha1.PlacementGroupLabel] != ""
}

// agreeWith gives a Machine that missed the webhook what its InfraMachine got a moment earlier.
func (m *Machine) agreeWith(infra InfraMachine) {
	m.Generation, m.LivesIn = cmp.Or(m.Generation, infra.Generation), infra.LivesIn
	if m.Generation == infra.Generation {
		m.Group = cmp.Or(m.Group, infra.Group)
	}
}
