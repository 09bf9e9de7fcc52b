package placement

import (
	"fmt"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// asStep stands in a verdict where a step's name would.
const asStep = "placement"

// Judge returns the outcome for a Machine of a generation, once its InfraMachine has been read.
func (r Rule) Judge(g v1alpha1.Generation, m model.Machine, infra model.InfraMachine) model.Placement {
	switch {
	case infra.Placement.Settled():
		return infra.Placement
	case !r.expects(g, m):
		return model.Placement{Outcome: v1alpha1.PlacementHinted}
	case infra.Chosen:
		return model.Placement{Outcome: outcomeOfChoice(infra.LivesIn, m.Group)}
	}
	missed := model.Placement{Outcome: v1alpha1.PlacementMissed}
	if err := r.CheckField(Schema{}); err != nil {
		missed.Error = err.Error()
	}
	return missed
}

// expects reports whether a Machine with no outcome would have been placed, had the webhook answered.
// Gates can't be edited while the webhook is down. So a gate that is older than the Machine already said Apply when the Machine was created.
func (r Rule) expects(g v1alpha1.Generation, m model.Machine) bool {
	return r.Applies(g) && m.Placement.Outcome == "" && !m.Verdict.Passes() && !r.predates(m)
}

// Verdict returns why a Machine of a generation doesn't pass for its group, or nil if that doesn't keep it from passing.
func (r Rule) Verdict(g v1alpha1.Generation, m model.Machine) *v1alpha1.StepsVerdict {
	if r.expects(g, m) {
		return &v1alpha1.StepsVerdict{Status: metav1.ConditionUnknown, Reason: v1alpha1.StepUnknownReason, Message: wording.OfStep(asStep, "its InfraMachine has yet to be checked"), Step: &v1alpha1.StepDetail{Name: asStep}}
	}
	if !r.Applying() || m.Placement.Outcome != v1alpha1.PlacementMissed {
		return nil
	}
	remedy := "delete it, and its owner makes another"
	if r.owner.KeepsQuorum && len(r.owner.Machines) == 1 {
		remedy = "replace it by a rollout: deleting the only control-plane Machine would destroy the cluster"
	}
	why := fmt.Sprintf("it missed its group %s, because the webhook didn't answer when the Machine was created; %s", m.Group, remedy)
	if m.Placement.Error != "" {
		why = fmt.Sprintf("it missed its group %s (%.200s); correct that, then %s", m.Group, strings.Map(printable, m.Placement.Error), remedy)
	}
	return &v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Reason: v1alpha1.StepFailedReason, Message: wording.OfStep(asStep, why), Step: &v1alpha1.StepDetail{Name: asStep}}
}

// printable keeps an annotation from driving a terminal.
func printable(r rune) rune {
	if unicode.IsPrint(r) {
		return r
	}
	return ' '
}
