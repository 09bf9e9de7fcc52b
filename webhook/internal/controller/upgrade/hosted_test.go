package upgrade

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// newHostedScene has a topology Cluster whose control plane is of another provider. Its record doesn't exist yet.
func newHostedScene(t *testing.T) *scene {
	s := newScene(t)
	s.must(s.live.Delete(t.Context(), s.record))
	s.record.Name = "prod-cluster"
	s.editCluster(func(c *clusterv1.Cluster) {
		c.Spec.ControlPlaneRef.Kind = "HostedControlPlane"
		c.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: "hosted"}, Version: "v1.33.2"}
	})
	return s
}

func (s *scene) editCluster(edit func(*clusterv1.Cluster)) {
	s.t.Helper()
	s.must(s.live.Get(s.t.Context(), client.ObjectKeyFromObject(s.cluster), s.cluster))
	edit(s.cluster)
	s.must(s.live.Update(s.t.Context(), s.cluster))
}

func TestAClusterWithAnotherProvidersControlPlaneOwnsTheRecordOfItsUpgrades(t *testing.T) {
	s := newHostedScene(t)
	s.settle()
	s.want("True", 1)
	if owner := s.record.OwnerReferences[0]; owner.Kind != clusterv1.ClusterKind || owner.UID != s.cluster.UID {
		t.Errorf("the record belongs to %+v", owner)
	}
	if s.cluster.Labels[v1alpha1.GuardedLabel] != "true" {
		t.Errorf("the Cluster has the labels %v", s.cluster.Labels)
	}

	s.must(s.live.Delete(t.Context(), s.gate))
	result := s.settle()
	if !result.IsZero() || hasUpgrade(s.record) || s.record.Status.Upgrade != nil || s.cluster.Labels[v1alpha1.GuardedLabel] != "" {
		t.Errorf("with no gate it returns %v, and leaves %+v and the labels %v", result, s.record, s.cluster.Labels)
	}
}

func TestAClusterGetsNoRecordOfItsOwnUnlessItsVersionIsHeld(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"it has no gate":     func(s *scene) { s.must(s.live.Delete(s.t.Context(), s.gate)) },
		"it has no topology": func(s *scene) { s.editCluster(func(c *clusterv1.Cluster) { c.Spec.Topology = clusterv1.Topology{} }) },
		"it may be moving":   func(s *scene) { s.editCluster(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }) },
	} {
		t.Run(name, func(t *testing.T) {
			s := newHostedScene(t)
			change(s)
			_, err := s.Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(s.cluster)})
			s.must(err)
			if err := s.live.Get(t.Context(), client.ObjectKeyFromObject(s.record), s.record); !apierrors.IsNotFound(err) {
				t.Errorf("reading the record: %v", err)
			}
		})
	}
}
