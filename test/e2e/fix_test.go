package e2e

import (
	"context"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestASecondChangeFixesAHeldRollout(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.ControlPlane(3), fixture.Workers("waiting", 2), fixture.Workers("denied", 2))

	// One pool's replacement passes before it breaks, so that pool is held by a denial, not by its readiness gate.
	denied := s.pool("denied")
	s.annotateObject(denied.Object(), v1alpha1.PausedAnnotation, "the story says so")
	denied.setImage("bad")
	denied.waitDeniedFor("Paused")
	s.breakOn("bad")
	abandoned := denied.waitMachines("bad", 1)[0]
	denied.waitPassed(abandoned.Name, metav1.ConditionFalse)
	s.annotateObject(denied.Object(), v1alpha1.PausedAnnotation, "")
	s.holdBadImage()
	denied.waitDeniedFor("BelowFloor")

	s.setImage("v3")
	s.waitRolledOut()
	s.controlPlane().wantGenerations(3, 3, 3)
	s.pool("waiting").wantGenerations(3, 3)
	denied.wantGenerations(3, 3)
	s.must(equal("the Events for the annotation", s.waitNote("JamCleared", "Annotated "+abandoned.Name), 1))
	// The MachineDeployment writes replicas too, and may put the 1 back. It is then lowered again, but never further.
	s.must(equal("the Events for a lowering", s.waitNote("JamCleared", "Lowered MachineSet"), s.waitNote("JamCleared", "from 1 to 0, so that abandoned "+abandoned.Name)))
}

func TestARollbackKeepsEveryOriginal(t *testing.T) {
	t.Parallel()
	for name, hold := range map[string]func(*story, *v1alpha1.RolloutGate){
		"new Nodes fail": func(s *story, _ *v1alpha1.RolloutGate) { s.holdBadImage() },
		"a deletion is pending": func(s *story, _ *v1alpha1.RolloutGate) {
			s.pauseRollouts()
			s.setImage("bad")
			for _, o := range s.owners() {
				o.waitDeniedFor("Paused")
			}
		},
		"the originals fail a step": func(s *story, gate *v1alpha1.RolloutGate) {
			s.changeGate(gate, func(g *v1alpha1.RolloutGate) {
				g.Spec.AfterCreate[0].DaemonSets.Names = []v1alpha1.NamespacedName{"kube-system/no-such-daemon"}
			})
			// This original never passes, so it still has its readiness gate when the rollout starts.
			s.pool("md").scale(3)
			s.pool("md").waitWorking(3)
			s.setImage("bad")
			for _, o := range s.owners() {
				o.waitHeldBy("kube-system/no-such-daemon")
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, gate := beginGuarded(t, fixture.ControlPlane(3), fixture.Workers("md", 2))
			hold(s, gate)
			originals := s.livingMachines()
			for name, machines := range originals {
				originals[name] = machines.OfImage(fixture.FirstImage)
			}

			s.setImage(fixture.FirstImage)
			s.resumeRollouts()
			for _, o := range s.owners() {
				o.waitPhase(v1alpha1.PhaseIdle)
			}
			s.wantKept(originals)
			for _, o := range s.owners() {
				o.wantGenerations(slices.Repeat([]int{1}, len(originals[o.Name]))...)
			}
		})
	}
}

// With maxSurge 0 no replacement exists, so after the rollback nothing is outdated and no rollout is left to guard.
func TestAFloorOutOfReachStallsAtOnceAndCanBeRolledBack(t *testing.T) {
	t.Parallel()
	s, gate := beginGuarded(t, fixture.ControlPlane(3, fixture.MaxSurge(0)), fixture.Workers("md", 2, fixture.MaxSurge(0), fixture.MaxUnavailable(1)))
	s.changeGate(gate, withMinServing("100%"))
	s.waitNote(v1alpha1.FloorUnreachableReason, "lower minServing in gate prod, or raise maxSurge")
	originals := s.livingMachines()

	s.setImage("v2")
	for _, o := range s.owners() {
		o.waitDeniedFor("BelowFloor")
		o.waitPhase(v1alpha1.PhaseStalled)
	}

	s.setImage(fixture.FirstImage)
	s.waitNote("JamCleared", "from 1 to 2")
	for _, o := range s.owners() {
		o.waitRecord("has no request left", func(status v1alpha1.MachineRolloutStatus) bool { return len(status.Requests) == 0 })
	}
	s.wantKept(originals)
	for _, o := range s.owners() {
		s.must(s.cluster.DeleteMachine(t.Context(), originals[o.Name][0].Name, client.DryRunAll))
	}
}

func TestNoJamIsClearedWhileClusterAPIIsPaused(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.Workers("md", 1))
	md := s.pool("md")
	s.pauseRollouts()
	md.setImage("bad")
	victim := md.waitDeniedFor("Paused")
	abandoned := md.waitMachines("bad", 1)[0]
	s.breakOn("bad")
	md.waitPassed(abandoned.Name, metav1.ConditionFalse)
	s.resumeRollouts()

	s.setCAPIPaused(true)
	md.setImage("v3")
	md.waitPhase(v1alpha1.PhasePaused)
	s.wantRefusal(victim, "0 would be serving, 1 needed")
	s.consistently("nothing is annotated", quietSpell, func(ctx context.Context) error {
		machines, err := md.Machines(ctx)
		if err != nil {
			return err
		}
		chosen := machines.Where(func(m *fixture.Machine) bool {
			return metav1.HasAnnotation(m.ObjectMeta, clusterv1.DeleteMachineAnnotation)
		})
		return equal("the number of chosen Machines", len(chosen), 0)
	})

	s.setCAPIPaused(false)
	md.waitRolledOut()
}
