package controlplane

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Restore takes back all that UpToDate compares in Cluster API's controlplane/kubeadm/pkg/filters.go: the version,
// the infrastructure template, the kubeadm configuration and rollout.after.
func (k kubeadm) Restore(ctx context.Context, live client.Client, from owner.Objects, originals []*clusterv1.Machine, now time.Time) (owner.Restoration, error) {
	kcp := k.kcp.DeepCopy()
	restored := owner.Restoration{Object: kcp, InlineConfig: []string{"spec", "kubeadmConfigSpec"}, Surplus: k.surplus(from, originals)}
	var (
		versions, expiring []string
		templates          []clusterv1.ContractVersionedObjectReference
		configs            []bootstrapv1.KubeadmConfigSpec
	)
	for _, m := range originals {
		template, err := owner.TemplateOf(ctx, live, m.Namespace, m.Spec.InfrastructureRef)
		config := &bootstrapv1.KubeadmConfig{}
		if ref := m.Spec.Bootstrap.ConfigRef; err == nil && ref.IsDefined() {
			err = client.IgnoreNotFound(live.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: ref.Name}, config))
		}
		if err != nil {
			return owner.Restoration{}, fmt.Errorf("reading what Machine %s was made from: %w", m.Name, err)
		}
		// Cluster API takes an object that is missing, or doesn't say where it is from, for up to date.
		if versions = append(versions, m.Spec.Version); template.Name != "" && template.Kind != "" {
			templates = append(templates, template)
		}
		if config.Name != "" {
			configs, restored.OldConfig = append(configs, config.Spec), "KubeadmConfig "+config.Name
		}
		if after := &kcp.Spec.Rollout.After; !after.After(now) && m.CreationTimestamp.Before(after) {
			*after = metav1.Time{}
		}
		if c := meta.FindStatusCondition(m.Status.Conditions, clusterv1.MachineUpToDateCondition); c != nil && strings.Contains(c.Message, certificatesExpire) {
			expiring = append(expiring, m.Name)
		}
	}

	if kcp.Spec.Version = versions[0]; len(templates) > 0 {
		kcp.Spec.MachineTemplate.Spec.InfrastructureRef = templates[0]
	}
	config, agreed, joinKnown := restoreConfig(k.kcp.Spec.KubeadmConfigSpec, configs)
	kcp.Spec.KubeadmConfigSpec, restored.Template = config, kubeadm{kcp}.Template()
	if !agreed || len(slices.Compact(versions)) > 1 || len(slices.Compact(templates)) > 1 {
		restored.Obstacle = owner.MixedOriginals
	}
	if !joinKnown {
		restored.Warnings = append(restored.Warnings, "no old Machine has joined, so the old joinConfiguration isn't known: check the present one.")
	}
	if len(expiring) > 0 {
		why := fmt.Sprintf("the certificates of %s expire soon, so Cluster API replaces them in any case", wording.Some(expiring))
		if restored.Warnings = append(restored.Warnings, why+"."); alike(kcp.Spec, k.kcp.Spec) {
			restored.Obstacle = why
		}
	}
	return restored, nil
}

// surplus returns the newest Machines beyond the replicas. Where they are up to date with the old spec too,
// as after a rollout.after, a control plane that scales down would take its oldest Machine.
func (k kubeadm) surplus(from owner.Objects, originals []*clusterv1.Machine) []*clusterv1.Machine {
	staying := slices.DeleteFunc(slices.Clone(from.Machines), func(m *clusterv1.Machine) bool { return m.DeletionTimestamp != nil })
	excess := max(len(staying)-int(ptr.Deref(k.kcp.Spec.Replicas, 1)), 0)
	newer := slices.DeleteFunc(staying, func(m *clusterv1.Machine) bool { return slices.Contains(originals, m) })
	slices.SortStableFunc(newer, func(a, b *clusterv1.Machine) int { return b.CreationTimestamp.Compare(a.CreationTimestamp.Time) })
	return newer[:min(excess, len(newer))]
}

