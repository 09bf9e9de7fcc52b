package doctor

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/internal/validation"
	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

const allowURL = "Add an --allow-url for it to the args of the server's Deployment, or change the URL."

// gatesWork judges the gates itself, so that it is right while the server is down.
func (e *exam) gatesWork(ctx context.Context) []Finding {
	fleet, err := e.fleet.value, e.gates.err
	if narrowed := e.Scope.Name != "" || e.Scope.Selector != nil && !e.Scope.Selector.Empty(); narrowed && err == nil {
		fleet, err = inventory.List(ctx, inventory.AsTenant(e.c), e.Scope.Namespace)
	}
	if err != nil {
		return []Finding{e.unread("the gates and the Clusters that they may select", err)}
	}

	var findings []Finding
	for i := range e.gates.value {
		if gate := &e.gates.value[i]; gate.DeletionTimestamp == nil {
			findings = append(findings, faultOf(gate, fleet)...)
		}
	}
	findings = append(findings, e.notices(report.NoGate, func(f Finding, c report.Cluster) Finding {
		return f.fix("To see what a gate would say:", "kubectl", "rollout-gate", "check", c.Name, "-n", c.Namespace)
	})...)
	return orElse(findings, ok("Checked %s: every gate is valid and selects something.", wording.Count(len(e.gates.value), "gate")))
}

func faultOf(gate *v1alpha1.RolloutGate, fleet inventory.Fleet) []Finding {
	name, edit := gate.Namespace+"/"+gate.Name, []string{"kubectl", "edit", "rolloutgate", gate.Name, "-n", gate.Namespace}
	if errs := validation.Validate(gate); len(errs) > 0 {
		return []Finding{problem("Gate %s is invalid: %s", name, sentence(errs.ToAggregate().Error())).fix("Correct it:", edit...)}
	}
	if _, _, ready := validation.Selection(gate, fleet); ready.Reason == v1alpha1.SelectsNothingReason {
		return []Finding{problem("Gate %s selects nothing: %s", name, sentence(ready.Message)).
			fix("A gate selects only in its own namespace. Correct its clusterName, clusterSelector or targets, or delete it:", edit...)}
	}

	// The rest depends on the server's flags and on what it reads, so only it can tell.
	judged := []string{v1alpha1.SelectsNothingReason, v1alpha1.FloorUnreachableReason}
	switch ready := meta.FindStatusCondition(gate.Status.Conditions, v1alpha1.ReadyCondition); {
	case ready == nil || ready.Status != metav1.ConditionFalse || ready.ObservedGeneration != gate.Generation || slices.Contains(judged, ready.Reason):
		return nil
	case ready.Reason == v1alpha1.URLNotAllowedReason:
		return []Finding{problem("Gate %s has a URL that the server refuses: %s", name, sentence(ready.Message)).
			fix(allowURL)}
	default:
		return []Finding{problem("Gate %s isn't Ready: %s", name, sentence(ready.Message)).fix("Correct it:", edit...)}
	}
}

func (e *exam) floors(context.Context) []Finding {
	var findings []Finding
	for _, cluster := range e.fleet.value.Clusters {
		for _, rollout := range cluster.Assess(e.Now) {
			enforced, audited := rollout.Policy.Unreachable(rollout.Owner), rollout.AllGates.Unreachable(rollout.Owner)
			switch {
			case enforced != "" && rollout.Policy.Enforcing():
				findings = append(findings, problem("In Cluster %s/%s, %s", cluster.Namespace, cluster.Name, sentence(enforced)).
					fix("Until then its rollouts stall."))
			case audited != "":
				findings = append(findings, warning("In Cluster %s/%s, %s", cluster.Namespace, cluster.Name, sentence(audited)).
					fix("Do that before the gate enforces, or its rollouts will stall."))
			}
		}
	}
	return orElse(findings, ok("Every gated control plane and pool can keep enough Machines in a rollout."))
}
