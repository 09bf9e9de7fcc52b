package scope

import (
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// trustFor is how long another shard's verdicts count after it was last seen to check them.
const trustFor = time.Minute

// WatchedSince returns the time from which this server trusts a Cluster's verdicts. For its own Clusters, that is when it started.
// Another shard may have been down for days, so that shard's verdicts must have been checked in the last minute.
func (s Scope) WatchedSince(cluster *clusterv1.Cluster, started, now time.Time) time.Time {
	if s.Includes(cluster) {
		return started
	}
	return now.Add(-trustFor)
}
