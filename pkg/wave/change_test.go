package wave_test

import (
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestDevFinishingOneNameReleasesNoOther(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "dev-2", "prod-1", "prod-2").commit("a", "dev-1", "dev-2").commit("b", "prod-1").commit("c", "prod-2")
	s.finishes("dev-1", "dev-2").after(100*time.Hour).wantWaiting("prod-1", "dev-1 and 1 more don't have b").wantWaiting("prod-2", "don't have c")
	s.commit("b", "dev-1").finishes("dev-1").after(time.Hour).wantWaiting("prod-1", "dev-2 doesn't have b")
	s.commit("b", "dev-2").finishes("dev-2").after(time.Hour).wantGoing("prod-1")
}

func TestANameThatComesBeforeItsChangeEarnsNothing(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("a", "prod-1").after(time.Hour)
	s.name("a", "dev-1").after(headStart-time.Second).wantWaiting("prod-1", "head start")
	s.send("a", "dev-1").after(headStart).wantWaiting("prod-1", "dev-1 is rolling out")
}

func TestANameThatChangesNothingInDevPasses(t *testing.T) {
	fleetOf(t, devAndProd, "dev-1", "prod-1").name("a").send("a", "prod-1").after(headStart).wantGoing("prod-1")
}

func TestAClusterThatWasRolledBackDoesNotVouchForItsName(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("bad").fails("dev-1").send("old", "dev-1")
	s.after(100*time.Hour).wantWaiting("prod-1", "dev-1 doesn't have bad")
}

func TestAClusterThatWasRolledBackDoesNotVouchForALaterCommitEither(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("bad").fails("dev-1").after(time.Hour).name("unrelated")
	s.after(time.Hour).send("old", "dev-1").after(time.Hour).wantWaiting("prod-1", "dev-1 doesn't have unrelated")
	s.name("unrelated").after(time.Hour).wantWaiting("prod-1", "dev-1 doesn't have unrelated") // As after a restart.
}

func TestTheNameOfARollbackCanBeEarned(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("a").send("b", "prod-1/cp").after(time.Hour)
	s.name("revert").finishes("dev-1").after(time.Second).send("old").finishes("dev-1").after(headStart).wantGoing("prod-1/cp")
}

func TestANameThatIsUsedAgainMustBeEarnedAgain(t *testing.T) {
	again := func() *story {
		s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("a").finishes("dev-1").after(time.Hour).finishes("prod-1")
		return s.send("b").after(time.Hour).wantWaiting("prod-1", "dev-1 is rolling out")
	}
	again().finishes("dev-1").after(time.Hour).wantGoing("prod-1")
	again().fails("dev-1").send("a", "dev-1").after(100*time.Hour).wantWaiting("prod-1", "got a fix or a rollback")
}

func TestASoakThatWasEarnedOutlastsANewerChangeInDev(t *testing.T) {
	bothKinds(t, func(t *testing.T, send sender) {
		s := send(fleetOf(t, "waves: [{name: dev, soak: 1h}, {name: prod, maxConcurrent: 1}]", "dev-1", "prod-1", "prod-2", "prod-3"), "a")
		s.finishes("dev-1").after(2 * time.Hour)
		send(s, "b", "dev-1").after(time.Hour).finishes("dev-1").fails("dev-1")
		s.finishes("prod-1").wantGoing("prod-2")
		send(s, "c", "dev-1").finishes("prod-2").wantGoing("prod-3")
	})
}

func TestAWaveRemembersItsLastNames(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1", "prod-2")
	for i := range v1alpha1.MaxSoakedChanges + 1 {
		s.commit(fmt.Sprint("image", i), "dev-1").finishes("dev-1").after(time.Hour)
	}
	s.commit("image0", "prod-1").commit("image1", "prod-2").after(headStart)
	s.wantWaiting("prod-1", "doesn't have image0").wantGoing("prod-2")
	want(t, "the length of the history", len(s.record.History), v1alpha1.MaxRecentRollouts)
}

