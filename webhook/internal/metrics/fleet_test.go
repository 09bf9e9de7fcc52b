package metrics

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

var now = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func cluster(name, shard string) *clusterv1.Cluster {
	return &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name, Labels: map[string]string{clusterv1.WatchLabel: shard}}}
}

func record(name, cluster string, phase v1alpha1.Phase, gates ...string) *v1alpha1.MachineRollout {
	r := &v1alpha1.MachineRollout{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name}}
	r.Spec.ClusterName, r.Spec.Owner = cluster, v1alpha1.OwnerReference{Kind: v1alpha1.KindMachineDeployment, Name: cluster}
	r.Status.Phase, r.Status.Gates = phase, gates
	if phase == v1alpha1.PhaseStalled {
		r.Status.Conditions = []metav1.Condition{
			{Type: v1alpha1.HeldCondition, Status: metav1.ConditionTrue, Reason: "BelowFloor", LastTransitionTime: metav1.NewTime(now.Add(-time.Hour))},
			{Type: v1alpha1.StalledCondition, Status: metav1.ConditionTrue, Reason: "ProgressDeadlineExceeded"},
		}
	}
	return r
}

func TestTheFleetReportsItsOwnClustersOnce(t *testing.T) {
	fleet := &Fleet{
		Cached: fake.NewClientBuilder().WithScheme(inventory.NewScheme()).WithObjects(
			cluster("stuck", "a"), record("stuck-md", "stuck", v1alpha1.PhaseStalled, "prod"), record("a-copy", "stuck", v1alpha1.PhaseStalled, "prod"),
			cluster("calm", "a"), record("calm-md", "calm", v1alpha1.PhaseIdle, "prod"),
			cluster("ungated", "a"), record("ungated-md", "ungated", v1alpha1.PhaseProgressing),
			cluster("theirs", "b"), record("theirs-md", "theirs", v1alpha1.PhaseStalled, "prod"),
		).Build(),
		Scope: scope.Scope{WatchFilter: "a"},
		Clock: clocktesting.NewFakePassiveClock(now),
		Reachable: func(_ context.Context, key client.ObjectKey) (reachable, probed bool) {
			return key.Name == "calm", key.Name != "ungated"
		},
	}
	const want = `
# HELP rollout_gate_hold_age_seconds For how long an owner has been held. It has a series only while it is.
# TYPE rollout_gate_hold_age_seconds gauge
rollout_gate_hold_age_seconds{cluster_name="stuck",cluster_namespace="fleet",owner_kind="MachineDeployment",owner_name="stuck",reason="BelowFloor"} 3600
# HELP rollout_gate_rollouts Owners by the phase of their rollout.
# TYPE rollout_gate_rollouts gauge
rollout_gate_rollouts{phase="Held"} 0
rollout_gate_rollouts{phase="Idle"} 1
rollout_gate_rollouts{phase="Paused"} 0
rollout_gate_rollouts{phase="Progressing"} 1
rollout_gate_rollouts{phase="Stalled"} 1
# HELP rollout_gate_stalled 1 for an owner that is past its progressDeadline, or whose floor is out of reach.
# TYPE rollout_gate_stalled gauge
rollout_gate_stalled{cluster_name="stuck",cluster_namespace="fleet",owner_kind="MachineDeployment",owner_name="stuck",reason="ProgressDeadlineExceeded"} 1
# HELP rollout_gate_workload_cluster_reachable Whether a workload cluster can be reached. It has a series only while the server needs a connection to it.
# TYPE rollout_gate_workload_cluster_reachable gauge
rollout_gate_workload_cluster_reachable{cluster_name="calm",cluster_namespace="fleet"} 1
rollout_gate_workload_cluster_reachable{cluster_name="stuck",cluster_namespace="fleet"} 0
`
	if err := testutil.CollectAndCompare(fleet, strings.NewReader(want)); err != nil {
		t.Error(err)
	}
}
