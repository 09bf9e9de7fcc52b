//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestSlowFleetAFailureInTheSoakStopsALaterWaveAndTheSoakStartsOver(t *testing.T) {
	t.Parallel()
	const soak = 15 * time.Second
	f := shared.newFleet(t)
	dev, prod := f.add("dev", "dev", oneWorker, fixture.Topology()), f.add("prod", "prod", oneWorker)
	// Under the default gate, the soak needs the baseline of Nodes that are gone.
	f.begin(fmt.Sprintf(`{gate: {stableFor: 0s, startupTimeout: 0s}, waves: [{name: dev, soak: %s}, {name: prod}]}`, endlessSoak))
	first, last, inProd := dev.pool("md"), prod.pool("md"), prod.trace()
	// The tenant's own approval keeps prod in mid-rollout.
	inspection := prod.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.AfterCreate = []v1alpha1.Step{{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}}}
	})
	originals := last.machines()
	fail := func() {
		t.Helper()
		first.setFloor(0)
		dev.breakOn("v2")
		f.waitWave("dev", v1alpha1.WaveFailing, "1 Cluster fails")
	}
	recovers := func() time.Time {
		t.Helper()
		fixed := time.Now().Truncate(time.Second)
		dev.fix()
		since := first.waitSoaking()
		f.must(equal("that the soak has started over", since.Before(fixed), false))
		return since
	}

	f.setPools("v2")
	first.waitSoaking()
	f.waitWave("dev", v1alpha1.WaveSoaking, "")
	fail()
	f.setSoak(0, soak)
	f.consistently("no time opens the wave", soak, func(context.Context) error { return inProd.untouched() })
	since := recovers()
	last.firstStepped("v2").waitShows("False StepWaiting inspect")
	inProd.wantNoStartBefore(since.Add(soak))

	fail()
	last.waitTurn(v1alpha1.TurnStopped, "wave dev")
	prod.waitNote("TurnStopped", "in wave dev, 1 Cluster fails")
	prod.must(prod.client.Delete(t.Context(), inspection))
	last.waitDeniedFor("WaitingForWave")
	prod.wantRefusal(originals[0].Name, "stopped in wave prod of FleetGate "+f.name)

	since = recovers()
	prod.eventually("prod goes on", func(ctx context.Context) error {
		if err := last.keeps(originals)(ctx); err != nil && time.Now().Before(since.Add(soak)) {
			t.Fatalf("before the soak was over, %v", err)
		}
		return last.RolledOut(ctx)
	})
}

func TestSlowFleetAVersionGoesFromWaveToWave(t *testing.T) {
	t.Parallel()
	const first, next = fixture.FirstVersion, fixture.NextVersion
	f := shared.newFleet(t)
	dev, staging, prod := f.add("dev", "dev", oneWorker), f.add("staging", "staging", oneWorker, fixture.Topology()), f.add("prod", "prod", oneWorker)
	f.begin(fmt.Sprintf(`waves: [{name: dev, soak: %s}, {name: staging, soak: 5s}, {name: prod, maxConcurrent: 1}]`, endlessSoak))
	dev.waitVersionLabels(dev.controlPlane().Object(), v1alpha1.GuardedLabel)
	staging.waitVersionLabels(staging.cluster.Object(), v1alpha1.GuardedLabel)
	prod.waitVersionLabels(prod.controlPlane().Object(), v1alpha1.GuardedLabel)
	git := prod.handToFlux()
	inStaging, inProd := staging.trace(), prod.trace()

	git.commitVersion(next)
	prod.waitRefused(git.sync, "waits for its turn in wave prod", "wave dev doesn't have "+next)
	staging.waitRefused(staging.writingVersion(next), "waits for its turn in wave staging", "wave dev doesn't have "+next)
	f.waitWave("staging", v1alpha1.WaveHeld, "doesn't have "+next)

	dev.eventually("dev takes the version", dev.writingVersion(next))
	dev.pool("md").setVersion(next)
	dev.waitRolledOut()
	f.waitWave("dev", v1alpha1.WaveSoaking, "")
	staging.waitRefused(staging.writingVersion(next), "wave dev has yet to finish and soak")
	f.must(inStaging.untouched())

	f.setSoak(0, time.Second)
	// Dev has passed the version, but not the name that a later commit sends with it.
	staging.waitRefused(func(ctx context.Context) error {
		cluster := staging.cluster.Object()
		return fixture.Edit(ctx, staging.client, cluster, func() {
			cluster.Spec.Topology.Version = next
			metav1.SetMetaDataAnnotation(&cluster.ObjectMeta, v1alpha1.ChangeAnnotation, "untested")
		})
	}, "wave dev", "untested")
	staging.eventually("staging takes the version", staging.writingVersion(next))
	prod.waitRefused(git.sync, "wave staging has yet to finish and soak")
	prod.wantVersions(first, first)
	prod.eventually("the sync gets through", git.sync)
	since := staging.pool("md").waitSoaking()
	prod.waitRolledOut()
	prod.wantVersions(next, next)
	inProd.wantNoStartBefore(since.Add(5 * time.Second))
	f.waitCondition("RollingOut False Idle")
}

