package cache

import (
	"maps"
	"reflect"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// A cel step may read any of it, and must find what it finds under "kubectl rollout-gate check".
func TestAClusterKeepsItsStatus(t *testing.T) {
	stored := &clusterv1.Cluster{Status: clusterv1.ClusterStatus{
		Conditions: []metav1.Condition{{Type: clusterv1.ClusterAvailableCondition, Status: metav1.ConditionTrue}},
		Deprecated: &clusterv1.ClusterDeprecatedStatus{},
	}}
	if cached, err := trim(stored.DeepCopy()); err != nil || !reflect.DeepEqual(cached, stored) {
		t.Errorf("the cache has %+v: %v", cached, err)
	}
}

func TestMachinesShareOnlyEqualLabels(t *testing.T) {
	trimmed := func(labels map[string]string) *clusterv1.Machine {
		m := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Labels: maps.Clone(labels), Annotations: map[string]string{corev1.LastAppliedConfigAnnotation: "{}"}}}
		if _, err := trim(m); err != nil || !maps.Equal(m.Labels, labels) || len(m.Annotations) > 0 {
			t.Fatalf("it has %v and %v: %v", m.Labels, m.Annotations, err)
		}
		return m
	}
	shared := func(a, b *clusterv1.Machine) bool {
		return reflect.ValueOf(a.Labels).UnsafePointer() == reflect.ValueOf(b.Labels).UnsafePointer()
	}
	first := trimmed(map[string]string{"a": "1", "b": "2"})
	if !shared(first, trimmed(map[string]string{"a": "1", "b": "2"})) {
		t.Error("equal labels are kept twice")
	}
	if shared(first, trimmed(map[string]string{"a": "2", "b": "1"})) {
		t.Error("different labels are shared")
	}
}
