package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestStepsLiftOnlyTheirTaintAndOnlyInTurn(t *testing.T) {
	t.Parallel()
	const ours, theirs = "example.com/not-ready", "example.com/dedicated"
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "open", RemoveTaints: &v1alpha1.RemoveTaintsStep{Keys: []string{ours}}})
		spec.Except = []v1alpha1.Difference{v1alpha1.DifferenceTaint.Named(theirs)}
	})

	s.breakOn("v2")
	md.setImage("v2")
	fresh := md.firstStepped("v2")
	fresh.waitShows("False StepFailed daemons: kube-system/node-agent keeps crashing")
	fresh.setTaint(ours, true)
	fresh.setTaint(theirs, true)
	s.consistently("the taint stays while the daemon fails", 3*time.Second, func(context.Context) error {
		return equal("tainted", fresh.tainted(ours), true)
	})

	s.fix()
	fresh.waitShows("True Passed")
	s.must(equal("our taint", fresh.tainted(ours), false))
	s.must(equal("their taint", fresh.tainted(theirs), true))
	md.waitRolledOut()
}

// The soak is too long to end by itself, however slow the lab. Its verdict says when it would.
func aSoakStartsOverAfterABreakButNotAfterARestart(t *testing.T, own *site) {
	s := own.begin(t, fixture.Workers("md", 1))
	s.must(own.install(t.Context()))
	md := s.pool("md")
	gate, _ := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "settle", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: time.Hour}}})
	})
	soakFor := func(d time.Duration) {
		s.changeGate(gate, func(g *v1alpha1.RolloutGate) { g.Spec.AfterCreate[1].Soak.Duration.Duration = d })
	}
	md.setImage("v2")
	fresh := md.firstStepped("v2")
	first := fresh.waitSoakEnd()

	s.breakOn("v2")
	fresh.waitShows("False StepFailed daemons:")
	s.consistently("the break holds the Machine", 2*time.Second, fresh.shows("False StepFailed daemons:"))
	s.fix()
	second := fresh.waitSoakEnd()
	s.must(equal("that the soak began again", second.After(first), true))

	// Only the restarted server sees the longer duration, so that verdict is its own.
	s.must(s.at.server.Restart(t.Context()))
	soakFor(2 * time.Hour)
	fresh.waitWaits("settle", "soaking for 2h")
	s.must(equal("how much later it ends", fresh.waitSoakEnd().Sub(second), time.Hour))

	soakFor(time.Second)
	fresh.waitPasses()
}

func TestStepsWaitForApprovalAfterCreateAndBeforeDelete(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	_, originals := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}})
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", Approval: &v1alpha1.ApprovalStep{}}}
	})
	old := md.allStepped()[0]

	md.setImage("v2")
	fresh := md.firstStepped("v2")
	fresh.waitShows("False StepWaiting inspect: needs approval")
	fresh.waitNodeLabel("waiting.rollout-gate.io/inspect", "afterCreate")
	s.waitSeries("rollout_gate_approval_waiting", md, "inspect", true)
	s.must(equal("the old Node's label", old.node().Labels["waiting.rollout-gate.io/retire"], ""))

	fresh.approve("inspect")
	fresh.waitShows("True Passed")
	fresh.waitNodeLabel("waiting.rollout-gate.io/inspect", "")
	old.waitNodeLabel("waiting.rollout-gate.io/retire", "beforeDelete")
	s.eventually("the rollout says what it waits for", func(ctx context.Context) error {
		rollout, err := md.Rollout(ctx)
		if err == nil && !strings.Contains(rollout.Status.Message, old.name+" waits for retire: needs approval") {
			err = fmt.Errorf("it says %q", rollout.Status.Message)
		}
		return err
	})
	s.waitSeries("rollout_gate_approval_waiting", md, "retire", true)
	s.waitSeries("rollout_gate_approval_waiting", md, "inspect", false)
	s.consistently("the old Machine stays", 3*time.Second, md.keeps(originals))

	old.approve("retire")
	md.waitRolledOut()
}

func TestStepsWriteNothingInAHoldAndLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	gate, _ := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = []v1alpha1.Step{{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}}}
	})
	md.setImage("v2")
	fresh := md.firstStepped("v2")
	fresh.waitShows("False StepWaiting inspect:")
	fresh.waitNodeLabel("waiting.rollout-gate.io/inspect", "afterCreate")

	lastWrite := func() (last time.Time) {
		machine, err := fresh.read(t.Context())
		s.must(err)
		for _, entry := range machine.ManagedFields {
			if entry.Manager == "rollout-gate-verdicts" && entry.Time.After(last) {
				last = entry.Time.Time
			}
		}
		return last
	}
	settled := lastWrite()
	s.must(equal("that we never wrote", settled.IsZero(), false))
	s.consistently("a check that finds nothing new writes nothing", 4*time.Second, func(context.Context) error {
		fresh.editNode(func(node *corev1.Node) { node.Labels["example.com/noise"] = node.ResourceVersion })
		return equal("our last write", lastWrite(), settled)
	})

	s.must(s.client.Delete(t.Context(), gate))
	fresh.waitNodeLabel("waiting.rollout-gate.io/inspect", "")
	fresh.waitAnnotation(v1alpha1.StepsAnnotation, "")
	s.eventually("the verdict is gone", func(ctx context.Context) error {
		c, err := fresh.condition(ctx)
		if err != nil {
			return err
		}
		return equal("the condition", c.Type, "")
	})
}

func TestStepsOfAnAuditingGateReportTheDeletionsTheyWouldHaveHeld(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.Mode = v1alpha1.ModeAudit
		spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", Approval: &v1alpha1.ApprovalStep{}}}
	})
	old := md.allStepped()[0]
	// The lab's Nodes take no time to drain, so this stands in for a drain.
	const hook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/lab"
	s.must(s.cluster.AnnotateMachine(t.Context(), old.name, hook, "lab"))

	md.setImage("v2")
	s.eventually("the audit names the step", func(ctx context.Context) error {
		rollout, err := md.Rollout(ctx)
		if err == nil && !strings.HasPrefix(rollout.Status.Audit.Message, old.name+" would have waited for retire:") {
			err = fmt.Errorf("it says %q", rollout.Status.Audit.Message)
		}
		return err
	})
	machine, err := old.read(t.Context())
	s.must(err)
	s.must(fixture.Edit(t.Context(), s.client, machine, func() { delete(machine.Annotations, hook) }))
	md.waitRolledOut()
	md.waitAudited("Delayed")
}
