package cache

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func TestWhichClustersAMirrorShows(t *testing.T) {
	objects := []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "fleet"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "empty"}},
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "deleting", DeletionTimestamp: new(metav1.Now()), Finalizers: []string{"example.com/wait"}}},
	}
	for _, namespace := range []string{"fleet", "deleting", "unseen"} {
		objects = append(objects, &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "prod"}})
	}
	m := &Cache{reader: fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(objects...).Build()}
	shows := func(namespace string) bool {
		_, ok := m.Cluster(t.Context(), client.ObjectKey{Namespace: namespace, Name: "prod"})
		return ok
	}
	for namespace, want := range map[string]bool{"fleet": true, "empty": false, "deleting": false, "unseen": false} {
		if got := shows(namespace); got != want {
			t.Errorf("in the namespace %s: %t", namespace, got)
		}
	}
	if m.watches.feeds = []*feed{{}}; shows("fleet") {
		t.Error("it shows one while a watch is closed")
	}
}
