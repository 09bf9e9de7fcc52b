package metrics

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
)

func verdictOn(step, reason string) v1alpha1.StepsVerdict {
	return v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Reason: reason, Step: &v1alpha1.StepDetail{Name: step}}
}

// rolling is a Cluster whose control plane has an old Machine, and a new one for each verdict. Its record comes first.
func rolling(name string, mode v1alpha1.Mode, verdicts ...v1alpha1.StepsVerdict) []client.Object {
	named := func(object string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: "fleet", Name: object, UID: types.UID(object), Labels: map[string]string{clusterv1.ClusterNameLabel: name}}
	}
	owner := v1alpha1.OwnerReference{Kind: v1alpha1.KindKubeadmControlPlane, Name: name}
	c, kcp := cluster(name, ""), &controlplanev1.KubeadmControlPlane{ObjectMeta: named(name)}
	c.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: string(owner.Kind), Name: name}
	r := &v1alpha1.MachineRollout{ObjectMeta: named(names.MachineRollout(owner)), Spec: v1alpha1.MachineRolloutSpec{ClusterName: name, Owner: owner}}
	r.Status.Gates, r.Status.Conditions = []string{name}, []metav1.Condition{{Type: v1alpha1.RollingOutCondition, Status: metav1.ConditionTrue}}
	objects := []client.Object{r, c, kcp, &v1alpha1.RolloutGate{ObjectMeta: named(name), Spec: v1alpha1.RolloutGateSpec{
		ClusterName: name, Mode: mode,
		AfterCreate:   []v1alpha1.Step{{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}}},
		BeforeUpgrade: []v1alpha1.Step{{Name: "board", Approval: &v1alpha1.ApprovalStep{}}},
	}}}
	machine := func(suffix, generation string, role v1alpha1.Role, upToDate metav1.ConditionStatus) *clusterv1.Machine {
		m := &clusterv1.Machine{ObjectMeta: named(name + suffix), Spec: clusterv1.MachineSpec{ClusterName: name}}
		m.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(kcp, controlplanev1.GroupVersion.WithKind(string(owner.Kind)))}
		m.Labels[v1alpha1.RoleLabel], m.Labels[v1alpha1.GenerationLabel], m.Status.NodeRef.Name = string(role), generation, m.Name
		m.Status.Conditions = []metav1.Condition{{Type: clusterv1.MachineUpToDateCondition, Status: upToDate, Reason: clusterv1.MachineNotUpToDateReason}}
		objects = append(objects, m)
		return m
	}
	machine("-old", "1", v1alpha1.RoleIncumbent, metav1.ConditionFalse)
	for i, v := range verdicts {
		m := machine(strings.Repeat("-new", i+1), "2", v1alpha1.RoleReplacement, metav1.ConditionTrue)
		m.Status.Conditions = append(m.Status.Conditions, metav1.Condition{Type: v1alpha1.PassedCondition, Status: v.Status, Reason: v.Reason})
		model.SetVerdictStep(m, v.Step)
	}
	return objects
}

func TestStepsThatNeedAPersonHaveOneSeriesEach(t *testing.T) {
	fails, soaks, unapproved := verdictOn("daemons", v1alpha1.StepFailedReason), verdictOn("settle", v1alpha1.StepWaitingReason), verdictOn("inspect", v1alpha1.StepWaitingReason)
	audited := rolling("audited", v1alpha1.ModeAudit, fails, unapproved)
	for i, result := range []v1alpha1.AuditResult{v1alpha1.AuditChecking, v1alpha1.AuditStopped, v1alpha1.AuditStopped} {
		status := &audited[0].(*v1alpha1.MachineRollout).Status
		status.History = append(status.History, v1alpha1.RecentRollout{Audit: &v1alpha1.AuditFinding{Result: result, Step: "daemons", Since: &metav1.Time{Time: time.Unix(int64(900-i), 0)}}})
	}
	upgrading := rolling("upgrading", v1alpha1.ModeEnforce)
	request := upgrading[0].(*v1alpha1.MachineRollout)
	request.Spec.Upgrade = &v1alpha1.UpgradeRequest{Version: "v1.34.0", RequestedAt: metav1.NewTime(now)}
	cached := fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(audited...).WithObjects(upgrading...).
		WithObjects(rolling("held", v1alpha1.ModeEnforce, fails, fails, soaks, unapproved, unapproved)...).Build()

	read, err := inventory.Get(t.Context(), cached, client.ObjectKey{Namespace: "fleet", Name: "upgrading"})
	if err != nil {
		t.Fatal(err)
	}
	versioned, _ := read.Clusters[0].Versioned()
	request.Status.Upgrade = versioned.Plan(now).Review(upgrade.Findings{Verdict: verdictOn("board", v1alpha1.StepWaitingReason)})
	if err := cached.Update(t.Context(), request); err != nil {
		t.Fatal(err)
	}

	fleet := &Fleet{Cached: cached, Clock: clocktesting.NewFakePassiveClock(now), Reachable: func(context.Context, client.ObjectKey) (bool, bool) { return false, false }}
	const want = `
# HELP rollout_gate_approval_waiting 1 for an enforced step that waits for approval in an owner's rollout, or before an upgrade.
# TYPE rollout_gate_approval_waiting gauge
rollout_gate_approval_waiting{cluster_name="held",cluster_namespace="fleet",owner_kind="KubeadmControlPlane",owner_name="held",step="inspect"} 1
rollout_gate_approval_waiting{cluster_name="upgrading",cluster_namespace="fleet",owner_kind="KubeadmControlPlane",owner_name="upgrading",step="board"} 1
# HELP rollout_gate_audit_stopped_timestamp_seconds When a step that only audits last began a failure that would have stopped one of an owner's recorded rollouts.
# TYPE rollout_gate_audit_stopped_timestamp_seconds gauge
rollout_gate_audit_stopped_timestamp_seconds{cluster_name="audited",cluster_namespace="fleet",owner_kind="KubeadmControlPlane",owner_name="audited",step="daemons"} 899
# HELP rollout_gate_step_failing 1 for an enforced step that fails in an owner's rollout, or before an upgrade.
# TYPE rollout_gate_step_failing gauge
rollout_gate_step_failing{cluster_name="held",cluster_namespace="fleet",owner_kind="KubeadmControlPlane",owner_name="held",step="daemons"} 1
`
	if err := testutil.CollectAndCompare(fleet, strings.NewReader(want),
		"rollout_gate_approval_waiting", "rollout_gate_audit_stopped_timestamp_seconds", "rollout_gate_step_failing"); err != nil {
		t.Error(err)
	}
}
