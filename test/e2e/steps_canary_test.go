package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func oneApprovalLetsOneRolloutThrough(t *testing.T, own *site) {
	s := own.create(t, fixture.Workers("md", 3, fixture.MaxSurge(2)))
	s.must(own.install(t.Context()))
	s.waitReady()
	began := time.Now()
	md, operator := s.pool("md"), s.userWithRole("operator", "rollout-gate-operator", false)
	gate, originals := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "canary", OncePer: v1alpha1.OncePerRollout, Approval: &v1alpha1.ApprovalStep{}})
	})

	md.setImage("v2")
	canary := md.waitCanary("v2", 1)
	s.waitHealth(gate, "Progressing", "approval")
	s.waitHealth(md.machineRollout(), "Progressing", "approval")
	s.must(s.at.server.Restart(t.Context()))
	s.must(equal("the canary after a restart", md.waitCanary("v2", 1), canary))
	s.must(md.keeps(originals)(t.Context()))

	advice := s.statusAs("json").Clusters[0].Advice
	s.must(equal("how much advice there is", len(advice), 1))
	s.must(equal("the advice", strings.Join(advice[0].Command[:7], " "), "kubectl rollout-gate approve prod md/"+md.Name+" --step canary"))
	s.must(hasPrinted(s.pluginAs(operator, advice[0].Command[2:]...), "rollout 1 approved for canary"))
	md.waitRolledOut() // The third Machine is made after the approval.

	// The first approval is still on the pool, and counts for nothing.
	originals = md.machines().Living()
	md.setImage("v3")
	md.waitCanary("v3", 2)
	s.consistently("the old Machines stay", 2*time.Second, md.keeps(originals))
	s.annotateObject(md.Object(), v1alpha1.RolloutApprovedAnnotationPrefix+"from-git", "canary in rollout 2: looks good")
	md.waitRolledOut()
	t.Logf("from the gate to the end of the second rollout: %s", time.Since(began).Round(time.Second))
}

// waitCanary waits until one of an image's first two Machines asks for a rollout's approval, and the other waits for that one.
func (o owner) waitCanary(image string, rollout int64) (canary string) {
	o.s.t.Helper()
	machines := o.waitMachines(image, 2).Names()
	o.s.eventually(fmt.Sprintf("rollout %d has a canary", rollout), func(ctx context.Context) error {
		record, err := o.Rollout(ctx)
		if err != nil {
			return err
		}
		id := record.Spec.Rollout
		if id == nil || id.Number != rollout {
			return fmt.Errorf("the rollout is %+v", id)
		}
		open := slices.DeleteFunc(id.Canaries, func(c v1alpha1.Canary) bool { return c.DoneTime != nil })
		if len(open) != 1 || !strings.Contains(open[0].Step, "/canary/") || !slices.Contains(machines, open[0].Machine) {
			return fmt.Errorf("the canaries at work are %+v", open)
		}
		canary = open[0].Machine
		return nil
	})
	for _, name := range machines {
		want := "waiting for the canary " + canary
		if name == canary {
			want = "needs approval"
		}
		stepped{o.s, name}.waitShows("False StepWaiting canary: " + want)
	}
	return canary
}
