package metrics

import (
	"context"
	"slices"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

var (
	stepLabels = []string{"cluster_namespace", "cluster_name", "owner_kind", "owner_name", "step"}

	stepFailingDesc = prometheus.NewDesc("rollout_gate_step_failing",
		"1 for an enforced step that fails in an owner's rollout, or before an upgrade.", stepLabels, nil)
	approvalWaitingDesc = prometheus.NewDesc("rollout_gate_approval_waiting",
		"1 for an enforced step that waits for approval in an owner's rollout, or before an upgrade.", stepLabels, nil)
	auditStoppedDesc = prometheus.NewDesc("rollout_gate_audit_stopped_timestamp_seconds",
		"When a step that only audits last began a failure that would have stopped one of an owner's recorded rollouts.", stepLabels, nil)
)

// stepSeries names a series of a metric about steps.
type stepSeries struct {
	desc    *prometheus.Desc
	cluster client.ObjectKey
	owner   v1alpha1.OwnerReference
	step    string
}

func (s stepSeries) gauge(value float64) prometheus.Metric {
	return prometheus.MustNewConstMetric(s.desc, prometheus.GaugeValue, value, s.cluster.Namespace, s.cluster.Name, string(s.owner.Kind), s.owner.Name, s.step)
}

// collectAudits reports each step once, for its newest finding. A later rollout, such as the rollback, doesn't hide it.
func collectAudits(out chan<- prometheus.Metric, cluster client.ObjectKey, record *v1alpha1.MachineRollout) {
	var seen []string
	for _, rollout := range record.Status.History {
		if f := rollout.Audit; f != nil && f.Result == v1alpha1.AuditStopped && f.Since != nil && !slices.Contains(seen, f.Step) {
			seen = append(seen, f.Step)
			out <- stepSeries{auditStoppedDesc, cluster, record.Spec.Owner, f.Step}.gauge(float64(f.Since.Unix()))
		}
	}
}

// mayWaitForSteps spares a scrape the Machines of Clusters that are at rest or have no gate.
func mayWaitForSteps(record *v1alpha1.MachineRollout) bool {
	return record.Spec.Upgrade != nil || len(record.Status.Gates) > 0 && meta.IsStatusConditionTrue(record.Status.Conditions, v1alpha1.RollingOutCondition)
}

// collectSteps reports the enforced steps of one Cluster that need a person.
func (f *Fleet) collectSteps(ctx context.Context, out chan<- prometheus.Metric, key client.ObjectKey) error {
	fleet, err := inventory.Get(ctx, f.Cached, key)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	cluster, now, series := fleet.Clusters[0], f.Clock.Now(), sets.New[stepSeries]()
	add := func(owner model.Owner, list []steps.Step, verdicts ...model.Verdict) {
		for _, v := range verdicts {
			switch {
			case v.Step == nil || v.Step.AuditReason != "":
			case v.Fails():
				series.Insert(stepSeries{stepFailingDesc, key, owner.Ref(), v.StepName()})
			case v.Result == model.Waiting && slices.ContainsFunc(list, func(s steps.Step) bool { return s.Name == v.StepName() && s.NeedsApproval() }):
				series.Insert(stepSeries{approvalWaitingDesc, key, owner.Ref(), v.StepName()})
			}
		}
	}
	for _, rollout := range cluster.Assess(now) {
		if verdicts := rollout.HoldingVerdicts(); len(verdicts) > 0 {
			add(rollout.Owner, steps.List(rollout.AllGates), verdicts...)
		}
	}
	if versioned, ok := cluster.Versioned(); ok {
		plan := versioned.Plan(now)
		if check := plan.RecordedCheck(); check != nil && plan.Record.Spec.Upgrade.WrittenAt == nil {
			add(plan.ControlPlane, steps.ListUpgrade(plan.Gates, nil), model.VerdictOf(&check.Verdict))
		}
	}
	for s := range series {
		out <- s.gauge(1)
	}
	return nil
}
