package scope

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

func TestAShardTrustsOnlyItsOwnVerdictsForLong(t *testing.T) {
	now := time.Now()
	started := now.Add(-time.Hour)
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Labels: map[string]string{clusterv1.WatchLabel: "a"}}}
	leases := map[string]Scope{}
	for s, want := range map[Scope]time.Time{
		{}:                                     started,
		{Namespace: "fleet"}:                   started,
		{WatchFilter: "a"}:                     started,
		{Namespace: "fleet", WatchFilter: "a"}: started,
		{Namespace: "a"}:                       now.Add(-trustFor),
		{WatchFilter: "b"}:                     now.Add(-trustFor),
		{Namespace: "fleet", WatchFilter: "b"}: now.Add(-trustFor),
	} {
		if got := s.WatchedSince(cluster, started, now); !got.Equal(want) {
			t.Errorf("%+v vouches since %s ago, want %s", s, now.Sub(got), now.Sub(want))
		}
		if other, taken := leases[s.LeaseName()]; taken {
			t.Errorf("%+v and %+v would share a leader", s, other)
		}
		leases[s.LeaseName()] = s
	}
}
