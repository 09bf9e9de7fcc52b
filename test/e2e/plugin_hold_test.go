package e2e

import (
	"context"
	"fmt"
	"regexp"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestPluginExplainsAHoldAndOverridesIt(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	cp, md := s.controlPlane(), s.pool("md")
	s.wantScreen("/prod no gate", "Workers prod-md Idle serving 1 of 1", "No gate selects this Cluster")

	// A gate that names only its Cluster.
	s.applyGate(func(g *v1alpha1.RolloutGate) { g.Spec.AfterCreate = nil })
	s.waitGuarded()
	originals := s.livingMachines()
	s.holdBadImage()
	victim, fresh := cp.waitDeniedFor("BelowFloor"), md.waitMachines("bad", 1)[0].Name

	s.wantScreen("gate prod (Enforce)", "Control plane prod-cp Held", "Workers prod-md Held", "gen 1 → 2 ░░░░░░░░░░ 0/1 replaced serving 1, floor 1",
		"✗ default-daemons: kube-system/node-agent keeps crashing", "serving, deletion held", "Baseline: DaemonSets", "override "+victim)
	s.wantPrinted("status prod -o wide", fmt.Sprintf("2 %s %[1]s %s", fresh, fixture.FirstVersion), "replacement")
	s.eventually("the table has each owner, and says that a step fails", s.printed("status", "prod kcp/prod-cp Held", "prod md/prod-md Held", "1 Cluster: ✗ 1 failing"))
	s.wantPrinted("status -l nobody=has-this", "No Clusters match")
	s.must(s.printed("status -A -o wide", s.cluster.Namespace+" prod md/prod-md Held 1→2 0/1 1 1 prod")(t.Context()))
	for _, format := range []string{"json", "yaml"} {
		s.eventually("status says the same in "+format, func(context.Context) error {
			document := s.statusAs(format)
			return equal(format, fmt.Sprint(document.Server, document.Clusters[0].Owners[1]),
				fmt.Sprintf("{Up} {prod-md Held 1 1 [{%s Failing {default-daemons}} {%s Serving {}}]}", fresh, originals[md.Name][0].Name))
		})
	}

	s.wantPrinted("override "+victim+" --reason test --dry-run=server", "overridden (server dry run)", "leaves 0 serving, below the floor of 1")
	s.wantKept(originals)
	cp.setFloor(0)
	s.followAdvice("override", victim)
	cp.waitGone(victim)
	s.waitNote("GateOverridden", ": as advised")
	s.must(md.keeps(originals[md.Name])(t.Context()))

	// Cluster API isn't asking for the old worker, so its override names the command that moves the rollout.
	output := s.wantPrinted("override "+originals[md.Name][0].Name+" --reason test", "Nothing was deleted", "--replace")
	s.must(md.keeps(originals[md.Name])(t.Context()))
	md.setFloor(0)
	accept := regexp.MustCompile(`kubectl rollout-gate (accept .*) -n `).FindStringSubmatch(output.Stdout)
	s.must(equal("that it advises accept", accept != nil, true))
	s.waitAnswer(s.userWithRole("operator", "rollout-gate-operator", false), accept[1], 0, "accepted")
	md.waitGone(originals[md.Name][0].Name)
}

func TestPluginPausesAndResumes(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.Workers("md", 1))
	md, originals := s.pool("md"), s.livingMachines()

	// The label keeps -A from the other stories' Clusters.
	cluster := s.cluster.Object()
	s.must(fixture.Edit(t.Context(), s.client, cluster, func() { cluster.SetLabels(labels.Merge(cluster.GetLabels(), labels.Set{"story": s.cluster.Namespace})) }))
	many, name := " -A -l story="+s.cluster.Namespace, s.cluster.Namespace+"/prod"
	s.waitExit("check"+many, 0, name, "1 Cluster: 1 passing")
	s.wantPrinted("pause --reason incident"+many, name+" paused")
	s.wantScreen("Paused with its Cluster: incident")
	s.wantPrinted("resume"+many, name+" resumed (was paused: incident)")

	s.wantPrinted("pause prod --reason freeze", "cluster/prod paused")
	s.waitNote("RolloutPaused", "Paused by ")
	md.setImage("v2")
	md.waitDeniedFor("Paused")
	s.wantScreen("Workers prod-md Paused", "Paused with its Cluster: freeze", "kubectl rollout-gate resume prod -n")

	s.wantPrinted("resume prod prod-md", "md/prod-md has no pause of its own", "stays paused with its Cluster (freeze)")
	s.wantPrinted("pause prod md/prod-md", "md/prod-md paused")
	s.wantPrinted("resume prod", "cluster/prod resumed", "a separate pause still holds md/prod-md")
	s.wantPrinted("resume prod md/prod-md --dry-run=server", "md/prod-md resumed (server dry run)")
	s.wantKept(originals)

	s.waitExit("wait --timeout 1s"+many, 3, "timed out", name)
	s.followAdvice("resume", "prod")
	s.wantPrinted("wait --timeout 3m"+many, "1 of 1 Cluster rolled out")
	md.waitRolledOut()
	s.waitExit("history --since 1h"+many, 0, name, "Completed")
	s.waitNote("RolloutResumed", ": as advised")
}

func TestPluginApprovesAndRetries(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	_, originals := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate,
			v1alpha1.Step{Name: "settle", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: time.Second}}},
			v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}})
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", Approval: &v1alpha1.ApprovalStep{}}}
	})
	md.setImage("v2")
	fresh, old := md.firstStepped("v2"), originals[0].Name
	s.wantScreen("… inspect: needs approval", "approve "+fresh.name+" --step inspect")

	s.wantPrinted("approve "+fresh.name+" --step inspect --reason checked", "approved for inspect")
	fresh.waitShows("True Passed")
	s.waitNote("StepApproved", ": checked")
	s.wantScreen(old+" waits for retire: needs approval", "approve "+old+" --step retire")

	s.wantPrinted("retry "+fresh.name+" --step inspect --reason doubts", "will retry inspect")
	s.wantScreen("… inspect: needs approval", "serving 1, floor 1")
	s.waitNote("StepRetried", ": doubts")
	s.must(md.keeps(originals)(t.Context()))

	s.followAdvice("approve", fresh.name)
	s.followAdvice("approve", old)
	md.waitRolledOut()
	s.eventually("status has nothing more to advise", func(context.Context) error { return equal("the advice", len(s.statusAs("json").Clusters[0].Advice), 0) })
}
