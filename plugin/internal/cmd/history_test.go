package cmd_test

import (
	"strings"
	"testing"
	"time"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
	"github.com/rollout-gate/rollout-gate/plugin/internal/terminal"
)

func eventful() *clusterBuilder {
	return cluster("prod").gate().controlPlane(1).old("a").workers("md", 2).old("a b").replacement("c", crashing).record(func(r *v1alpha1.MachineRollout) {
		r.Status.History = append(r.Status.History, v1alpha1.RecentRollout{
			Generation: 1, Version: oldVersion, Outcome: v1alpha1.OutcomeCompleted, StartTime: ago(26 * time.Hour), EndTime: new(ago(24 * time.Hour)),
			Causes:    []v1alpha1.RolloutCause{v1alpha1.RolloutCauseBootstrap, v1alpha1.RolloutCauseInfrastructure},
			Holds:     []v1alpha1.Hold{{Reason: "BeforeDelete", Step: "apps", Seconds: 90}, {Reason: "Paused", Seconds: 3600}, {Reason: "WaitingForWorkloads", Seconds: 2}},
			Accepted:  []v1alpha1.Acceptance{{Name: "taint/gpu", Reason: "meant"}, {Name: "dra/gpu.nvidia.com", Reason: "meant"}},
			Overrides: []v1alpha1.Override{{Machine: "prod-md-x", Reason: "disk\x1b[2J"}, {Machine: "prod-md-y", Reason: "disk\x1b[2J"}},
		})
	})
}

func TestHistory(t *testing.T) {
	runCases(t, map[string]testCase{
		"a Cluster": {given: given(eventful()), run: "history prod", stdout: `
Cluster fleet/prod

Control plane prod-cp
  No rollout is on record.

Workers prod-md
  TO GEN  STARTED (UTC)     TOOK  HELD  OUTCOME    VERSION  CAUSE
  2       2027-03-03 11:56  4m    4m    Running    v1.34.0  version (was v1.33.2)
          held 4m by step daemons (still)
  1       2027-03-02 10:00  120m  61m   Completed  v1.33.2  bootstrap config, infrastructure
                                                            template
          held 60m by a pause, 90s by step apps, 2s by applications that hadn't been checked yet
          accepted taint/gpu, dra/gpu.nvidia.com: meant
          overridden prod-md-x, prod-md-y: disk\x1b[2J
`},
		"an owner, for a script": {given: given(held()), run: "history prod kcp/prod-cp -o yaml", stdout: `
apiVersion: rollout-gate.io/v1alpha1
cluster: prod
kind: HistoryReport
namespace: fleet
owners:
- kind: KubeadmControlPlane
  name: prod-cp
  rollouts:
  - accepted: []
    causes:
    - Version
    generation: 2
    heldSeconds: 240
    holds:
    - lasts: true
      reason: WaitingForSteps
      seconds: 240
      step: daemons
    number: 1
    outcome: Running
    overrides: []
    previousGeneration: 1
    previousVersion: v1.33.2
    seconds: 240
    started: "2027-03-03T11:56:00Z"
    version: v1.33.2
time: "2027-03-03T12:00:00Z"
`},
		"nothing installed": {
			given: given(rolling()), unserved: true, faults: []fault{notInstalled}, run: "history prod",
			err: "rollout-gate isn't installed in this management cluster, so no rollouts are recorded",
		},
		"an unknown format": {run: "history prod -o wide", err: `invalid argument "wide" for "-o, --output" flag: must be json or yaml; see 'kubectl rollout-gate history --help'`},
	})
}

func TestHistoryNamesEachCause(t *testing.T) {
	controlPlane := func(message string) *clusterBuilder {
		return cluster("prod").controlPlane(1).old("a", func(m *clusterv1.Machine) {
			condition(m, clusterv1.MachineUpToDateCondition, "False", clusterv1.MachineNotUpToDateReason, message)
		})
	}
	workers := func(change func(*clusterv1.MachineDeploymentSpec)) *clusterBuilder {
		return cluster("prod").workers("md", 1).old("a").md(func(md *clusterv1.MachineDeployment) { change(&md.Spec) })
	}
	for _, c := range []struct {
		given *clusterBuilder
		want  []v1alpha1.RolloutCause
	}{
		{controlPlane("* Version v1.33.2, v1.34.0 required\n* KubeadmConfig is not up-to-date\n* DevMachine is not up-to-date"), []v1alpha1.RolloutCause{"Bootstrap", "Infrastructure", "Version"}},
		{controlPlane("* Certificates will expire soon\n* KubeadmControlPlane spec.rolloutAfter expired"), []v1alpha1.RolloutCause{"Certificates", "RolloutAfter"}},
		{controlPlane("* Something new"), []v1alpha1.RolloutCause{"Other"}},
		{workers(func(s *clusterv1.MachineDeploymentSpec) { s.Rollout.After = ago(time.Hour) }), []v1alpha1.RolloutCause{"RolloutAfter"}},
		{workers(func(s *clusterv1.MachineDeploymentSpec) {
			s.Template.Spec.FailureDomain, s.Template.Spec.InfrastructureRef.Name, s.Template.Spec.Bootstrap.ConfigRef.Name = "b", "v2", "v2"
		}), []v1alpha1.RolloutCause{"Bootstrap", "FailureDomain", "Infrastructure"}},
	} {
		w := served(t, c.given)
		var h report.History
		w.must(yaml.UnmarshalStrict([]byte(w.run("history prod -o json").Stdout), &h))
		same(t, "causes", c.want, h.Owners[0].Rollouts[0].Causes)
	}
}

func TestHistoryFits100ColumnsWith500Machines(t *testing.T) {
	name := strings.Repeat("p", 50)
	w := served(t, cluster(name).gate().workers("md", 500).old(numbered("o", 499), annotated(v1alpha1.OverrideAnnotation, strings.Repeat("why ", 100))).
		replacement("n", failing(strings.Repeat("s", 150)+": no")).
		md(func(md *clusterv1.MachineDeployment) { md.Spec.Template.Spec.Version += "+" + strings.Repeat("b", 120) }))
	screen := w.run("history " + name).Stdout
	for line := range strings.SplitSeq(screen, "\n") {
		if terminal.Width(line) > 100 {
			t.Errorf("too wide: %s", line)
		}
	}
	if strings.Count(screen, "\n") > 30 || !strings.Contains(screen, "Only the first 20 overrides") {
		t.Errorf("the screen is\n%s", screen)
	}
}
