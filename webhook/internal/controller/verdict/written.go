package verdict

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// awaitWrite is how long a Machine is left alone while the cache doesn't show our write. After
// a restore of etcd it never would.
const awaitWrite = time.Minute

// writes are our last ones to a Cluster's Machines.
type writes map[types.UID]write

type write struct {
	resourceVersion string
	at              time.Time
}

// awaited returns a Cluster's recent writes. They outlast a check that ends before it comes to their Machines.
func (r *reconciler) awaited(cluster client.ObjectKey) writes {
	stored, _ := r.written.LoadOrStore(cluster, writes{})
	recent := stored.(writes)
	maps.DeleteFunc(recent, func(_ types.UID, w write) bool { return r.engine.Clock.Since(w.at) >= awaitWrite })
	return recent
}

func (c *machineCheck) wrote(resourceVersion string) {
	c.unseen[c.stored.UID] = write{resourceVersion, c.engine.Clock.Now()}
}

// stale reports whether the cache has yet to show our last write, and with it the actions that are done.
func (c *machineCheck) stale() bool {
	last, ok := c.unseen[c.stored.UID]
	order, err := resourceversion.CompareResourceVersion(c.stored.ResourceVersion, last.resourceVersion)
	if !ok || err != nil || order >= 0 {
		delete(c.unseen, c.stored.UID)
		return false
	}
	c.checkAgainIn(awaitWrite)
	return true
}