func TestAFixOrARollbackInDevAloneReleasesNoOlderChange(t *testing.T) {
	for _, cure := range []string{"fix", "old"} {
		s := fleetOf(t, "waves: [{name: dev, soak: 1h, maxConcurrent: 1}, {name: prod}]", "dev-1", "dev-2", "prod-1").send("bad").fails("dev-1")
		s.after(time.Hour).send(cure, "dev-1")
		if cure == "fix" {
			s.finishes("dev-1")
		}
		s.after(time.Hour).wantWaiting("dev-2", "got a fix or a rollback").send("old", "dev-2")
		s.after(100*time.Hour).wantWaiting("prod-1", "wave dev got a fix or a rollback")
		s.send("fix", "prod-1").after(headStart).wantGoing("prod-1")
	}
}

func TestAQuickRollbackHasTimeToReachProd(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").send("bad").fails("dev-1").after(headStart-time.Second).send("old", "dev-1")
	s.after(headStart-time.Second).wantWaiting("prod-1", "head start")
}

func TestAFixThatWentToAllWavesReleasesTheOtherOwnersToo(t *testing.T) {
	for _, cure := range []string{"fix", "old"} {
		s := fleetOf(t, devAndProd, "dev-1", "prod-1").send("good", "dev-1/cp", "prod-1/cp").send("bad").finishes("dev-1/cp").fails("dev-1")
		if s.after(time.Hour).send(cure); cure == "fix" {
			s.finishes("dev-1")
		}
		s.after(time.Hour).wantGoing("prod-1/cp")
	}
}

func TestOnlyTheFixesThatAWaveToleratesReleaseAnOlderChange(t *testing.T) {
	const spec = "waves: [{name: dev, soak: 1h, maxFailing: 1}, {name: prod}]"
	s := fleetOf(t, spec, "dev-1", "dev-2", "prod-1").send("a").fails("dev-1").after(time.Hour).send("old", "dev-1")
	s.finishes("dev-2").after(time.Hour).wantGoing("prod-1").finishes("prod-1")
	// The earlier rollback doesn't count against the next change.
	s.send("b", "dev-2", "prod-1").fails("dev-2").with("dev-1", func(c *cluster) { c.Unsettled = "scaled" })
	s.after(time.Hour).send("a", "dev-2").with("dev-1", func(c *cluster) { c.Unsettled = "" }).after(headStart).wantGoing("prod-1")

	s = fleetOf(t, spec, "dev-1", "dev-2", "prod-1").send("bad").fails("dev-1", "dev-2").after(time.Hour).send("old", "dev-1")
	s.after(100*time.Hour).wantWaiting("prod-1", "got a fix or a rollback")
}

func TestAVersionIsItsOwnIdentity(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").asks(v34, "prod-1").wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "head start")
	s.after(time.Hour).wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "wave dev doesn't have v1.34.0")
	s.writesVersion(v34, "dev-1").wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "wave dev has yet to finish and soak")
	s.upgradesPool(v34, "dev-1").finishes("dev-1").after(time.Hour).wantRequest("prod-1", v1alpha1.UpgradeTurnOpen, "")
	s.writesVersion("v1.35.0", "dev-1")
	// The pool waits for no second head start.
	s.upgrades(v34, "prod-1")
}

func TestSomeClusterMustHaveRunTheVeryVersion(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "dev-2", "prod-1").upgrades("v1.34.1", "dev-1").asks(v34, "prod-1")
	s.upgrades(v34, "dev-2").after(time.Hour).wantRequest("prod-1", v1alpha1.UpgradeTurnOpen, "")

	s = fleetOf(t, devAndProd, "dev-1", "prod-1").upgrades("v1.34.1", "dev-1").asks(v34, "prod-1")
	s.after(time.Hour).wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "doesn't have v1.34.0")
}

func TestAClusterThatIsCreatedWithAVersionSoaksIt(t *testing.T) {
	s := fleetOf(t, devAndProd, "prod-1")
	s.add("dev-1").Version = v34
	s.asks(v34, "prod-1").after(time.Hour-time.Second).wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "soak")
	s.after(time.Second).wantRequest("prod-1", v1alpha1.UpgradeTurnOpen, "")
}

