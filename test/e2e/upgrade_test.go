package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestUpgradeOfAPlainClusterWaitsForItsStepsAndWindows(t *testing.T) {
	t.Parallel()
	const first, next = fixture.FirstVersion, fixture.NextVersion
	s := begin(t, fixture.Workers("md", 1))
	cp, originals := s.controlPlane(), s.livingMachines()
	backups, backup := s.backupStep(v1alpha1.HTTPMethodPost)
	gate := s.applyGate(beforeUpgrade(backup, changeBoard))
	s.waitVersionLabels(cp.Object(), v1alpha1.GuardedLabel)
	s.waitVersionLabels(s.cluster.Object(), "")

	// What makes no request: a dry run, and a version that Cluster API refuses.
	s.waitExit("upgrade prod --to 1.34.0 --dry-run=server", 0, "Steps before the upgrade: backup, board", "md/prod-md set to v1.34.0 (server dry run)")
	s.waitExit("upgrade prod --to v1.43.0", 1, "can't skip a minor version")
	s.waitRefused(s.writingVersion("v1.43.0"), "v1.43.0")
	s.must(equal("the request", cp.machineRollout().Spec.Upgrade, nil))

	// The steps start though the control plane is unhealthy. This write drops our label too, as kubectl replace does.
	sick := cp.machines()[0].Name
	cp.setFloor(0)
	s.killNode(sick)
	cp.waitEach("is unhealthy", func(m *fixture.Machine) error {
		return equal("that NodeReady is False", meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineNodeReadyCondition), true)
	})
	s.waitRefused(func(ctx context.Context) error {
		kcp := s.kubeadmControlPlane()
		kcp.Labels, kcp.Spec.Version = nil, next
		return s.client.Update(ctx, kcp)
	}, "backup", "send the change again")
	s.eventually("the step is called with both versions", backups.calledFor(first, next, 1))
	s.wantScreen("Upgrade v1.33.2 → v1.34.0 Preparing", "✗ backup:", "no backup yet", "· board", "override prod --version v1.34.0")
	s.waitRefused(s.writingVersion(next), "waits for backup:", "no backup yet")
	s.must(s.cluster.SetNodeStatus(t.Context(), sick, corev1.ConditionTrue))
	cp.waitWorking(1)
	cp.setFloor(1)

	// A withdrawn request changes nothing.
	s.waitExit("upgrade prod --withdraw", 0, "request for v1.34.0 withdrawn")
	s.waitNoRequest()
	s.must(equal("the version", s.kubeadmControlPlane().Spec.Version, first))
	s.wantKept(originals)

	// An approval is for one version, and the command carries on where it was interrupted.
	backups.finish()
	s.waitExit("approve prod --step board --version v1.33.9", 0, "v1.33.9")
	s.waitExit("upgrade prod --to v1.34.0 --timeout 3s", 3, "v1.34.0 requested", "✓ backup", "… board: needs approval", "approve prod --step board --version v1.34.0")
	s.waitExit("approve prod --step board --version v1.34.0", 0, "approved for board")
	s.wantScreen("Upgrade v1.33.2 → v1.34.0 Ready")
	s.ageThePass()
	s.waitExit("upgrade prod --to v1.34.0 --timeout 1m", 0, "wait prod")
	s.waitRolledOut()
	s.must(errors.Join(
		equal("the control plane's version", cp.machines()[0].Spec.Version, next),
		equal("the worker's version", s.pool("md").machines()[0].Spec.Version, next),
		backups.calledFor(first, next, 2)(t.Context()), // One action for each of the two requests.
	))
	s.waitNoRequest()

	// Windows alone hold a version. Once it is in, they don't hold the control plane.
	s.changeGate(gate, func(g *v1alpha1.RolloutGate) {
		g.Spec.BeforeUpgrade = nil
		g.Spec.Windows.Deny = []v1alpha1.Freeze{{From: metav1.NewTime(time.Now().AddDate(0, 0, -1)), Until: metav1.NewTime(time.Now().AddDate(0, 0, 1))}}
	})
	s.waitRefused(s.writingVersion(patchVersion), "waits for a window: change freeze until ")
	s.waitExit("override prod --version v1.34.1 --reason urgent", 0, "overridden")
	s.eventually("the overridden version is written", s.writingVersion(patchVersion))
	cp.waitRolledOut()
	s.waitRefused(s.writingVersion(laterPatchVersion), "waits for a window")

	s.must(s.client.Delete(t.Context(), gate))
	s.waitVersionLabels(cp.Object(), "")
	s.waitNoRequest()
}

