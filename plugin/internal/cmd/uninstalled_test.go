package cmd_test

import (
	"testing"
	"time"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// afterUninstall leaves the Cluster as uninstall does without --delete-gates. Its records were last written a minute ago.
func afterUninstall(t *testing.T, b *clusterBuilder) *world {
	b.edits = append(b.edits, uninstalled, func(r *v1alpha1.MachineRollout) { r.CreationTimestamp = ago(time.Minute) })
	for _, object := range b.objects {
		delete(object.GetLabels(), v1alpha1.GuardedLabel)
	}
	return served(t, b)
}

func TestStatusTellsOfNoHoldAfterAnUninstall(t *testing.T) {
	r := served(t, cluster("prod").gate().workers("md", 1).old("a").replacement("b").record(uninstalled)).report("status prod")
	if owner := r.Clusters[0].Owners[0]; r.Server.State != report.ServerNotInstalled || owner.Phase != v1alpha1.PhaseProgressing || owner.Floor != nil {
		t.Errorf("the server is %+v, and the workers are %s with the gates %v", r.Server, owner.Phase, owner.Gates)
	}
}

func TestUpgradeWaitsForNoGateAfterAnUninstall(t *testing.T) {
	withGates, without := afterUninstall(t, awaitingUpgrade()), newWorld(t, awaitingUpgrade())
	without.faults = []fault{notInstalled}
	for _, w := range []*world{withGates, without} {
		w.wantRun("upgrade prod --withdraw", 0, "has no pending request")
		w.wantRun("upgrade prod --to v1.34.0 --control-plane-only --timeout 1ms", 0, "rollout-gate isn't installed, so nothing is checked first", "kcp/prod-cp set to v1.34.0")
		w.wantVersions(newVersion, oldVersion)
	}
}

func TestUpgradeWaitsForAServerThatIsInstalledAgain(t *testing.T) {
	w := afterUninstall(t, awaitingUpgrade().with(serverDeployment(1)))
	w.wantRun("upgrade prod --to v1.34.0 --timeout 1ms", 3, "Waiting for rollout-gate's server to process the gate")
	w.wantVersions(oldVersion, oldVersion)
}

func TestHistoryStopsAtAnUninstall(t *testing.T) {
	w := afterUninstall(t, held())
	w.clock.SetTime(now.Add(48 * time.Hour))
	w.wantRun("history prod md/prod-md", 0, "3m 3m Running v1.34.0 version (was v1.33.2) held 3m by step daemons Warning: rollout-gate was uninstalled")
}

func TestActionsPromiseNoHoldAfterAnUninstall(t *testing.T) {
	w := afterUninstall(t, held())
	w.wantRun("pause prod", 0, "the pause has no effect")
	w.wantRun("override prod-cp-a --reason test", 0, "the override changes nothing")
}
