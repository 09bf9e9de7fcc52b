package model

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Parts are what a Machine was cloned from, as its InfraMachine and bootstrap config record it.
type Parts struct {
	InfraTemplate, BootstrapTemplate string
	// KubeadmConfig is a control-plane Machine's own configuration, which has no template.
	KubeadmConfig *bootstrapv1.KubeadmConfigSpec
}

// recipe is hashed into MachineRollouts, so its JSON form must not change.
type recipe struct {
	Version       string                         `json:"version,omitempty"`
	Infra         string                         `json:"infra,omitempty"`
	Bootstrap     string                         `json:"bootstrap,omitempty"`
	FailureDomain string                         `json:"failureDomain,omitempty"`
	Kubeadm       *bootstrapv1.KubeadmConfigSpec `json:"kubeadm,omitempty"`
	RolloutAfter  int64                          `json:"rolloutAfter,omitempty"`
}

func (r recipe) digest() string {
	data, err := json.Marshal(r)
	if err != nil {
		panic(err) // API types always marshal.
	}
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

func controlPlaneSource(kcp *controlplanev1.KubeadmControlPlane, now time.Time) string {
	r := recipe{
		Version: kcp.Spec.Version,
		Infra:   kcp.Spec.MachineTemplate.Spec.InfrastructureRef.Name,
		Kubeadm: &kcp.Spec.KubeadmConfigSpec,
	}
	if after := kcp.Spec.Rollout.After; !after.IsZero() && after.Time.Before(now) {
		r.RolloutAfter = after.Unix()
	}
	return r.digest()
}

func setSource(s *clusterv1.MachineSet) string {
	spec := s.Spec.Template.Spec
	return workerDigest(spec, Parts{InfraTemplate: spec.InfrastructureRef.Name, BootstrapTemplate: spec.Bootstrap.ConfigRef.Name})
}

func workerDigest(spec clusterv1.MachineSpec, parts Parts) string {
	r := recipe{Version: spec.Version, Infra: parts.InfraTemplate, Bootstrap: parts.BootstrapTemplate, FailureDomain: spec.FailureDomain}
	if !spec.Bootstrap.ConfigRef.IsDefined() {
		r.Bootstrap = ptr.Deref(spec.Bootstrap.DataSecretName, "")
	}
	return r.digest()
}

// BuildOf returns a digest that is equal for Machines that were made alike. For a standalone
// MachineSet it equals the owner's Source at the time when the Machine was made.
func (o Objects) BuildOf(m *clusterv1.Machine, parts Parts) string {
	if o.ControlPlane == nil {
		spec := m.Spec
		if o.Sets[0].Spec.Template.Spec.FailureDomain == "" {
			spec.FailureDomain = "" // The provider chose it.
		}
		return workerDigest(spec, parts)
	}

	r := recipe{Version: m.Spec.Version, Infra: parts.InfraTemplate}
	if after := o.ControlPlane.Spec.Rollout.After; !after.IsZero() && !m.CreationTimestamp.Before(&after) {
		r.RolloutAfter = after.Unix()
	}
	if parts.KubeadmConfig != nil {
		r.Kubeadm = sharedByMembers(*parts.KubeadmConfig)
	}
	return r.digest()
}

// sharedByMembers drops what differs between the Machine that founded a cluster and those that joined it.
func sharedByMembers(spec bootstrapv1.KubeadmConfigSpec) *bootstrapv1.KubeadmConfigSpec {
	kubelet := spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs
	if kubelet == nil {
		kubelet = spec.InitConfiguration.NodeRegistration.KubeletExtraArgs
	}
	spec.InitConfiguration, spec.JoinConfiguration = bootstrapv1.InitConfiguration{}, bootstrapv1.JoinConfiguration{}
	spec.JoinConfiguration.NodeRegistration.KubeletExtraArgs = kubelet
	spec.ClusterConfiguration.ControlPlaneEndpoint = ""
	return &spec
}
