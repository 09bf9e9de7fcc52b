package scope

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// vouchFor is how long another shard's verdicts count after it was last seen to check them.
const vouchFor = time.Minute

// WatchedSince returns since when a server that started at a time knows a Cluster's verdicts to be kept
// fresh. Another shard may have been down for days, so it must show that it runs by checking them again.
func (s Scope) WatchedSince(cluster *clusterv1.Cluster, started, now time.Time) time.Time {
	if s.Includes(cluster) {
		return started
	}
	return now.Add(-vouchFor)
}
