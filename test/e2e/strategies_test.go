package e2e

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestWithMaxSurgeZeroOneGoesAndNoMore(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.ControlPlane(3, fixture.MaxSurge(0)), fixture.Workers("md", 3, fixture.MaxSurge(0), fixture.MaxUnavailable(1)))
	s.holdBadImage()
	s.wantKept(s.livingMachines())
	for _, o := range s.owners() {
		o.wantGenerations(1, 1, 2)
	}

	s.setImage("v3")
	s.waitRolledOut()
}

func TestOnDeleteAndAControlPlaneOfOne(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.ControlPlane(1), fixture.Workers("md", 2, fixture.OnDelete()), fixture.Workers("advised", 2, fixture.OnDelete()))
	cp, md, advised := s.controlPlane(), s.pool("md"), s.pool("advised")
	workers, oldAdvised := md.machines(), advised.machines()
	s.breakOn("bad")
	s.setImage("bad")

	md.waitOldNodesSeen()
	advised.waitOldNodesSeen()
	s.must(s.cluster.DeleteMachine(t.Context(), oldAdvised[0].Name))
	s.must(s.cluster.DeleteMachine(t.Context(), workers[0].Name))
	s.wantRefusal(workers[1].Name, "0 would be serving, 1 needed")
	md.waitHeldBy("node-agent")
	s.wantRefusal(workers[1].Name, "0 would be serving, 1 needed", "node-agent")
	cp.waitHeldBy("node-agent")
	advised.waitHeldBy("node-agent")
	s.wantKept(s.livingMachines())

	// With OnDelete, Cluster API asks for no deletion, so the advice must do more than allow one.
	advised.setFloor(0)
	s.followAdvice("override", oldAdvised[1].Name)
	advised.waitMachines("bad", 2)

	s.fix()
	s.eventually("the other worker may be deleted", func(ctx context.Context) error { return s.cluster.DeleteMachine(ctx, workers[1].Name) })
	s.waitRolledOut()
}

// deleteAtOnce asks for all the deletions in the same moment, and returns how many were admitted.
func (s *story) deleteAtOnce(machines fixture.Machines, options ...client.DeleteOption) int {
	var admitted atomic.Int32
	var group sync.WaitGroup
	for _, m := range machines {
		group.Go(func() {
			err := s.cluster.DeleteMachine(s.t.Context(), m.Name, options...)
			if err == nil {
				admitted.Add(1)
			} else if !strings.Contains(err.Error(), anyDenial) {
				s.t.Errorf("deleting %s: %v", m.Name, err)
			}
		})
	}
	group.Wait()
	return int(admitted.Load())
}

func TestParallelDeletionsShareOneBudget(t *testing.T) {
	t.Parallel()
	s, gate := beginGuarded(t, fixture.ControlPlane(3),
		fixture.Workers("people", 4, fixture.OnDelete()), fixture.Workers("loop", 4, fixture.MaxSurge(0), fixture.MaxUnavailable(4)))
	cp, people, loop := s.controlPlane(), s.pool("people"), s.pool("loop")
	originals := s.livingMachines()
	s.breakOn("bad")
	cp.setImage("bad")
	cp.waitHeldBy("node-agent")
	// Else the control plane would use the room itself.
	s.annotateObject(cp.Object(), clusterv1.PausedAnnotation, "true")
	s.waitCAPIPaused(true, &controlplanev1.KubeadmControlPlaneList{})

	for _, o := range s.owners() {
		o.setFloor(2)
	}
	s.changeGate(gate, withMinServing("2"))
	loop.waitRecord("has the new floor", func(status v1alpha1.MachineRolloutStatus) bool { return *status.Floor == 2 })
	people.setImage("bad")
	loop.setImage("bad")
	people.waitOldNodesSeen()

	for o, room := range map[owner]int{cp: 1, people: 2} {
		s.must(equal("the dry runs admitted", s.deleteAtOnce(originals[o.Name], client.DryRunAll), len(originals[o.Name])))
		s.must(equal("the reservations of dry runs", len(o.machineRollout().Status.Reservations), 0))
		s.must(equal("the deletions admitted for "+o.Name, s.deleteAtOnce(originals[o.Name]), room))
	}
	s.annotateObject(cp.Object(), clusterv1.PausedAnnotation, "")

	// A MachineSet that is lowered from 4 to 0 asks for all four in one loop.
	loop.waitDeniedFor("BelowFloor")
	loop.waitWorking(2)
	loop.waitHeldBy("node-agent")
	s.wantKept(s.livingMachines())
}
