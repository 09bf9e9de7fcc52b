package policy

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/internal/compare"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// FleetEnforces reports whether a FleetGate holds rollouts, rather than audits them.
func FleetEnforces(fleet *v1alpha1.FleetGate) bool {
	return fleet.Spec.Mode != v1alpha1.ModeAudit && fleet.Spec.Gate.Mode != v1alpha1.ModeAudit
}

// FleetGateOf returns the name of the FleetGate that a gate comes from. It returns false for a RolloutGate.
func FleetGateOf(gate *v1alpha1.RolloutGate) (string, bool) {
	return strings.CutPrefix(gate.Name, v1alpha1.FleetGatePrefix)
}

func fromFleet(gate *v1alpha1.RolloutGate) bool {
	_, is := FleetGateOf(gate)
	return is
}

// SelectsByNamespace reports whether a FleetGate needs the labels of namespaces.
func SelectsByNamespace(fleet v1alpha1.FleetGate) bool {
	return fleet.Spec.NamespaceSelector != nil || slices.ContainsFunc(fleet.Spec.Waves, func(w v1alpha1.Wave) bool { return w.NamespaceSelector != nil })
}

// NamespaceKeys returns the keys of the namespace labels that some FleetGates select by.
func NamespaceKeys(fleets []v1alpha1.FleetGate) sets.Set[string] {
	keys := sets.New[string]()
	add := func(selector *metav1.LabelSelector) {
		if selector == nil {
			return
		}
		keys.Insert(slices.Collect(maps.Keys(selector.MatchLabels))...)
		for _, e := range selector.MatchExpressions {
			keys.Insert(e.Key)
		}
	}
	for _, fleet := range fleets {
		add(fleet.Spec.NamespaceSelector)
		for _, w := range fleet.Spec.Waves {
			add(w.NamespaceSelector)
		}
	}
	return keys
}

// FleetSelects reports whether a FleetGate selects a Cluster, whose namespace has the given labels. The wave is empty if none matches.
func FleetSelects(fleet *v1alpha1.FleetGate, cluster model.Cluster, namespace map[string]string) (wave string, selected bool) {
	both := func(namespaces, clusters *metav1.LabelSelector) bool {
		return (namespaces == nil || matches(namespaces, namespace)) && (clusters == nil || matches(clusters, cluster.Labels))
	}
	spec := fleet.Spec
	if fleet.DeletionTimestamp != nil || !both(spec.NamespaceSelector, spec.ClusterSelector) {
		return "", false
	}
	for _, w := range spec.Waves {
		if both(w.NamespaceSelector, w.ClusterSelector) {
			return w.Name, true
		}
	}
	return "", spec.ClusterSelector != nil || len(spec.Waves) == 0
}

// GateFor returns a FleetGate's gate as if it were a RolloutGate beside the Cluster. It shares the FleetGate's lists.
func GateFor(fleet *v1alpha1.FleetGate, cluster model.Cluster) v1alpha1.RolloutGate {
	gate := v1alpha1.RolloutGate{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: cluster.Namespace, Name: v1alpha1.FleetGatePrefix + fleet.Name,
			UID: fleet.UID, Generation: fleet.Generation, CreationTimestamp: fleet.CreationTimestamp,
		},
		Spec:   fleet.Spec.Gate,
		Status: v1alpha1.RolloutGateStatus{Conditions: fleet.Status.Conditions, ObservedGeneration: fleet.Status.ObservedGeneration},
	}
	gate.Spec.ClusterName, gate.Spec.ClusterSelector, gate.Spec.Mode = cluster.Name, nil, v1alpha1.ModeAudit
	if FleetEnforces(fleet) {
		gate.Spec.Mode = v1alpha1.ModeEnforce
	}
	return gate
}