// restoreConfig rebuilds a control plane's configuration from its Machines'. The Machine that founded the cluster has only
// the initConfiguration, and the others have only the joinConfiguration. joinKnown is false if the latter may still be the new one.
func restoreConfig(present bootstrapv1.KubeadmConfigSpec, made []bootstrapv1.KubeadmConfigSpec) (restored bootstrapv1.KubeadmConfigSpec, agreed, joinKnown bool) {
	if len(made) == 0 {
		return present, true, true
	}
	var (
		shared []bootstrapv1.KubeadmConfigSpec
		inits  []bootstrapv1.InitConfiguration
		joins  []bootstrapv1.JoinConfiguration
	)
	for _, config := range made {
		// This is Cluster API's isKubeadmConfigForJoin.
		joined := config.JoinConfiguration.ControlPlane != nil || len(config.JoinConfiguration.NodeRegistration.KubeletExtraArgs) > 0
		if config = withUncompared(config, present); joined {
			joins = append(joins, config.JoinConfiguration)
		} else {
			inits = append(inits, config.InitConfiguration)
		}
		config.InitConfiguration, config.JoinConfiguration = present.InitConfiguration, present.JoinConfiguration
		shared = append(shared, config)
	}

	restored, joinKnown = *shared[0].DeepCopy(), true
	first, join := &restored.InitConfiguration, &restored.JoinConfiguration
	switch forInit, forJoin := initSettings(present.InitConfiguration), joinSettings(present.JoinConfiguration); {
	case len(inits) > 0 && len(joins) > 0:
		*first, *join = inits[0], joins[0]
	case len(joins) > 0:
		if *join = joins[0]; alike(forInit, forJoin) {
			first.NodeRegistration, first.Patches = join.NodeRegistration, join.Patches
		}
	case alike(forInit, forJoin):
		*first = inits[0]
		join.NodeRegistration, join.Patches = first.NodeRegistration, first.Patches
	default:
		*first, joinKnown = inits[0], false
	}
	agreed = len(slices.CompactFunc(shared, alike)) == 1 && len(slices.CompactFunc(joins, alike)) <= 1
	return restored, agreed, joinKnown
}

// sharedSettings are what a control plane's initConfiguration and joinConfiguration usually have alike, and get changed together.
type sharedSettings struct {
	NodeRegistration bootstrapv1.NodeRegistrationOptions
	Patches          bootstrapv1.Patches
}

func initSettings(c bootstrapv1.InitConfiguration) sharedSettings {
	return sharedSettings{c.NodeRegistration, c.Patches}
}

func joinSettings(c bootstrapv1.JoinConfiguration) sharedSettings {
	return sharedSettings{c.NodeRegistration, c.Patches}
}

// withUncompared gives a Machine's configuration the present values wherever Cluster API's PrepareKubeadmConfigsForDiff sees
// no difference. So what was added for that one Machine, such as its join token, is never copied.
func withUncompared(made, present bootstrapv1.KubeadmConfigSpec) bootstrapv1.KubeadmConfigSpec {
	made, present = *made.DeepCopy(), *present.DeepCopy()
	cluster, first, join := &made.ClusterConfiguration, &made.InitConfiguration, &made.JoinConfiguration
	cluster.ControlPlaneEndpoint, cluster.DNS = present.ClusterConfiguration.ControlPlaneEndpoint, present.ClusterConfiguration.DNS
	if _, set := present.ClusterConfiguration.FeatureGates[localMode]; !set && cluster.FeatureGates[localMode] {
		if delete(cluster.FeatureGates, localMode); len(cluster.FeatureGates) == 0 {
			cluster.FeatureGates = nil
		}
	}
	join.Discovery = present.JoinConfiguration.Discovery
	first.Timeouts.ControlPlaneComponentHealthCheckSeconds = present.InitConfiguration.Timeouts.ControlPlaneComponentHealthCheckSeconds
	join.Timeouts.ControlPlaneComponentHealthCheckSeconds = present.JoinConfiguration.Timeouts.ControlPlaneComponentHealthCheckSeconds
	if none := (bootstrapv1.JoinControlPlane{}); ptr.Deref(join.ControlPlane, none) == ptr.Deref(present.JoinConfiguration.ControlPlane, none) {
		join.ControlPlane = present.JoinConfiguration.ControlPlane
	}
	// Earlier releases of Cluster API wrote these defaults into the objects.
	sameByDefault(&made.Format, present.Format, bootstrapv1.CloudConfig)
	sameByDefault(&first.NodeRegistration.ImagePullPolicy, present.InitConfiguration.NodeRegistration.ImagePullPolicy, corev1.PullIfNotPresent)
	sameByDefault(&join.NodeRegistration.ImagePullPolicy, present.JoinConfiguration.NodeRegistration.ImagePullPolicy, corev1.PullIfNotPresent)
	return made
}

func sameByDefault[T comparable](made *T, present, byDefault T) {
	if cmp.Or(*made, byDefault) == cmp.Or(present, byDefault) {
		*made = present
	}
}

func alike[T any](a, b T) bool { return equality.Semantic.DeepEqual(a, b) }
