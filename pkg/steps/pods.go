package steps

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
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
		where, options = "on the Node", append(options, client.MatchingFields{podstate.NodeField: r.node.Name})
	case r.step.Phase == BeforeDelete:
		where = "on the other Nodes"
	}
	matching, err := podstate.List(ctx, r.Workload.Cached, options...)
	if err != nil {
		return errored(err)
	}

	var ready, unready []result
	for _, pod := range matching {
		if p.Scope == v1alpha1.PodsScopeCluster && !r.staying(pod.Spec.NodeName) {
			continue
		}
		minReady, err := minReadyOf(ctx, r, pod)
		if err != nil {
			return errored(err)
		}
		if res := r.judgePod("Pod "+string(nameOf(pod)), pod, minReady); res.state <= Soaks {
			ready = append(ready, res)
		} else {
			unready = append(unready, res)
		}
	}
	wanted := max(int(p.AtLeast), 1)
	if len(ready) < wanted {
		tally := fmt.Sprintf("%d Ready Pods match %q %s, want %d", len(ready), selector.String(), where, wanted)
		if len(unready) == 0 {
			return r.absent("%s", tally)
		}
		res := slices.MaxFunc(unready, bySeverity)
		res.why = tally + "; " + res.why
		return res
	}
	slices.SortStableFunc(ready, func(a, b result) int { return cmp.Or(bySeverity(a, b), a.since.Compare(b.since)) })
	res := ready[wanted-1]
	if p.Scope == v1alpha1.PodsScopeCluster {
		res.since = time.Time{} // In the whole cluster, Pods take over from each other with no break.
	}
	return res
}

// minReadyOf returns the minReadySeconds of a Pod's controller, where they can matter.
func minReadyOf(ctx context.Context, r *run, pod *corev1.Pod) (time.Duration, error) {
	if stableFor := r.step.stableFor(); stableFor == 0 || !r.OnTrial && podstate.RecoversAt(pod, stableFor).IsZero() {
		return 0, nil
	}
	daemons, replicas, stateful := &appsv1.DaemonSet{}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}
	for kind, controller := range map[string]client.Object{"DaemonSet": daemons, "ReplicaSet": replicas, "StatefulSet": stateful} {
		if key, ok := podstate.ControllerOf(pod, kind); ok {
			if err := r.Workload.Cached.Get(ctx, key, controller); baseline.IgnoreAbsent(err) != nil {
				return 0, err
			}
		}
	}
	return time.Duration(max(daemons.Spec.MinReadySeconds, replicas.Spec.MinReadySeconds, stateful.Spec.MinReadySeconds)) * time.Second, nil
}
