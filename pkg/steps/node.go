package steps

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

// AutoscalerTaint is on a Node that the autoscaler is removing.
const AutoscalerTaint = "ToBeDeletedByClusterAutoscaler"

type nodeState struct{ *v1alpha1.NodeStep }

func (n nodeState) validate(phase Phase, path *field.Path) field.ErrorList {
	if len(n.Conditions)+len(n.Labels)+len(n.Annotations)+len(n.WithoutTaints) == 0 {
		return field.ErrorList{field.Required(path, "set conditions, labels, annotations or withoutTaints")}
	}
	return slices.Concat(
		onlyIn(phase, path, machinePhases...),
		metavalidation.ValidateLabels(n.Labels, path.Child("labels")),
		apivalidation.ValidateAnnotations(n.Annotations, path.Child("annotations")),
		validateKeys(n.WithoutTaints, path.Child("withoutTaints")),
	)
}

func (nodeState) callsAgent() {}

func (n nodeState) claims() claim {
	checked := named(v1alpha1.DifferenceTaint, n.WithoutTaints)
	for _, c := range n.Conditions {
		checked = append(checked, v1alpha1.DifferenceCondition.Named(c.Type))
	}
	return claim{checked: checked}
}

func (n nodeState) keepsClosed(node *corev1.Node) bool {
	return len(taintsAmong(node, n.WithoutTaints))+len(mismatches("label", node.Labels, n.Labels)) > 0
}

func (n nodeState) check(_ context.Context, r *run) result {
	var problems []string
	var since time.Time
	for _, want := range n.Conditions {
		have, status := baseline.Condition(r.node, corev1.NodeConditionType(want.Type)), string(cmp.Or(want.Status, metav1.ConditionTrue))
		if string(have.Status) != status {
			problems = append(problems, fmt.Sprintf("condition %s is %s, want %s", want.Type, cmp.Or(have.Status, "missing"), status))
		}
		since = latest(since, have.LastTransitionTime.Time)
	}
	problems = append(problems, mismatches("label", r.node.Labels, n.Labels)...)
	problems = append(problems, mismatches("annotation", r.node.Annotations, n.Annotations)...)
	for _, key := range taintsAmong(r.node, n.WithoutTaints) {
		problems = append(problems, fmt.Sprintf("taint %s is still on the Node", key))
	}
	res := worstOf(r.absent, problems)
	res.since, res.awaitsAgent = since, !res.passes()
	return res
}

func mismatches(what string, have, want map[string]string) []string {
	var problems []string
	for _, key := range slices.Sorted(maps.Keys(want)) {
		if value, ok := have[key]; !ok {
			problems = append(problems, fmt.Sprintf("%s %s is missing, want %.100q", what, key, want[key]))
		} else if value != want[key] {
			problems = append(problems, fmt.Sprintf("%s %s is %.100q, want %.100q", what, key, value, want[key]))
		}
	}
	return problems
}

// taintsAmong returns those of the keys that a Node is tainted with.
func taintsAmong(node *corev1.Node, keys []string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return !slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == key })
	})
}
