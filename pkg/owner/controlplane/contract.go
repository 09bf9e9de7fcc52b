// Package controlplane reads any control plane's versions by Cluster API's contract. A control plane whose
// Machines are gated also has a Provider, in a file of its own.
package controlplane

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Contract has the fields in which every provider's control plane gives its versions.
type Contract struct {
	metav1.ObjectMeta `json:"metadata"`
	Spec              struct {
		Version string `json:"version"`
	} `json:"spec"`
	Status struct {
		// Version is the lowest that runs. Older providers have no Versions.
		Version  string                    `json:"version"`
		Versions []clusterv1.StatusVersion `json:"versions"`
	} `json:"status"`
}

// Versions returns the version that is specified and those that run.
func (c Contract) Versions() *model.ControlPlaneVersions {
	versions := &model.ControlPlaneVersions{Specified: c.Spec.Version}
	for _, each := range c.Status.Versions {
		versions.Running = append(versions.Running, each.Version)
	}
	if len(versions.Running) == 0 && c.Status.Version != "" {
		versions.Running = []string{c.Status.Version}
	}
	return versions
}

// ReadVersions reads a Cluster's control plane, of any provider. The reader must be uncached: it gets a single object of that kind.
func ReadVersions(ctx context.Context, live client.Reader, cluster *clusterv1.Cluster) (*model.ControlPlaneVersions, error) {
	ref := cluster.Spec.ControlPlaneRef
	// The CRD names the API version that follows Cluster API's contract.
	object, err := external.GetObjectFromContractVersionedRef(ctx, live, ref, cluster.Namespace)
	if err != nil {
		return nil, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
	}
	var contract Contract
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &contract); err != nil {
		return nil, fmt.Errorf("reading the versions of %s %s: %w", ref.Kind, ref.Name, err)
	}
	return contract.Versions(), nil
}

// Topology stands for a control plane that has no Provider, in a Cluster that has a topology. Its Machines aren't
// gated, but its version can be held, since that is written on the Cluster. So the Cluster owns the record of its upgrades.
type Topology struct{ Cluster *clusterv1.Cluster }

// Object implements owner.Adapter.
func (t Topology) Object() client.Object { return t.Cluster }

// GroupVersionKind implements owner.Adapter.
func (Topology) GroupVersionKind() schema.GroupVersionKind {
	return clusterv1.GroupVersion.WithKind(clusterv1.ClusterKind)
}

// Traits implements owner.Adapter.
func (Topology) Traits() model.Traits { return model.Traits{ControlPlane: true} }

// Template implements owner.Adapter.
func (t Topology) Template() model.Template {
	return model.Template{Version: t.Cluster.Spec.Topology.Version}
}

// Adopts implements owner.Adapter.
func (Topology) Adopts(_ owner.Objects, m *clusterv1.Machine) bool { return isMember(m) }

// Describe implements owner.Adapter. The contract says nothing of how a control plane rolls out.
func (Topology) Describe(*model.Owner, owner.Objects, time.Time) {}

func isMember(m *clusterv1.Machine) bool {
	return metav1.HasLabel(m.ObjectMeta, clusterv1.MachineControlPlaneLabel)
}