// syncing applies a version and a label as Flux does: by server-side apply, and for real only if a dry run succeeds.
func (s *story) syncing(version string) func(context.Context) error {
	return func(ctx context.Context) error {
		apply := func(options ...client.ApplyOption) error {
			cluster := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"topology": map[string]any{"version": version}}}}
			cluster.SetGroupVersionKind(clusterv1.GroupVersion.WithKind("Cluster"))
			cluster.SetNamespace(s.cluster.Namespace)
			cluster.SetName(s.cluster.Name)
			cluster.SetLabels(map[string]string{"release": version})
			return s.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(cluster), append(options, client.FieldOwner("flux"), client.ForceOwnership)...)
		}
		if err := apply(client.DryRunAll); err != nil {
			s.t.Logf("the dry run failed: %v", err)
			return errors.New("the dry run failed")
		}
		return apply()
	}
}

func TestUpgradeOfATopologyFromGitGetsThroughWhenItsStepsPass(t *testing.T) {
	t.Parallel()
	const first, next = fixture.FirstVersion, fixture.NextVersion
	s := begin(t, fixture.Topology(), fixture.HealthCheck(), fixture.Workers("md", 1))
	cp, md, cluster := s.controlPlane(), s.pool("md"), s.cluster.Object()
	backups, backup := s.backupStep(v1alpha1.HTTPMethodGet)
	oneMinor := v1alpha1.Step{Name: "one-minor", CEL: &v1alpha1.CELStep{
		Expression: "upgrade.from == cluster.spec.topology.version && semver(upgrade.to, true).minor() <= 34",
	}}
	gate := s.applyGate(beforeUpgrade(oneMinor, backup))
	s.waitVersionLabels(cluster, v1alpha1.GuardedLabel)
	s.waitVersionLabels(cp.Object(), "")

	s.waitWarned(next, "rollout-gate would deny this write: v1.34.0 waits for its steps, beginning with one-minor")
	s.must(equal("the request of a dry run", cp.machineRollout().Spec.Upgrade, nil))

	// prepare-version makes the request with no write, and takes it back.
	s.annotateObject(cluster, v1alpha1.PrepareVersionAnnotation, "v1.33.5")
	s.eventually("the step is called with both versions", backups.calledFor(first, "v1.33.5", 1))
	s.wantScreen("Upgrade v1.33.2 → v1.33.5 Preparing", "by prepare-version", "✓ one-minor")
	s.annotateObject(cluster, v1alpha1.PrepareVersionAnnotation, "")
	s.waitNoRequest()

	// The write is denied whole, and repeating it writes nothing.
	s.waitRefused(s.syncing(next), "waits for backup:", "no backup yet", "send the change again")
	request := cp.machineRollout().Spec.Upgrade
	s.waitRefused(s.syncing(next), "waits for backup:")
	s.must(s.client.Get(t.Context(), client.ObjectKeyFromObject(cluster), cluster))
	s.must(errors.Join(
		equal("the label that came with the version", cluster.Labels["release"], ""),
		equal("when it was sent", cp.machineRollout().Spec.Upgrade.SentAt.Unix(), request.SentAt.Unix()),
	))

	// Scaling and repair go on meanwhile.
	md.scale(2)
	md.waitRolledOut()
	md.waitWorking(2)
	broken := md.machines()[0].Name
	s.remediate(broken)
	md.waitGone(broken)
	md.waitRolledOut()
	md.waitWorking(2)
	md.scale(1)
	md.waitRolledOut()
	s.must(equal("the control plane's version", s.kubeadmControlPlane().Spec.Version, first))

	backups.finish()
	s.eventually("the sync gets through", s.syncing(next))
	s.waitRolledOut()
	s.must(equal("the worker's version", md.machines()[0].Spec.Version, next))
	s.waitNote("UpgradeAccepted", next)
	s.waitNoRequest()

	// An auditing gate holds nothing, runs its steps all the same, and reports.
	s.changeGate(gate, func(g *v1alpha1.RolloutGate) {
		g.Spec.Mode, g.Spec.BeforeUpgrade = v1alpha1.ModeAudit, []v1alpha1.Step{backup, changeBoard}
	})
	s.waitVersionLabels(cluster, v1alpha1.AuditedLabel)
	s.waitWarned(patchVersion, "rollout-gate (Audit) would hold v1.34.1")
	// Its webhook fails open, so on a busy machine it might miss the real write.
	s.annotateObject(cluster, v1alpha1.PrepareVersionAnnotation, patchVersion)
	s.waitNote("WouldHaveHeld", patchVersion+" for board: needs approval")
	s.eventually("the sync gets through", s.syncing(patchVersion))
	s.wantScreen("Upgrade v1.34.0 → v1.34.1 Written", "✓ backup (Audit)", "… board (Audit)")
}

