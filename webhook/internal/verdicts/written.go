package verdicts

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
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

func (c *machineCheck) wrote(resourceVersion string) {
	c.unseen[c.stored.UID] = write{resourceVersion, c.engine.Clock.Now()}
}

// stale reports whether the cache has yet to show our last write, and with it the actions that are done.
func (c *machineCheck) stale() bool {
	last, ok := c.wasUnseen[c.stored.UID]
	order, err := resourceversion.CompareResourceVersion(c.stored.ResourceVersion, last.resourceVersion)
	if !ok || err != nil || order >= 0 || c.engine.Clock.Since(last.at) >= awaitWrite {
		return false
	}
	c.unseen[c.stored.UID] = last
	c.checkAgainIn(awaitWrite)
	return true
}
