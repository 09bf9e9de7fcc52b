package workers

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Standalone returns a MachineSet that has no MachineDeployment as an owner. The caller adds its Machines.
func Standalone(set *clusterv1.MachineSet) owner.Objects {
	return owner.Objects{Adapter: standalone{set: set}, Sets: []*clusterv1.MachineSet{set}}
}

type standalone struct {
	pool
	set *clusterv1.MachineSet
}

func (s standalone) Object() client.Object    { return s.set }
func (standalone) Traits() model.Traits       { return model.SetTraits }
func (s standalone) Template() model.Template { return templateOf(s.set.Spec.Template.Spec) }

func (standalone) GroupVersionKind() schema.GroupVersionKind {
	return clusterv1.GroupVersion.WithKind(string(v1alpha1.KindMachineSet))
}

func (s standalone) Describe(into *model.Owner, from owner.Objects, _ time.Time) {
	describeSets(into, from, s.set)
	spec, status := s.set.Spec.Template.Spec, s.set.Status
	into.Replicas = into.Sets[0].Replicas
	into.Source = digest(spec, spec.InfrastructureRef.Name, spec.Bootstrap.ConfigRef.Name)
	into.Controller = model.Controller{
		Reconciled: status.ObservedGeneration >= s.set.Generation,
		Whole:      model.AllAre(into.Replicas, status.Replicas, status.ReadyReplicas),
	}
}

// ReadBuild returns the Source that the MachineSet had when it made the Machine.
func (s standalone) ReadBuild(ctx context.Context, live client.Client, m *clusterv1.Machine) (string, error) {
	spec := m.Spec
	if s.set.Spec.Template.Spec.FailureDomain == "" {
		spec.FailureDomain = "" // The provider chose it.
	}
	var bootstrap string
	infra, err := owner.ClonedFrom(ctx, live, m.Namespace, spec.InfrastructureRef)
	if err == nil && spec.Bootstrap.ConfigRef.IsDefined() {
		bootstrap, err = owner.ClonedFrom(ctx, live, m.Namespace, spec.Bootstrap.ConfigRef)
	}
	return digest(spec, infra, bootstrap), err
}

// recipe is what a worker is made from. See owner.Digest before you change it.
type recipe struct {
	Version       string `json:"version,omitempty"`
	Infra         string `json:"infra,omitempty"`
	Bootstrap     string `json:"bootstrap,omitempty"`
	FailureDomain string `json:"failureDomain,omitempty"`
}

func digest(spec clusterv1.MachineSpec, infraTemplate, bootstrapTemplate string) string {
	if !spec.Bootstrap.ConfigRef.IsDefined() {
		bootstrapTemplate = ptr.Deref(spec.Bootstrap.DataSecretName, "")
	}
	return owner.Digest(recipe{Version: spec.Version, Infra: infraTemplate, Bootstrap: bootstrapTemplate, FailureDomain: spec.FailureDomain})
}
