package inventory

import (
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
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

// EarliestStart is the earliest recorded start of the rollouts that are running, or zero.
func EarliestStart(rollouts []gate.Rollout) (earliest time.Time) {
	for _, rollout := range rollouts {
		c := meta.FindStatusCondition(rollout.Record.Status.Conditions, v1alpha1.RollingOutCondition)
		if c != nil && c.Status == metav1.ConditionTrue && (earliest.IsZero() || c.LastTransitionTime.Time.Before(earliest)) {
			earliest = c.LastTransitionTime.Time
		}
	}
	return earliest
}
