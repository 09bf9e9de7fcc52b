package cmd_test

import (
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestStatusShowsWhatARolloutWaitsFor(t *testing.T) {
	weekends := func(spec *v1alpha1.RolloutGateSpec) {
		spec.Windows.Allow = []v1alpha1.WeeklyWindow{{Days: []v1alpha1.Weekday{"Sat"}, Start: "22:00", End: "04:00", TimeZone: "Europe/Berlin"}}
	}
	runCases(t, map[string]testCase{
		"a daemon crashes on the new Nodes": {given: given(held()), run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Control plane prod-cp   Held 4m   gen 1 → 2   ░░░░░░░░░░ 0/3 replaced   serving 3, floor 3
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-cp-d  v1.34.0  fleet-prod-cp-2  ✗ daemons: calico-system/calico-node keeps crashing
                                            (CrashLoopBackOff)
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving, deletion held
  1    prod-cp-b  v1.33.2  fleet-prod-cp-1  serving
  1    prod-cp-c  v1.33.2  fleet-prod-cp-1  serving
  Held: 2 would be serving, 3 needed; waiting for prod-cp-d

Workers prod-md   Held 4m   gen 1 → 2   ░░░░░░░░░░ 0/2 replaced   serving 2, floor 2
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-md-c  v1.34.0  fleet-prod-md-2  ✗ daemons: calico-system/calico-node keeps crashing
                                            (CrashLoopBackOff)
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  1    prod-md-b  v1.33.2  fleet-prod-md-1  serving
  Held: waiting for prod-md-c
  Version: v1.33.2 → v1.34.0

Fix the new Nodes or change the template again: the rollout then goes on by itself.
To take the changes back:
  kubectl rollout-gate undo prod -n fleet
To accept a Machine although the step daemons fails:
  kubectl rollout-gate accept prod-cp-d --step daemons --reason '…' -n fleet
To allow one Machine's deletion anyway:
  kubectl rollout-gate override prod-cp-a --reason '…' -n fleet
`},
		"under way, wide": {
			given: given(cluster("prod").gate().workers("md", 2).old("a", deleting).old("b", failing("daemons: missing")).replacement("c", passing).replacement("d", nodeless)),
			run:   "status prod -o wide", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Workers prod-md   Progressing 4m   gen 1 → 2   █████░░░░░ 1/2 replaced   serving 2, floor 2
  GEN  MACHINE    NODE    VERSION  GROUP            ROLE         AGE  STATE
  2    prod-md-c  node-c  v1.34.0  fleet-prod-md-2  replacement  10m  serving
  2    prod-md-d  -       v1.34.0  fleet-prod-md-2  replacement  10m  … it has no Node yet
  1    prod-md-a  node-a  v1.33.2  fleet-prod-md-1  incumbent    24h  deleting
  1    prod-md-b  node-b  v1.33.2  fleet-prod-md-1  incumbent    24h  serving, despite daemons: missing
  Now: waiting for prod-md-d
  Version: v1.33.2 → v1.34.0
`},
		"past the deadline, and advice keeps to the same context": {
			given: given(cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) { spec.ProgressDeadline = &metav1.Duration{Duration: time.Minute} }).
				controlPlane(1).old("a").replacement("b", notReady).deletionDenied("a")),
			run: "status prod --token=secret --context arn:aws:eks:eu-central-1:123456789012:cluster/management", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Control plane prod-cp   Stalled 4m   gen 1 → 2   ░░░░░░░░░░ 0/1 replaced   serving 1, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-cp-b  v1.34.0  fleet-prod-cp-2  ✗ its Node is not Ready
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving, deletion held
  Stalled: past its progressDeadline; 0 would be serving, 1 needed; waiting for prod-cp-b

Fix the new Nodes or change the template again: the rollout then goes on by itself.
To take back the change to prod-cp:
  kubectl rollout-gate undo prod kcp/prod-cp -n fleet \
    --context=arn:aws:eks:eu-central-1:123456789012:cluster/management
To allow one Machine's deletion anyway:
  kubectl rollout-gate override prod-cp-a --reason '…' -n fleet \
    --context=arn:aws:eks:eu-central-1:123456789012:cluster/management
`},
		"a floor out of reach, before any rollout": {
			given: given(cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) { spec.MinServing.ControlPlane = new(intstr.FromInt32(3)) }).
				controlPlane(3).maxSurge0().old("a b c")),
			run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Control plane prod-cp   Idle   serving 3 of 3, floor 3
  GEN  MACHINE    VERSION  GROUP            STATE
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving
  1    prod-cp-b  v1.33.2  fleet-prod-cp-1  serving
  1    prod-cp-c  v1.33.2  fleet-prod-cp-1  serving
  Warning: the floor of 3 is out of reach: with maxSurge 0, prod-cp has at most 2 left when a
           Machine goes; lower minServing in gate prod, or raise maxSurge
`},
		"two pauses": {
			given: given(cluster("prod").paused("incident 4711").gate().controlPlane(1).old("a").replacement("b", passing).deletionDenied("a").workers("md", 0).paused("")),
			run:   "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Control plane prod-cp   Paused   gen 1 → 2   ██████████ 1/1 replaced   serving 2, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-cp-b  v1.34.0  fleet-prod-cp-2  serving
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving, deletion held
  Paused with its Cluster: incident 4711

Workers prod-md   Idle   serving 0 of 0, floor 0
  Paused: no reason given

To lift the Cluster's pause:
  kubectl rollout-gate resume prod -n fleet
To lift the pause of prod-md:
  kubectl rollout-gate resume prod md/prod-md -n fleet
`},
		"outside the windows": {
			given: given(cluster("prod").gate(weekends).controlPlane(1).old("a").replacement("b", passing).deletionDenied("a").workers("md", 0)),
			run:   "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)

Control plane prod-cp   Held 4m   gen 1 → 2   ██████████ 1/1 replaced   serving 2, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-cp-b  v1.34.0  fleet-prod-cp-2  serving
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving, deletion held
  Held: outside its windows; the next window opens Sat 2027-03-06 22:00 CET

Workers prod-md   Idle   serving 0 of 0, floor 0
  Outside its windows: the next window opens Sat 2027-03-06 22:00 CET

To allow one Machine's deletion anyway:
  kubectl rollout-gate override prod-cp-a --reason '…' -n fleet
`},
		"Audit mode": {
			given: given(cluster("prod").gate(audit).controlPlane(1).old("a").replacement("b", failing("daemons: missing")).
				record(func(r *v1alpha1.MachineRollout) {
					r.Status.Audit = v1alpha1.AuditReport{WouldHaveHeld: 2, Message: "0 would be serving, 1 needed"}
				})),
			run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Audit)

Control plane prod-cp   Progressing 4m   gen 1 → 2   ░░░░░░░░░░ 0/1 replaced   serving 1, floor 1
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-cp-b  v1.34.0  fleet-prod-cp-2  ✗ daemons: missing
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving
  Now: would be held, waiting for prod-cp-b
  Audit: would have stopped this rollout, unless this recovers: daemons: missing (on prod-cp-b)

Note: In Audit mode (prod) steps run, but nothing is held. "mode: Enforce" changes that.
`},
		"nothing of ours is installed": {given: given(rolling()), unserved: true, faults: []fault{notInstalled}, run: "status prod", stdout: `
Cluster fleet/prod   no gate
Warning: rollout-gate isn't installed in this management cluster, so no rollout is held and no new
         Machine is labelled.

Control plane prod-cp   Progressing   gen 1 → 2   ██████████ 1/1 replaced   serving 2
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-cp-b  v1.34.0  fleet-prod-cp-2  serving
  1    prod-cp-a  v1.33.2  fleet-prod-cp-1  serving

Workers prod-md   Progressing   gen 1 → 2   █████░░░░░ 1/2 replaced   serving 3
  GEN  MACHINE    VERSION  GROUP            STATE
  2    prod-md-c  v1.34.0  fleet-prod-md-2  serving
  1    prod-md-a  v1.33.2  fleet-prod-md-1  serving
  1    prod-md-b  v1.33.2  fleet-prod-md-1  serving
  Version: v1.33.2 → v1.34.0

Note: Generation and group are estimates for 5 Machines with no label yet.

To label the Machines now:
  kubectl rollout-gate label prod -n fleet
`},
		"the server is down": {given: given(cluster("prod").gate().workers("md", 0).with(serverDeployment(0))), run: "status prod", stdout: `
Cluster fleet/prod   gate prod (Enforce)
Warning: The server is down: Deployment rollout-gate-system/rollout-gate has no available Pod. While
         it is down, no step runs, verdicts go stale, and gated rollouts wait. Pools and control
         planes that aren't rolling out can still be scaled, repaired and deleted.

Workers prod-md   Idle   serving 0 of 0, floor 0
`},
	})
}

func serverDeployment(available int32) *appsv1.Deployment {
	return &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Namespace: "rollout-gate-system", Name: "rollout-gate"},
		Status:     appsv1.DeploymentStatus{AvailableReplicas: available},
	}
}

// serverIn is a server that clusterctl's --target-namespace has put elsewhere.
func serverIn(namespace string, available int32) []client.Object {
	deployment := serverDeployment(available)
	deployment.Namespace = namespace
	return []client.Object{deployment, &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "rollout-gate"},
		Webhooks:   []admissionv1.ValidatingWebhook{{ClientConfig: admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: namespace}}}},
	}}
}

func TestStatusListsOwners(t *testing.T) {
	fleet := func() []*clusterBuilder {
		return given(
			held().edit(func(c *clusterv1.Cluster) { c.Labels = map[string]string{"env": "prod"} }),
			cluster("dev").gate(audit).controlPlane(1).old("a").replacement(""),
			clusterIn("team", "edge").controlPlane(1).old("a").foreign("spot-1", "MachinePool", "spot"),
		)
	}
	const hint = "To see more of a Cluster, and what you can do:\n  kubectl rollout-gate status prod -n fleet\n"
	runCases(t, map[string]testCase{
		"of a namespace": {given: fleet(), run: "status", stderr: hint, stdout: `
CLUSTER  OWNER        PHASE           REPLACED  REASON
prod     kcp/prod-cp  Held 4m         0/3       ✗ daemons: calico-system/calico-node keeps crashing
                                                (CrashLoopBackOff)
prod     md/prod-md   Held 4m         0/2       ✗ daemons: calico-system/calico-node keeps crashing
                                                (CrashLoopBackOff)
dev      kcp/dev-cp   Progressing 4m  0/1       -

2 Clusters:   ✗ 1 failing   1 progressing
`},
		"of all namespaces, by label": {given: fleet(), run: "status -A -l env!=prod -o wide", stdout: `
NAMESPACE  CLUSTER  OWNER        PHASE        GEN     REPLACED  SERVING  FLOOR  GATES       REASON
fleet      dev      kcp/dev-cp   Progressing  1→next  0/1       1        1      dev(Audit)  -
team       edge     kcp/edge-cp  Idle         1       -         1        -      <none>      -
`, stderr: "Note: Other kinds of owner are left alone and not shown, in edge.\n"},
		"wide": {given: given(cluster("prod").gate().workers("md", 1).old("a").replacement("b", nodeless), cluster("bare")), run: "status -o wide", stdout: `
CLUSTER  OWNER       PHASE        GEN  REPLACED  SERVING  FLOOR  GATES   REASON
prod     md/prod-md  Progressing  1→2  0/1       1        1      prod    waiting for prod-md-b (it has no Node yet)
bare     -           -            -    -         -        -      <none>  it has no owner that a gate could select
`},
		"with long names": {given: given(cluster("production-europe-west").gate().workers("general-x7k2p", 0)), run: "status", stdout: `
CLUSTER                 OWNER                                    PHASE  REPLACED
production-europe-west  md/production-europe-west-general-x7k2p  Idle   -

1 Cluster:   1 idle
`},
		"short of Machines": {given: given(cluster("prod").workers("md", 2).old("a")), run: "status", stdout: `
CLUSTER  OWNER       PHASE  REPLACED  REASON
prod     md/prod-md  Idle   -         serving 1 of 2

1 Cluster:   1 progressing
`},
		"none here":  {given: fleet(), run: "status -n empty", stderr: "No Clusters found in namespace empty. -A looks in every namespace.\n"},
		"none match": {given: fleet(), run: "status -A -l env=test", stderr: "No Clusters match env=test.\n"},
	})
}
