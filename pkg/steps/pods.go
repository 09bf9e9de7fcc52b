package steps

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

type pods struct{ *v1alpha1.PodsStep }

func (p pods) validate(phase Phase, path *field.Path) field.ErrorList {
	errs := validateSelector(&p.Selector, path.Child("selector"))
	if phase == BeforeUpgrade && p.Scope != v1alpha1.PodsScopeCluster {
		errs = append(errs, field.Invalid(path.Child("scope"), p.Scope, "must be Cluster in beforeUpgrade, which has no Node"))
	}
	return errs
}

func (p pods) check(ctx context.Context, r *run) result {
	selector, err := metav1.LabelSelectorAsSelector(&p.Selector)
	if err != nil {
		return errored(err)
	}
	options := []client.ListOption{client.InNamespace(p.Namespace), client.MatchingLabelsSelector{Selector: selector}}
	where := "in the cluster"
	switch {
	case p.Scope != v1alpha1.PodsScopeCluster:
		where, options = "on the Node", append(options, client.MatchingFields{PodNodeField: r.node.Name})
	case r.step.Phase == BeforeDelete:
		where = "on the other Nodes"
	}
	var list corev1.PodList
	if err := r.Workload.Cached.List(ctx, &list, options...); err != nil {
		return errored(err)
	}

	var ready, unready []corev1.Pod
	for _, pod := range list.Items {
		switch {
		case p.Scope == v1alpha1.PodsScopeCluster && !r.staying(pod.Spec.NodeName):
		case podReady(pod):
			ready = append(ready, pod)
		default:
			unready = append(unready, pod)
		}
	}
	wanted := max(int(p.AtLeast), 1)
	if len(ready) >= wanted {
		slices.SortFunc(ready, func(a, b corev1.Pod) int { return readySince(a).Compare(readySince(b)) })
		res := holds()
		// In the whole cluster, Pods take over from each other with no break.
		if p.Scope != v1alpha1.PodsScopeCluster {
			res.since = readySince(ready[wanted-1])
		}
		return res
	}
	res := failed("%d Ready Pods match %q %s, %d wanted", len(ready), selector.String(), where, wanted)
	if len(unready) > 0 {
		res.why += " (" + whyNotReady(unready) + ")"
	}
	return res
}
