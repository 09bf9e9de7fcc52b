package baseline

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// liveCondition is the kind of the trait that something keeps a condition up to date.
const liveCondition v1alpha1.DifferenceKind = "live-condition"

// heartbeat is three times the period of the kubelet and of node-problem-detector. A condition with an older heartbeat
// may be left over from a program that is gone, which no new Node will ever run.
const heartbeat = 15 * time.Minute

// trait is one thing that a Node has.
type trait struct {
	kind v1alpha1.DifferenceKind
	name string
}

func (t trait) String() string { return string(t.kind.Named(t.name)) }

func (b *Baseline) traitsOf(ctx context.Context, node *corev1.Node, pods []*corev1.Pod, from Source) (sets.Set[trait], error) {
	traits := sets.New[trait]()
	add := func(kind v1alpha1.DifferenceKind, names ...string) {
		for _, name := range names {
			if name != "" {
				traits.Insert(trait{kind, name})
			}
		}
	}
	for _, pod := range pods {
		daemon, static := podstate.DaemonSetOf(pod), podstate.StaticName(pod)
		if (daemon != "" || static != "") && from.works(pod) {
			add(v1alpha1.DifferenceDaemonSet, string(daemon))
			add(v1alpha1.DifferenceStaticPod, string(static))
		}
	}
	for _, taint := range closingTaints(node) {
		add(v1alpha1.DifferenceTaint, taintName(taint))
	}
	for _, c := range node.Status.Conditions {
		// Cluster API itself looks at Ready.
		if c.Type == corev1.NodeReady || c.Status == corev1.ConditionUnknown {
			continue
		}
		add(v1alpha1.DifferenceCondition, string(c.Type)+"="+string(c.Status))
		if from.Now.Sub(c.LastHeartbeatTime.Time) < heartbeat {
			add(liveCondition, string(c.Type))
		}
	}
	add(v1alpha1.DifferenceResource, extendedResources(node)...)

	drivers, driversErr := CSIDrivers(ctx, b.workload, node.Name)
	add(v1alpha1.DifferenceCSI, drivers...)
	devices, devicesErr := b.devices()
	add(v1alpha1.DifferenceDRA, devices[node.Name]...)
	return traits, cmp.Or(driversErr, devicesErr)
}

func (b *Baseline) has(t trait) bool {
	pods, names := b.listOf(t.kind)
	if pods != nil {
		return slices.Contains(*pods, v1alpha1.NamespacedName(t.name))
	}
	return slices.Contains(*names, t.name)
}

func (b *Baseline) add(t trait) {
	if pods, names := b.listOf(t.kind); pods != nil {
		insert(pods, v1alpha1.NamespacedName(t.name))
	} else {
		insert(names, t.name)
	}
}

func insert[T cmp.Ordered](sorted *[]T, item T) {
	at, _ := slices.BinarySearch(*sorted, item)
	*sorted = slices.Insert(*sorted, at, item)
}

// listOf returns the stored list for a kind of trait. One of the two results is nil.
func (b *Baseline) listOf(kind v1alpha1.DifferenceKind) (pods *[]v1alpha1.NamespacedName, names *[]string) {
	switch kind {
	case v1alpha1.DifferenceDaemonSet:
		return &b.DaemonSets, nil
	case v1alpha1.DifferenceStaticPod:
		return &b.StaticPods, nil
	case v1alpha1.DifferenceCSI:
		return nil, &b.CSIDrivers
	case v1alpha1.DifferenceResource:
		return nil, &b.Resources
	case v1alpha1.DifferenceDRA:
		return nil, &b.DRADrivers
	case v1alpha1.DifferenceTaint:
		return nil, &b.Taints
	case v1alpha1.DifferenceCondition:
		return nil, &b.Conditions
	default:
		return nil, &b.LiveConditions
	}
}
