package property_test

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// hasRoom reports whether evicted Pods find a place. The old Nodes are full, and a cramped template's Nodes take none.
func (o *owner) hasRoom() bool {
	return slices.ContainsFunc(o.machines, func(m *machine) bool {
		return !m.outdated() && m.node == ready && m.staying() && !o.cramped[m.template]
	})
}

// checkDrains follows Owner.Drains of package steps.
func (w *world) checkDrains(o *owner, rollout gate.Rollout) *v1alpha1.Drains {
	if !rollout.Owner.InRollout() {
		o.evicted = false
		return nil
	}
	next := &v1alpha1.Drains{NoWorkloads: !w.rules.applications}
	if last := rollout.Record.Status.Drains; last != nil {
		next = last.DeepCopy()
	}
	waited := next.Verdict.Status == metav1.ConditionFalse
	drained := next.Observed != "" && next.Observed != rollout.DrainsDigest() ||
		slices.ContainsFunc(rollout.Owner.Machines, func(m model.Machine) bool { return m.Outdated && rollout.Leaving(m) })
	next.Verdict = v1alpha1.StepsVerdict{Status: metav1.ConditionTrue}
	switch {
	case next.NoWorkloads:
		return next
	case o.evicted && !o.hasRoom() && (waited || drained):
		next.Verdict = v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Reason: v1alpha1.StepWaitingReason, Message: "apps: no place"}
	case o.evicted && (waited || drained):
		next.LandedOn = rollout.Target()
	}
	if next.Verdict.Status == metav1.ConditionTrue {
		next.Outdated = int32(rollout.Outdated())
	}
	next.Observed = rollout.DrainsDigest()
	return next
}

// stickADrain keeps an outdated Machine deleting until all else is at rest.
func (w *world) stickADrain(o *owner) {
	if d := w.awaitAdmission(o); d != nil && w.server != nil {
		w.stuck, w.flaky = d.victim, false
		w.settle()
		w.stuck, w.flaky, w.provider.again = nil, true, true
	}
}

// stuckIsReported fails a rollout that says Progressing for ever while a drain doesn't end.
func (o *oracle) stuckIsReported() {
	switch phase := o.stuck.owner.record.Status.Phase; {
	case !o.stuck.Deleting || !o.stuck.outdated():
	case phase == v1alpha1.PhaseProgressing:
		o.failf("the drain of %s never ends, and its rollout says Progressing", o.stuck.Name)
	case phase == v1alpha1.PhaseStalled:
		o.reached["a drain that stalls"] = true
	}
}
