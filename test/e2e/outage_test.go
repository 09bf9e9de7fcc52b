package e2e

import (
	"context"
	"errors"
	"strings"
	"testing"

	eventsv1 "k8s.io/api/events/v1"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func aRolloutThatStartsWhileTheServerIsDownLosesNothing(t *testing.T, own *site) {
	s := own.begin(t, fixture.ControlPlane(1), fixture.Workers("md", 1), fixture.Workers("stale", 1),
		fixture.Workers("audited", 1, fixture.Labels(map[string]string{"trial": "yes"})))
	s.must(own.install(t.Context()))
	cp, md, stale, audited := s.controlPlane(), s.pool("md"), s.pool("stale"), s.pool("audited")
	s.applyGate(targeting(true, "!trial"))
	s.applyGate(targeting(false, "trial"), func(g *v1alpha1.RolloutGate) { g.Name, g.Spec.Mode = "trial", v1alpha1.ModeAudit })
	cp.waitGuarded()
	md.waitGuarded()
	audited.waitEach("is audited", func(m *fixture.Machine) error { return equal("the label", m.Labels[v1alpha1.AuditedLabel], "true") })
	stale.waitGuarded()
	originals := map[string]fixture.Machines{cp.Name: cp.machines(), md.Name: md.machines(), stale.Name: stale.machines()}

	// One pool's replacement passes before the outage and breaks during it.
	s.annotateObject(stale.Object(), v1alpha1.PausedAnnotation, "the story says so")
	stale.setImage("bad")
	stale.waitDeniedFor("Paused")

	s.must(s.at.server.Kill())
	s.breakOn("bad")
	s.annotateObject(stale.Object(), v1alpha1.PausedAnnotation, "")
	cp.setImage("bad")
	md.setImage("bad")
	audited.setImage("v2")
	s.eventually("the control plane has tried to delete", func(ctx context.Context) error {
		var events eventsv1.EventList
		err := s.client.List(ctx, &events, client.InNamespace(s.cluster.Namespace), client.MatchingFields{"reason": "FailedScaleDown"})
		return errors.Join(err, equal("that it has", len(events.Items) > 0 && strings.Contains(events.Items[0].Note, "guard.rollout-gate.io"), true))
	})
	md.waitMachines("bad", 1)
	audited.waitRolledOut()
	s.wantKept(originals)
	cp.wantGenerations(0, 1)
	md.wantGenerations(0, 1)

	// With Cluster API paused, nothing else acts on the exemptions.
	s.setCAPIPaused(true)
	s.wantExempt(originals[md.Name][0].Name, v1alpha1.OverrideAnnotation)
	s.wantExempt(originals[cp.Name][0].Name, clusterctlv1.DeleteForMoveAnnotation)
	s.setCAPIPaused(false)

	// As the Deployment runs it, so that the lease's permissions are tested too.
	s.must(s.at.server.Start(t.Context(), "--leader-elect"))
	for _, o := range []owner{cp, md, stale} {
		o.waitDeniedFor("BelowFloor")
		o.wantGenerations(1, 2)
	}
	audited.waitEach("is backfilled", func(m *fixture.Machine) error {
		return equal("the generation", m.Labels[v1alpha1.GenerationLabel], "2")
	})
	s.mend()
	s.waitRolledOut()
}
