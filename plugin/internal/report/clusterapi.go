package report

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// conditioned is an object of Cluster API.
type conditioned interface{ GetConditions() []metav1.Condition }

// capiWaits quotes Cluster API where it makes or removes no Machine for a cause of its own, such as a preflight check.
func capiWaits(s subject) []Notice {
	var notices []Notice
	quote := func(kind v1alpha1.OwnerKind, name string, object conditioned, needsMachine bool) {
		if words := obstacleOf(object.GetConditions(), needsMachine); words != "" {
			notices = append(notices, Notice{ClusterAPIWaits, fmt.Sprintf("Cluster API itself waits. It says of %s %s: %s.", kind, name, words)})
		}
	}
	for i, o := range s.Owners {
		r := s.rollouts[i]
		if r.Owner.CAPIPaused {
			continue // Its conditions are no longer kept up to date.
		}
		if object, ok := o.Object().(conditioned); ok {
			quote(r.Owner.Kind, r.Owner.Name, object, r.Outdated() > 0)
		}
		for _, set := range o.Sets {
			if set.UID != o.Object().GetUID() {
				quote(v1alpha1.KindMachineSet, set.Name, set, false)
			}
		}
	}
	return notices
}

// obstacleOf reads the messages, because Cluster API gives scaling that waits the same reason as scaling that goes on.
// A control plane of 3 with 3 Machines isn't scaling up, so a missing template only "would" stop its rollout.
func obstacleOf(conditions []metav1.Condition, needsMachine bool) string {
	for _, name := range []string{clusterv1.ScalingDownCondition, clusterv1.ScalingUpCondition} {
		c := meta.FindStatusCondition(conditions, name)
		if c != nil && (strings.Contains(c.Message, " is blocked") || needsMachine && strings.Contains(c.Message, " would be blocked")) {
			return wording.OneLine(strings.NewReplacer(":\n* ", ": ", "\n* ", "; ").Replace(c.Message))
		}
	}
	return ""
}