func TestAVersionWithANameNeedsBoth(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").upgrades(v34, "dev-1").name("a", "prod-1").asks(v34, "prod-1")
	s.after(time.Hour).wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "finish and soak v1.34.0 with the change a")
	s.name("a", "dev-1").after(headStart).wantRequest("prod-1", v1alpha1.UpgradeTurnOpen, "")
}

func TestAnImageThatComesInMidUpgradeDoesNotRideOnTheVersion(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").asks(v34, "prod-1").upgrades(v34, "dev-1").after(time.Hour)
	s.writesVersion(v34, "prod-1").upgradesPool(v34, "prod-1").wantGoing("prod-1").after(time.Minute)
	s.send("a").after(time.Hour).wantWaiting("prod-1", "dev-1 is rolling out")
	s.finishes("dev-1").after(time.Hour).wantGoing("prod-1")
}

func TestANameThatHasSoakedDoesNotStartTheChangeThatItReplaces(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("a", "dev-1").commit("b", "prod-1").finishes("dev-1").after(2 * time.Hour)
	s.name("a", "prod-1").wantWaiting("prod-1", "head start")
	s.after(time.Second).send("a", "prod-1").after(headStart).wantGoing("prod-1")
}

func TestAVersionDoesNotCarryAnImageThatWaits(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").asks(v34, "prod-1").upgrades(v34, "dev-1").after(time.Hour)
	s.send("bad").fails("dev-1").after(time.Hour).asks(v34, "prod-1").wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "wave dev")
}

func TestAPoolsVersionDoesNotCarryAnImageThatWaits(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").asks(v34, "prod-1").upgrades(v34, "dev-1").after(time.Hour)
	s.writesVersion(v34, "prod-1").finishes("prod-1/cp").send("bad").fails("dev-1").after(time.Hour)
	s.with("prod-1", func(c *cluster) { c.pool.spec, c.pool.Version = "bad with "+v34, v34 }).after(time.Hour).wantWaiting("prod-1", "dev-1 fails")
}

func TestAFixForDeadNodesInDevAloneReleasesNoOlderChange(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").send("bad").finishes("dev-1")
	s.nodesDie = true
	s.fails("dev-1").after(time.Hour).send("fix", "dev-1").finishes("dev-1").after(2*time.Hour).wantWaiting("prod-1", "a fix or a rollback")
}

// prodAsksAs is a write to prod-1's topology that has both v34 and a name.
func (s *story) prodAsksAs(id string) *story {
	return s.asks(v34, "prod-1").with("prod-1", func(c *cluster) {
		c.Request.ID, c.Request.Turn = &id, v1alpha1.UpgradeTurn{State: v1alpha1.UpgradeTurnAsked, AskedAt: &metav1.Time{Time: s.now}}
	})
}

func TestAVersionWaitsForTheNameThatIsWrittenWithIt(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").asks(v34, "prod-1").upgrades(v34, "dev-1").after(time.Hour)
	s.commit("bad", "dev-1").fails("dev-1").after(time.Hour)
	s.prodAsksAs("bad").wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "wave dev")
	s.commit("fixed", "dev-1").finishes("dev-1").after(2 * time.Hour)
	s.prodAsksAs("bad").wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "v1.34.0 with the change bad")
	s.prodAsksAs("fixed").wantRequest("prod-1", v1alpha1.UpgradeTurnGoing, "")
}

func TestAVersionDoesNotWaitForANameThatItsWriteReplaces(t *testing.T) {
	s := fleetOf(t, devAndProd, "dev-1", "prod-1").commit("a").finishes("dev-1").after(10 * time.Minute)
	s.name("b", "dev-1").upgrades(v34, "dev-1").prodAsksAs("b").after(2*time.Hour).wantWaiting("prod-1", "doesn't have a")
	s.prodAsksAs("").wantRequest("prod-1", v1alpha1.UpgradeTurnWaiting, "wave dev")
	s.prodAsksAs("b").wantRequest("prod-1", v1alpha1.UpgradeTurnGoing, "")
}