func TestSlowFleetProductionThatChangesJustBeforeDevStillWaits(t *testing.T) {
	t.Parallel()
	const headStart = 30 * time.Second
	f := shared.newFleet(t)
	dev, prod := f.add("dev", "dev", oneWorker, fixture.Topology()), f.add("prod", "prod", oneWorker)
	f.begin(fmt.Sprintf(`{headStart: %s, waves: [{name: dev}, {name: prod}]}`, headStart))
	inProd := prod.trace()
	f.spoil("bad")

	prod.setImage("bad")
	since := prod.pool("md").waitTurn(v1alpha1.TurnWaiting, "head start").Since
	prod.controlPlane().waitTurn(v1alpha1.TurnWaiting, "head start")
	dev.pool("md").setImage("bad")
	f.waitWave("dev", v1alpha1.WaveFailing, "")
	f.consistently("prod waits beyond the head start", max(time.Until(since.Add(headStart)), 0)+quietSpell, func(context.Context) error { return inProd.untouched() })

	// Dev alone is rolled back. That is no success of the change that prod still has.
	dev.pool("md").setImage(fixture.FirstImage)
	dev.waitRolledOut()
	f.waitWave("prod", v1alpha1.WaveHeld, "wave dev got a fix or a rollback")
	f.wantUntouched(inProd)

	prod.setImage(fixture.FirstImage)
	prod.pool("md").waitPausedBy("nobody")
	f.waitCondition("RollingOut False Idle")
	f.must(inProd.untouched())
}

func TestSlowFleetANamedChangeReleasesOnlyItself(t *testing.T) {
	t.Parallel()
	f := shared.newFleet(t)
	dev, prod := f.add("dev", "dev", oneWorker), f.add("prod", "prod", oneWorker, fixture.Topology())
	f.begin(`waves: [{name: dev, soak: 3s}, {name: prod, approval: {}}]`)
	inProd := prod.trace()
	send := func(s *story, change string) {
		t.Helper()
		s.annotateObject(s.cluster.Object(), v1alpha1.ChangeAnnotation, change)
		s.pool("md").send(change)
	}

	send(dev, "a")
	send(prod, "b")
	dev.pool("md").waitSoaking()
	f.waitWave("prod", v1alpha1.WaveHeld, "in wave dev, 1 Cluster doesn't have b")
	f.wantUntouched(inProd)

	// What dev has earned for a stays when c fails there.
	dev.breakOn("c")
	send(dev, "c")
	f.waitWave("dev", v1alpha1.WaveFailing, "")
	send(prod, "a")
	f.waitWave("prod", v1alpha1.WaveAwaitingApproval, "")
	f.must(inProd.untouched())
	f.approveProd()
	prod.waitRolledOut()
	f.must(equal("the Machines that prod has made", len(inProd.made()), 1))
}

func TestSlowFleetRollbacksAndCertificatesWaitForNoWave(t *testing.T) {
	t.Parallel()
	f := shared.newFleet(t)
	dev, eu, us := f.add("dev", "dev", oneWorker), f.add("eu", "prod", oneWorker), f.add("us", "prod", oneWorker, fixture.Topology())
	f.begin(`waves: [{name: empty}, {name: dev}, {name: prod}]`)
	for _, s := range []*story{eu, us} {
		s.setImage("v2")
	}
	for _, s := range []*story{eu, us} {
		for _, o := range s.owners() {
			o.waitSoaking()
		}
	}
	dev.breakOn("bad")
	dev.pool("md").setImage("bad")
	f.waitWave("dev", v1alpha1.WaveFailing, "")

	for _, s := range []*story{eu, us} {
		s.setImage(fixture.FirstImage)
	}
	for _, s := range []*story{eu, us} {
		s.waitRolledOut()
		for _, o := range s.owners() {
			o.waitTurn(v1alpha1.TurnDone, "")
		}
		s.expireCertificates(s.controlPlane().machines()[0].Name)
	}
	eu.waitRolledOut()
	us.waitRolledOut()

	// What was taken back is a new change when it comes again.
	inEU, inUS := eu.trace(), us.trace()
	for _, s := range []*story{eu, us} {
		s.setImage("v2")
		for _, o := range s.owners() {
			o.waitTurn(v1alpha1.TurnWaiting, "wave dev has yet to finish and soak")
		}
	}
	f.must(errors.Join(inEU.untouched(), inUS.untouched()))
}

