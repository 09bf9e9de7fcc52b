package e2e

import (
	"context"
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestStepsOfAnEmptyGateAskForWhatTheOldNodesHave(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1))
	md := s.pool("md")
	addGPUs := func(n string) func(*corev1.Node) {
		return func(node *corev1.Node) {
			node.Status.Allocatable = corev1.ResourceList{"example.com/gpu": resource.MustParse(n)}
		}
	}
	md.allStepped()[0].editNode(addGPUs("8"))
	_, originals := gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) { spec.AfterCreate = nil })
	remembers := func(want string) func(context.Context) error {
		return func(ctx context.Context) error {
			rollout, err := md.Rollout(ctx)
			if err != nil {
				return err
			}
			got := "none"
			if old := rollout.Spec.OldNodes; old != nil {
				got = fmt.Sprint(old.Generations, old.DaemonSets, old.Resources)
			}
			return equal("spec.oldNodes", got, want)
		}
	}

	s.breakOn("bad")
	md.setImage("bad")
	fresh := md.firstStepped("bad")
	fresh.waitShows("False StepFailed default-daemons: kube-system/node-agent keeps crashing (CrashLoopBackOff)")
	s.must(remembers("[1] [kube-system/node-agent] [example.com/gpu]")(t.Context()))

	s.fix()
	fresh.waitShows("False StepFailed default-resources: example.com/gpu has 0 allocatable")
	s.consistently("the old Machine stays", 3*time.Second, md.keeps(originals))

	fresh.editNode(addGPUs("1"))
	md.waitRolledOut()
	s.eventually("the old Nodes are forgotten", remembers("none"))
}

func TestStepsCopyTheAutoscalersTaintToTheMachine(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1, fixture.OnDelete()))
	md := s.pool("md")
	gateWorkers(s, func(*v1alpha1.RolloutGateSpec) {})
	old := md.allStepped()[0]
	md.setImage("v2")

	old.setTaint("ToBeDeletedByClusterAutoscaler", true)
	old.waitAnnotation(v1alpha1.AutoscalerRemovingAnnotation, "true")
	old.setTaint("ToBeDeletedByClusterAutoscaler", false)
	old.waitAnnotation(v1alpha1.AutoscalerRemovingAnnotation, "")
}
