package e2e

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func aRolloutThatStartsWhileTheServerIsDownLosesNothing(t *testing.T, own *site) {
	s := own.begin(t, fixture.ControlPlane(1), fixture.Workers("md", 1), fixture.Workers("stale", 1), fixture.Workers("idle", 2),
		fixture.Workers("audited", 1, fixture.Labels(map[string]string{"trial": "yes"})))
	s.must(own.install(t.Context()))
	cp, md, stale, audited := s.controlPlane(), s.pool("md"), s.pool("stale"), s.pool("audited")
	idle := s.pool("idle")
	gate := s.applyGate(targeting(true, "!trial"))
	s.applyGate(targeting(false, "trial"), func(g *v1alpha1.RolloutGate) { g.Name, g.Spec.Mode = "trial", v1alpha1.ModeAudit })
	cp.waitGuarded()
	md.waitGuarded()
	audited.waitEach("is audited", func(m *fixture.Machine) error { return equal("the label", m.Labels[v1alpha1.AuditedLabel], "true") })
	stale.waitGuarded()
	idle.waitGuarded()
	originals := map[string]fixture.Machines{cp.Name: cp.machines(), stale.Name: stale.machines()}

	// One pool's replacement passes before the outage and breaks during it.
	s.annotateObject(stale.Object(), v1alpha1.PausedAnnotation, "the story says so")
	stale.setImage("bad")
	stale.waitDeniedFor("Paused")

	s.must(s.at.server.Kill())
	s.breakOn("bad")
	s.annotateObject(stale.Object(), v1alpha1.PausedAnnotation, "")
	cp.setImage("bad")
	audited.setImage("v2")
	// A pool at rest shrinks. Another grows by a Machine that the server never sees, and then gets the bad image.
	idle.setFloor(1)
	idle.scale(1)
	md.scale(2)
	md.waitWorking(2)
	md.setFloor(2)
	originals[md.Name] = md.machines()
	md.setImage("bad")
	s.wantOnlyAnUnchangedGateAccepted(gate)
	s.waitNote("FailedScaleDown", "guard.rollout-gate.io")
	s.waitNote("FailedUpdate", "guard-set.rollout-gate.io")
	md.waitMachines("bad", 1)
	idle.waitCount(1)
	audited.waitRolledOut()
	s.wantKept(originals)
	cp.wantGenerations(0, 1)
	md.wantGenerations(0, 0, 1)
	s.wantRefusal(originals[md.Name][1].Name, "guard.rollout-gate.io")

	// With Cluster API paused, nothing else acts on the exemptions.
	s.setCAPIPaused(true)
	s.wantExempt(originals[md.Name][0].Name, v1alpha1.OverrideAnnotation)
	s.wantExempt(originals[cp.Name][0].Name, clusterctlv1.DeleteForMoveAnnotation)
	s.setCAPIPaused(false)

	// As the Deployment runs it, so that the lease's permissions are tested too.
	s.must(s.at.server.Start(t.Context(), "--leader-elect"))
	for _, o := range []owner{cp, md, stale} {
		o.waitDeniedFor("BelowFloor")
	}
	cp.wantGenerations(1, 2)
	stale.wantGenerations(1, 2)
	md.wantGenerations(1, 1, 2)
	audited.waitEach("is backfilled", func(m *fixture.Machine) error {
		return equal("the generation", m.Labels[v1alpha1.GenerationLabel], "2")
	})
	s.fix()
	s.waitRolledOut()
}

// wantOnlyAnUnchangedGateAccepted dry-runs a gate as Flux does, with the server down.
func (s *story) wantOnlyAnUnchangedGateAccepted(gate *v1alpha1.RolloutGate) {
	s.t.Helper()
	apply := func(spec v1alpha1.RolloutGateSpec) error {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&v1alpha1.RolloutGate{
			TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "RolloutGate"},
			ObjectMeta: metav1.ObjectMeta{Namespace: gate.Namespace, Name: gate.Name},
			Spec:       spec,
		})
		s.must(err)
		manifest := client.ApplyConfigurationFromUnstructured(&unstructured.Unstructured{Object: content})
		return s.client.Apply(s.t.Context(), manifest, client.FieldOwner("kustomize-controller"), client.ForceOwnership, client.DryRunAll)
	}
	s.must(apply(gate.Spec))
	changed := gate.Spec
	changed.Mode = v1alpha1.ModeAudit
	s.must(equal("that a changed gate is refused", strings.Contains(fmt.Sprint(apply(changed)), "validate.rollout-gate.io"), true))
}
