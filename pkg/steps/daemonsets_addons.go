package steps

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// versionOf returns the version label of the Nodes that an add-on's DaemonSet is for, or "" for any other DaemonSet.
func versionOf(set *appsv1.DaemonSet) string {
	if set == nil || set.Labels[v1alpha1.AddonLabel] == "" {
		return ""
	}
	return set.Labels[v1alpha1.AddonVersionLabel]
}

// baseName is kube-system/kube-proxy for kubeadm's DaemonSet, and for each version's.
func baseName(set *appsv1.DaemonSet) v1alpha1.NamespacedName {
	if base := set.Annotations[v1alpha1.AddonBaseNameAnnotation]; base != "" && versionOf(set) != "" {
		return namespacedName(set.Namespace, base)
	}
	return namespacedName(set.Namespace, set.Name)
}

// among reports whether a DaemonSet is named, with its version or without.
func among(list []v1alpha1.NamespacedName, set *appsv1.DaemonSet) bool {
	return slices.Contains(list, namespacedName(set.Namespace, set.Name)) || slices.Contains(list, baseName(set))
}

// withVersion returns the Node as it is once it has a version label.
func withVersion(node *corev1.Node, version string) *corev1.Node {
	if version == "" || node.Labels[v1alpha1.NodeVersionLabel] == version {
		return node
	}
	node = node.DeepCopy()
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.NodeVersionLabel, version)
	return node
}

// succeeded reports whether nothing is missing for want of another version's DaemonSet: the Node
// wouldn't run it anyway, or has one to take its place, or no gate means to make one.
func (v daemonView) succeeded(ctx context.Context, r *run, other *appsv1.DaemonSet) (bool, error) {
	if !runsOn(ctx, other, withVersion(v.node, versionOf(other)), false) {
		return true, nil
	}
	addon := other.Labels[v1alpha1.AddonLabel]
	for _, set := range v.existing {
		sibling := versionOf(set) == v.version && set.Labels[v1alpha1.AddonLabel] == addon
		if sibling || baseName(set) == baseName(other) && runsOn(ctx, set, v.node, false) {
			return true, nil
		}
	}
	var gates v1alpha1.RolloutGateList
	if err := r.engine.Management.List(ctx, &gates, client.InNamespace(r.Cluster.Namespace)); err != nil {
		return false, fmt.Errorf("can't read RolloutGates: %w", err)
	}
	cluster := model.Cluster{Namespace: r.Cluster.Namespace, Name: r.Cluster.Name, Labels: r.Cluster.Labels}
	return !slices.ContainsFunc(gates.Items, func(gate v1alpha1.RolloutGate) bool {
		return policy.SelectsCluster(&gate, cluster) && slices.ContainsFunc(gate.Spec.Addons, func(a v1alpha1.Addon) bool { return a.Name == addon })
	}), nil
}
