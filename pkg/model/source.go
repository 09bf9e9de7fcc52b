package model

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// localMode is the feature gate that a control plane adds to its Machines' configuration, for some versions.
const localMode = "ControlPlaneKubeletLocalMode"

// SourceOf returns a control plane's Source if a Machine that is being created is made from its present spec, and
// else nothing. The parts must be as it made them: the bootstrap provider fills them in once the Machine exists.
func SourceOf(m *clusterv1.Machine, parts Parts, kcp *controlplanev1.KubeadmControlPlane, now time.Time) string {
	if m.Spec.Version != kcp.Spec.Version || parts.InfraTemplate != kcp.Spec.MachineTemplate.Spec.InfrastructureRef.Name ||
		parts.KubeadmConfig == nil || !madeFrom(*parts.KubeadmConfig, kcp.Spec.KubeadmConfigSpec) {
		return ""
	}
	return controlPlaneSource(kcp, now)
}

// madeFrom repeats what Cluster API's ComputeDesiredKubeadmConfig does to a control plane's configuration.
func madeFrom(config, template bootstrapv1.KubeadmConfigSpec) bool {
	made, want := config.DeepCopy(), template.DeepCopy()
	if made.JoinConfiguration.IsDefined() {
		want.InitConfiguration = bootstrapv1.InitConfiguration{}
		if want.JoinConfiguration.ControlPlane == nil && equality.Semantic.DeepEqual(made.JoinConfiguration.ControlPlane, &bootstrapv1.JoinControlPlane{}) {
			made.JoinConfiguration.ControlPlane = nil
		}
	} else {
		want.JoinConfiguration = bootstrapv1.JoinConfiguration{}
	}
	if _, set := want.ClusterConfiguration.FeatureGates[localMode]; !set && made.ClusterConfiguration.FeatureGates[localMode] {
		delete(made.ClusterConfiguration.FeatureGates, localMode)
	}
	return equality.Semantic.DeepEqual(made, want)
}

// overdue reports whether a control plane has yet to notice that its rollout.after has come. No edit tells it.
func overdue(kcp *controlplanev1.KubeadmControlPlane, machines []Machine, now time.Time) bool {
	after := kcp.Spec.Rollout.After.Time
	return after.Before(now) && slices.ContainsFunc(machines, func(m Machine) bool { return !m.Outdated && m.Created.Before(after) })
}
