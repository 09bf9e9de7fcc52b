//go:build slow

package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

const scaleDownDisabled, doNotDisrupt = "cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"

// scaleDownTo stands in for the Cluster API providers of the autoscaler and of Karpenter, once they have picked a Node. Each call
// annotates its Machine and lowers the replicas by one, and calls are repeated until that Machine is deleting or the minimum is reached.
func (o owner) scaleDownTo(minimum int32, picked stepped) (calls int) {
	o.s.t.Helper()
	// Karpenter calls every 5 seconds. The lab's controllers may be that slow by themselves.
	const interval = 30 * time.Second
	picked.setTaint("ToBeDeletedByClusterAutoscaler", true)
	var last time.Time
	o.s.eventually(picked.name+" is deleting", func(ctx context.Context) error {
		machine, err := picked.read(ctx)
		if apierrors.IsNotFound(err) || err == nil && machine.DeletionTimestamp != nil {
			return nil
		}
		pool := o.Object().(*clusterv1.MachineDeployment)
		o.s.must(o.s.client.Get(ctx, client.ObjectKeyFromObject(pool), pool))
		if time.Since(last) > interval && *pool.Spec.Replicas > minimum {
			o.s.must(client.IgnoreNotFound(o.s.cluster.AnnotateMachine(ctx, picked.name, clusterv1.DeleteMachineAnnotation, time.Now().String())))
			o.scale(*pool.Spec.Replicas - 1)
			last, calls = time.Now(), calls+1
		}
		return fmt.Errorf("it stays after %d calls", calls)
	})
	return calls
}

func (m stepped) waitKeptFromScalers(want bool) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s is kept from scalers: %t", m.name, want), func(context.Context) error {
		node := m.node()
		return equal("that it is", [2]bool{node.Annotations[scaleDownDisabled] == "true", node.Annotations[doNotDisrupt] == "true"}, [2]bool{want, want})
	})
}

func TestSlowScalingInARolloutCostsNoWorkingMachine(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.Workers("held", 3), fixture.Workers("paused", 2), fixture.Workers("refilled", 3))
	s.breakOn("bad", "cured")
	s.chapters(map[string]func(owner){
		"held": func(o owner) {
			originals := o.machines()
			o.setImage("cured")
			failing := o.firstStepped("cured")
			failing.waitKeptFromScalers(true)

			// A scaler may have picked the Node before it had those annotations.
			o.s.must(equal("the calls", o.scaleDownTo(1, failing), 1))
			o.waitGone(failing.name)
			next := o.firstStepped("cured")
			next.waitKeptFromScalers(true)
			o.s.consistently("no working Machine goes", quietSpell, o.keeps(originals))

			o.setFloor(2)
			o.s.fix("cured")
			next.waitKeptFromScalers(false)
			o.waitRolledOut()
		},
		"paused": func(o owner) {
			originals := o.machines()
			o.s.annotateObject(o.Object(), v1alpha1.PausedAnnotation, "the story says so")
			o.setImage("v2")
			o.waitDeniedFor("Paused")
			o.s.must(equal("the calls", o.scaleDownTo(0, o.firstStepped("v2")), 1))
			o.s.must(o.keeps(originals)(o.s.t.Context()))

			o.setFloor(1)
			o.s.annotateObject(o.Object(), v1alpha1.PausedAnnotation, "")
			o.waitRolledOut()
		},
		"refilled": func(o owner) {
			o.setImage("bad")
			o.waitHeldBy("node-agent")
			o.setFloor(1)
			o.scale(1)
			o.waitCount(2)
			o.scale(3)
			o.waitWorking(3)
			o.setFloor(3)
			o.waitCount(4)
			o.wantGenerations(1, 1, 1, 2)

			o.setImage("v3")
			o.waitRolledOut()
		},
	})
}

func TestSlowMachinesThatHaveServedKeepTheFloorWhileTheyWait(t *testing.T) {
	t.Parallel()
	s, gate := beginGuarded(t, fixture.ControlPlane(3), fixture.Workers("md", 3))
	working, _ := s.halfway()
	s.changeGate(gate, func(g *v1alpha1.RolloutGate) {
		g.Spec.AfterCreate = append(g.Spec.AfterCreate, v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}})
	})
	for _, o := range s.owners() {
		stepped{s, working[o.Name].OfImage("v2")[0].Name}.waitShows("False StepWaiting inspect")
	}

	s.breakOn("bad", "worse")
	for _, image := range []string{"bad", "worse"} {
		s.setImage(image)
		for _, o := range s.owners() {
			o.waitPassed(o.waitMachines(image, 1)[0].Name, metav1.ConditionFalse)
			s.must(o.keeps(working[o.Name])(t.Context()))
		}
	}

	// Only the new Machines are approved. The one that waits is replaced all the same.
	s.setImage("v3")
	s.eventually("every owner is rolled out", func(ctx context.Context) error {
		var waiting error
		for _, o := range s.owners() {
			for _, m := range o.machines().Living().OfImage("v3") {
				if !metav1.HasAnnotation(m.ObjectMeta, v1alpha1.ApprovedAnnotationPrefix+"inspect") {
					stepped{s, m.Name}.approve("inspect")
				}
			}
			if err := o.RolledOut(ctx); err != nil {
				waiting = err
			}
		}
		return waiting
	})
}
