package e2e

import (
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestEachChangeStartsTheNextGeneration(t *testing.T) {
	t.Parallel()
	t.Run("with no gate", func(t *testing.T) {
		t.Parallel()
		begin(t, fixture.Workers("md", 1)).changeEverything()
	})
	t.Run("in a gated topology", func(t *testing.T) {
		t.Parallel()
		s, _ := beginGuarded(t, fixture.Topology(), fixture.Workers("md", 1))
		s.changeEverything()
	})
}

func (s *story) changeEverything() {
	for i, change := range []func(owner){
		func(o owner) { o.setImage("v2") },
		func(o owner) { o.setConfig("v2") },
		owner.rolloutAfter,
		func(o owner) { o.setVersion(fixture.NextVersion) },
	} {
		for _, o := range s.owners() {
			change(o)
		}
		s.waitRolledOut()
		for _, o := range s.owners() {
			o.wantGenerations(i + 2)
		}
	}
	for _, o := range s.owners() {
		s.must(equal("the version label", o.machines()[0].Labels[v1alpha1.NodeVersionLabel], fixture.NextVersion))
	}
}

func TestScaleUpAndRemediationKeepTheGeneration(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.HealthCheck(), fixture.Workers("md", 1))
	cp, md := s.controlPlane(), s.pool("md")
	md.setFloor(0)
	cp.scale(3)
	only := md.machines()[0].Name
	s.remediate(only)
	md.waitGone(only)
	md.scale(2)
	s.waitRolledOut()

	first := cp.machines()[0].Name
	s.remediate(first)
	cp.waitGone(first)
	s.waitRolledOut()
	cp.wantGenerations(1, 1, 1)
	md.wantGenerations(1, 1)
}

func TestExpiringCertificatesStartOneGeneration(t *testing.T) {
	t.Parallel()
	for name, surge := range map[string]int32{"with a surge": 1, "with maxSurge 0": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, _ := beginGuarded(t, fixture.ControlPlane(3, fixture.MaxSurge(surge)))
			cp := s.controlPlane()
			originals := cp.machines()
			for i, want := range [][]int{{1, 1, 2}, {1, 2, 2}} {
				s.expireCertificates(originals[i].Name)
				cp.waitGone(originals[i].Name)
				cp.waitRolledOut()
				cp.wantGenerations(want...)
			}
		})
	}
}

func TestAStandaloneMachineSetCountsItsTemplates(t *testing.T) {
	t.Parallel()
	s, _ := beginGuarded(t, fixture.StandaloneSet("ms", 1))
	ms := s.pool("ms")
	first := ms.machines()[0]
	ms.setImage("v2")

	// Neither a dry run nor a create that fails after admission uses a number up.
	twin := func(name string) *clusterv1.Machine {
		return &clusterv1.Machine{
			ObjectMeta: metav1.ObjectMeta{Namespace: first.Namespace, Name: name, OwnerReferences: first.OwnerReferences},
			Spec:       first.Spec,
		}
	}
	rehearsed := twin("rehearsed")
	s.must(s.client.Create(t.Context(), rehearsed, client.DryRunAll))
	s.must(equal("a dry run's generation", rehearsed.Labels[v1alpha1.GenerationLabel], "2"))
	s.must(equal("the last generation after a dry run", ms.machineRollout().Spec.LastGeneration, 1))
	s.must(equal("that a name can't be used twice", apierrors.IsAlreadyExists(s.client.Create(t.Context(), twin(first.Name))), true))

	ms.scale(2)
	ms.waitMachines("v2", 1)
	ms.wantGenerations(1, 2)
	ms.waitPhase(v1alpha1.PhaseIdle)

	// What a move or a restore creates has its labels already, and the count goes on from them with no record.
	moved := twin("moved")
	moved.Labels = map[string]string{v1alpha1.GenerationLabel: "1"}
	s.must(s.client.Create(t.Context(), moved, client.DryRunAll))
	s.must(equal("a moved Machine's generation", moved.Labels[v1alpha1.GenerationLabel], "1"))
	s.must(s.client.Delete(t.Context(), ms.machineRollout()))
	ms.scale(3)
	ms.waitMachines("v2", 2)
	ms.setImage("v3")
	ms.scale(4)
	ms.waitMachines("v3", 1)
	ms.wantGenerations(1, 2, 2, 3)
}
