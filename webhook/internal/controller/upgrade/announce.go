package upgrade

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
	"github.com/rollout-gate/rollout-gate/webhook/internal/announce"
)

// announce records an Event for each difference between the plan's status and the one that was just stored.
func (r *reconciler) announce(ctx context.Context, plan upgrade.Plan, record *v1alpha1.MachineRollout) {
	before, after := cmp.Or(plan.Record.Status.Upgrade, &v1alpha1.UpgradeStatus{}), cmp.Or(record.Status.Upgrade, &v1alpha1.UpgradeStatus{})
	for _, problem := range after.AddonProblems {
		if !slices.Contains(before.AddonProblems, problem) {
			r.event(ctx, record, corev1.EventTypeWarning, v1alpha1.AddonFailedReason, problem.Version+": "+problem.Message)
		}
	}
	if after.Request == nil {
		return
	}
	request, verdict := record.Spec.Upgrade, after.Request.Verdict
	if before.Request == nil || before.Request.Version != request.Version {
		r.event(ctx, record, corev1.EventTypeNormal, "UpgradeRequested",
			fmt.Sprintf("%s was requested by %s", request.Version, cmp.Or(request.RequestedBy, v1alpha1.PrepareVersionAnnotation)))
	} else if before.Request.Verdict == verdict {
		return
	}
	switch holds := plan.Mode() == v1alpha1.ModeEnforce && request.WrittenAt == nil; {
	case verdict.Reason == v1alpha1.PassedReason:
		r.event(ctx, record, corev1.EventTypeNormal, "UpgradePrepared", request.Version+" has passed its steps")
	case holds && verdict.Status != metav1.ConditionTrue:
		r.event(ctx, record, corev1.EventTypeNormal, "UpgradeHeld", request.Version+" waits for "+verdict.Message)
	case verdict.Status != metav1.ConditionUnknown:
		r.event(ctx, record, corev1.EventTypeWarning, "WouldHaveHeld", "Would have held "+request.Version+" for "+verdict.Message)
	}
}

// announceEnd records what became of the plan's request.
func (r *reconciler) announceEnd(ctx context.Context, plan upgrade.Plan, ending upgrade.Ending, record *v1alpha1.MachineRollout) {
	request := plan.Record.Spec.Upgrade
	switch {
	case request == nil || request.WrittenAt != nil:
	case request.Version == plan.Version && plan.Overridden(request.Version):
		r.event(ctx, record, corev1.EventTypeWarning, "UpgradeOverridden", "Written under the override "+plan.Override)
	case request.Version == plan.Version:
		r.event(ctx, record, corev1.EventTypeNormal, "UpgradeAccepted", request.Version+" was written")
	case ending == upgrade.Lapsed:
		r.event(ctx, record, corev1.EventTypeNormal, "UpgradeLapsed", request.Version+" is no longer requested: it wasn't sent again within a day")
	case ending == upgrade.Withdrawn:
		r.event(ctx, record, corev1.EventTypeNormal, "UpgradeWithdrawn", request.Version+" is no longer requested")
	}
}

func (r *reconciler) event(ctx context.Context, record *v1alpha1.MachineRollout, eventType, reason, message string) {
	announce.Apart(ctx, r.recorder, record, eventType, reason, "Upgrade", message)
}
