package steps

import (
	"cmp"
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// LikeOldNodes reports whether the step asks for what works on the old Nodes.
func (s Step) LikeOldNodes() bool {
	k, ok := s.kind.(interface{ likeOldNodes() bool })
	return ok && k.likeOldNodes()
}

// Infer finds what works on more than half of some Nodes. One that is gone or not Ready has no say.
func Infer(ctx context.Context, workload client.Reader, nodes []string) (v1alpha1.OldNodes, error) {
	var daemons []v1alpha1.NamespacedName
	var drivers, extended []string
	voters := 0
	for _, name := range nodes {
		node := &corev1.Node{}
		if err := workload.Get(ctx, client.ObjectKey{Name: name}, node); apierrors.IsNotFound(err) {
			continue
		} else if err != nil {
			return v1alpha1.OldNodes{}, err
		}
		if nodeCondition(node, string(corev1.NodeReady)).Status != corev1.ConditionTrue {
			continue
		}
		working, err := workingDaemons(ctx, workload, name)
		if err != nil {
			return v1alpha1.OldNodes{}, err
		}
		registered, err := registeredDrivers(ctx, workload, name)
		if err != nil {
			return v1alpha1.OldNodes{}, err
		}
		voters++
		daemons, drivers, extended = append(daemons, working...), append(drivers, registered...), append(extended, extendedResources(node)...)
	}
	return v1alpha1.OldNodes{
		DaemonSets: majority(daemons, voters),
		CSIDrivers: majority(drivers, voters),
		Resources:  majority(extended, voters),
	}, nil
}

func workingDaemons(ctx context.Context, workload client.Reader, node string) ([]v1alpha1.NamespacedName, error) {
	onNode, err := podsOn(ctx, workload, node)
	var working []v1alpha1.NamespacedName
	for _, pod := range onNode {
		if name := daemonSetOf(&pod); name != "" && podReady(pod) && !slices.Contains(working, name) {
			working = append(working, name)
		}
	}
	return working, err
}

func majority[T cmp.Ordered](votes []T, voters int) []T {
	tally := map[T]int{}
	var winners []T
	for _, vote := range votes {
		if tally[vote]++; tally[vote] == voters/2+1 {
			winners = append(winners, vote)
		}
	}
	slices.Sort(winners)
	return winners
}