// FromFleet returns the gates that FleetGates give a Cluster, and what else they say of it. Only one FleetGate orders a Cluster,
// since two orders could wait for each other. That is the first by name which enforces, or else the first which audits.
func FromFleet(fleets []v1alpha1.FleetGate, cluster model.Cluster, namespace map[string]string) (gates []v1alpha1.RolloutGate, said model.Fleet) {
	for i := range fleets {
		fleet := &fleets[i]
		wave, selected := FleetSelects(fleet, cluster, namespace)
		if !selected {
			continue
		}
		gates = append(gates, GateFor(fleet, cluster))
		order := model.Order{FleetGate: fleet.Name, Wave: wave, Enforced: FleetEnforces(fleet)}
		if wave != "" && (said.Order.Wave == "" || cmp.Or(compare.TrueFirst(order.Enforced, said.Order.Enforced), cmp.Compare(order.FleetGate, said.Order.FleetGate)) < 0) {
			said.Order = order
		}
		if reason, paused := fleet.Annotations[v1alpha1.PausedAnnotation]; paused && order.Enforced && (said.Pause == nil || fleet.Name < said.Pause.FleetGate) {
			said.Pause = &model.Pause{Reason: reason, FleetGate: fleet.Name}
		}
	}
	return gates, said
}

// Outranks reports whether a gate is an enforcing FleetGate's, and the other one a RolloutGate, which mustn't weaken it.
func Outranks(gate, other *v1alpha1.RolloutGate) bool {
	return fromFleet(gate) && Enforces(gate) && !fromFleet(other)
}

// deciding returns the enforcing gates that come from FleetGates, or all the gates if there are none such.
// It is for the settings that don't add up, in which a tenant's gate could otherwise weaken the fleet's.
func deciding(gates []*v1alpha1.RolloutGate) []*v1alpha1.RolloutGate {
	other := func(g *v1alpha1.RolloutGate) bool { return !fromFleet(g) || !Enforces(g) }
	if ofFleet := slices.DeleteFunc(slices.Clone(gates), other); len(ofFleet) > 0 {
		return ofFleet
	}
	return gates
}

// ValidateFleet checks what the schema can't of a FleetGate's selectors and waves.
func ValidateFleet(spec v1alpha1.FleetGateSpec, path *field.Path) field.ErrorList {
	selectors := func(namespaces, clusters *metav1.LabelSelector, path *field.Path) field.ErrorList {
		var strict metavalidation.LabelSelectorValidationOptions
		return append(metavalidation.ValidateLabelSelector(namespaces, strict, path.Child("namespaceSelector")),
			metavalidation.ValidateLabelSelector(clusters, strict, path.Child("clusterSelector"))...)
	}
	errs, names := selectors(spec.NamespaceSelector, spec.ClusterSelector, path), sets.New[string]()
	for i, w := range spec.Waves {
		at := path.Child("waves").Index(i)
		errs = append(errs, selectors(w.NamespaceSelector, w.ClusterSelector, at)...)
		if names.Has(w.Name) {
			errs = append(errs, field.Duplicate(at.Child("name"), w.Name))
		}
		names.Insert(w.Name)
		if j := slices.IndexFunc(spec.Waves[:i], func(earlier v1alpha1.Wave) bool {
			return covers(earlier.NamespaceSelector, w.NamespaceSelector) && covers(earlier.ClusterSelector, w.ClusterSelector)
		}); j >= 0 {
			errs = append(errs, field.Forbidden(at, "wave "+w.Name+" can never have a Cluster, because the earlier wave "+spec.Waves[j].Name+" takes all that it selects"))
		}
	}
	return errs
}

// covers reports whether a selector plainly matches all that another does: it asks for nothing that the other doesn't.
func covers(wide, narrow *metav1.LabelSelector) bool {
	asks := func(selector *metav1.LabelSelector) (sets.Set[string], error) {
		parsed, err := metav1.LabelSelectorAsSelector(cmp.Or(selector, &metav1.LabelSelector{}))
		if err != nil {
			return nil, err
		}
		requirements, _ := parsed.Requirements()
		texts := sets.New[string]()
		for _, r := range requirements {
			texts.Insert(r.String())
		}
		return texts, nil
	}
	few, wideErr := asks(wide)
	many, narrowErr := asks(narrow)
	return wideErr == nil && narrowErr == nil && many.IsSuperset(few)
}
