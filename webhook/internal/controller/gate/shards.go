package gate

import (
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// refusedURLs says which of a gate's URLs a server that has to call them doesn't allow, or nothing.
//
// Shards by --watch-filter all write a gate's status, and agree on all but this. So each signs its
// refusal and leaves another's standing, or two would overwrite each other for ever.
func (r *reconciler) refusedURLs(gate *v1alpha1.RolloutGate, fleet inventory.Fleet) string {
	var refusal string
	if refused := steps.CheckURLs(&r.allowed, gate.Spec, field.NewPath("spec")); len(refused) > 0 {
		refusal = refused.ToAggregate().Error()
	}
	if r.scope.WatchFilter == "" {
		return refusal
	}

	var stored, own string
	if ready := meta.FindStatusCondition(gate.Status.Conditions, v1alpha1.ReadyCondition); ready != nil && ready.ObservedGeneration == gate.Generation {
		stored = ready.Message
	}
	for _, c := range fleet.Clusters {
		if !policy.SelectsCluster(gate, c.Selectable()) {
			continue
		}
		signature := "with --watch-filter=" + c.Labels[clusterv1.WatchLabel] + ": "
		switch ours := r.scope.Includes(c.Cluster); {
		case !ours && strings.HasPrefix(stored, signature):
			return stored
		case ours && refusal != "":
			own = signature + refusal
		}
	}
	return own
}