func TestSlowFleetAuditReportsTheOrderAndHoldsNothing(t *testing.T) {
	t.Parallel()
	f := shared.newFleet(t)
	dev, prod := f.add("dev", "dev", oneWorker), f.add("prod", "prod", oneWorker, fixture.Topology())
	f.begin(fmt.Sprintf(`{mode: Audit, waves: [{name: dev, soak: %s}, {name: prod, approval: {}}]}`, endlessSoak))
	dev.pool("md").setImage("v2")
	f.waitWave("dev", v1alpha1.WaveSoaking, "")
	prod.setImage("v2")
	prod.eventually("prod is rolled out", func(ctx context.Context) error {
		prod.must(prod.pool("md").pausedBy("nobody")(ctx))
		return prod.rolledOut(ctx)
	})
	f.waitEvent("WouldHaveHeld", "Would have held wave prod: wave dev soaks until")
	f.waitCondition("Held False")
	f.run(f.at.lab.Kubeconfig, "history FLEET", 0, "it would have waited, because wave dev soaks until")
	prod.waitWarned(fixture.NextVersion, "patched")
	prod.must(prod.writingVersion(fixture.NextVersion)(t.Context()))
}

func TestSlowFleetAnOperatorSkipsPausesAndWaits(t *testing.T) {
	t.Parallel()
	f := shared.newFleet(t)
	dev, eu, us := f.add("dev", "dev", oneWorker), f.add("eu", "prod", oneWorker), f.add("us", "prod", oneWorker, fixture.Topology())
	f.begin(`waves: [{name: dev}, {name: prod, approval: {}}]`)
	operator, tenant := f.userWithRole("operator", "rollout-gate-operator", true), eu.userWithRole("tenant", "rollout-gate-operator", false)
	inEU, inUS := eu.trace(), us.trace()
	skipEU := "skip " + eu.cluster.Namespace + "/eu --reason urgent"
	dev.breakOn("v2")
	f.setPools("v2")
	f.waitWave("dev", v1alpha1.WaveFailing, "")
	eu.pool("md").waitTurn(v1alpha1.TurnWaiting, "wave dev")
	us.pool("md").waitTurn(v1alpha1.TurnWaiting, "wave dev")
	f.run(operator, "wait FLEET --timeout 1m", 2, "/dev fails")

	eu.waitAnswer(tenant, skipEU, 1, "you may not read FleetGate", "ClusterRoleBinding")
	eu.waitAnswer(operator, skipEU, 0, "skipped ahead")
	eu.pool("md").waitSoaking()
	f.must(inUS.untouched())

	// The skip was for one change.
	eu.pool("md").setImage("v3")
	eu.pool("md").waitTurn(v1alpha1.TurnWaiting, "wave dev")
	f.run(operator, "skip FLEET --wave prod --reason rebuilding", 0, "wave prod skipped ahead")
	f.waitWave("prod", v1alpha1.WaveAwaitingApproval, "")
	f.run(operator, "pause FLEET --reason incident", 0, "paused")
	f.waitWave("prod", v1alpha1.WavePaused, "")
	f.run(operator, "approve FLEET --wave prod", 0, "wave prod approved")
	f.consistently("the pause starts no Cluster", quietSpell, func(context.Context) error {
		return errors.Join(equal("the Machines that eu has made", len(inEU.made()), 1), inUS.untouched())
	})
	f.run(operator, "status FLEET", 0, "incident")

	f.run(operator, "resume FLEET", 0, "resumed")
	eu.waitRolledOut()
	us.waitRolledOut()
	dev.fix()
	f.run(operator, "wait FLEET --ignore-stalled --timeout "+patience.String(), 0)
	f.must(dev.rolledOut(t.Context()))
	f.run(operator, "history FLEET", 0, "Rollout 1", "/dev fails", "urgent", "rebuilding", "approved")
}

func TestSlowFleetAPausedClusterHoldsItsWaveUnlessItIsTolerated(t *testing.T) {
	t.Parallel()
	f := shared.newFleet(t)
	a, b, prod := f.add("a", "dev"), f.add("b", "dev"), f.add("prod", "prod")
	f.begin(`waves: [{name: dev}, {name: prod}]`)
	inB, inProd := b.trace(), prod.trace()
	b.pauseRollouts()
	for _, s := range f.members {
		s.controlPlane().send("v2")
	}
	a.controlPlane().waitSoaking()
	f.waitWave("dev", v1alpha1.WaveHeld, "1 Cluster is paused")
	f.waitEvent("WaveHeld", b.cluster.Namespace+"/b is paused")
	f.wantUntouched(inB, inProd)

	f.change(func(spec *v1alpha1.FleetGateSpec) { spec.Waves[0].MaxFailing = new(intstr.FromInt32(1)) })
	prod.waitRolledOut()
	f.must(inB.untouched())
}
