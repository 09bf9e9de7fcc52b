package inventory

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// LeavingNodes names the Nodes whose Machines are deleting, or about to be. It takes what Assess returned.
func (c *Cluster) LeavingNodes(rollouts []gate.Rollout) sets.Set[string] {
	leaving := sets.New[string]()
	for _, rollout := range rollouts {
		for _, m := range rollout.Owner.Machines {
			if rollout.Leaving(m) {
				leaving.Insert(m.Node)
			}
		}
	}
	for _, m := range c.Others {
		if m.DeletionTimestamp != nil {
			leaving.Insert(m.Status.NodeRef.Name)
		}
	}
	return leaving.Delete("")
}