func anUpgradeOutlastsARestartAndCanBeOverridden(t *testing.T, own *site) {
	const first, next = fixture.FirstVersion, fixture.NextVersion
	backups := newBackupService()
	backups.finish()
	endpoint := httptest.NewServer(backups)
	t.Cleanup(endpoint.Close)
	s := own.begin(t)
	s.must(own.install(t.Context(), "--allow-url="+endpoint.URL))
	cp := s.controlPlane()
	s.applyGate(beforeUpgrade(ownBackupStep(endpoint), changeBoard))
	s.waitVersionLabels(cp.Object(), v1alpha1.GuardedLabel)
	s.waitRefused(s.writingVersion(next), "waits for board")
	calls := backups.successes()

	s.must(s.at.server.Restart(t.Context()))
	s.waitExit("approve prod --step board --version v1.34.0", 0, "approved for board")
	s.waitNote("UpgradePrepared", next)
	s.must(equal("the number of backups", backups.successes(), calls))

	// With the server down, only a write that changes the version waits. Cluster API is paused so that no Machine is made.
	s.setCAPIPaused(true)
	s.must(s.at.server.Kill())
	patch := func(text string, args ...any) func(context.Context) error {
		return func(ctx context.Context) error {
			return s.client.Patch(ctx, cp.Object(), client.RawPatch(types.MergePatchType, fmt.Appendf(nil, text, args...)))
		}
	}
	s.eventually("another field is written", patch(`{"spec": {"rollout": {"before": {"certificatesExpiryDays": 20}}}}`))
	s.waitExit("upgrade prod --to v1.34.0", 1, "server doesn't answer", "override prod --version v1.34.0")
	for _, value := range []string{next, next + ": ", patchVersion + ": urgent"} {
		s.waitRefused(patch(`{"metadata": {"annotations": {%q: %q}}, "spec": {"version": %q}}`, v1alpha1.OverrideVersionAnnotation, value, next),
			`failed calling webhook "version.rollout-gate.io"`)
	}
	s.waitExit("override prod --version v1.34.0 --reason urgent", 0, "overridden")
	s.waitExit("upgrade prod --to v1.34.0", 0, "v1.34.0")
	s.must(equal("the version", s.kubeadmControlPlane().Spec.Version, next))
	s.eventually("a return to the version that runs is written", s.writingVersion(first))
}
