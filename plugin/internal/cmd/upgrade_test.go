package cmd_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/upgrade"
)

// awaitingUpgrade is a plain Cluster whose version the server has put under the steps "backup" and "board".
func awaitingUpgrade() *clusterBuilder {
	b := cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.BeforeUpgrade = []v1alpha1.Step{
			{Name: "backup", HTTP: &v1alpha1.HTTPStep{Method: v1alpha1.HTTPMethodPost, Endpoint: v1alpha1.Endpoint{URL: "https://backup.test"}}},
			{Name: "board", Approval: &v1alpha1.ApprovalStep{}},
		}
	}).controlPlane(1).old("a")
	b.owner.GetLabels()[v1alpha1.GuardedLabel] = "true"
	return b.workers("md", 1).old("a")
}

// requestVersion records the request of ten minutes ago, which has come as far as the step "board".
func (w *world) requestVersion() {
	const why = "needs approval; run: kubectl rollout-gate approve prod --step board --version v1.34.0 -n fleet"
	w.noteVersion(v1alpha1.StepStatus{Name: "backup", Status: metav1.ConditionTrue},
		v1alpha1.StepStatus{Name: "board", Status: metav1.ConditionFalse, Reason: v1alpha1.StepWaitingReason, Message: why})
}

// noteVersion records a request that waits at the last of these steps.
func (w *world) noteVersion(steps ...v1alpha1.StepStatus) {
	fleet, err := inventory.Get(w.t.Context(), w.admin, client.ObjectKey{Namespace: "fleet", Name: "prod"})
	w.must(err)
	v, _ := fleet.Clusters[0].Versioned()
	record, then := v.ControlPlane.Record, now.Add(-10*time.Minute)
	record.Spec.Upgrade = v.Plan(then).Note(newVersion, "flux", upgrade.Decision{Reason: upgrade.WaitingForSteps})
	last := steps[len(steps)-1]
	record.Status.Upgrade = v.Plan(then).Review(upgrade.Findings{
		Verdict: v1alpha1.StepsVerdict{Status: last.Status, Reason: last.Reason, Message: last.Name + ": " + last.Message},
		Steps:   steps,
	})
	w.must(w.admin.Update(w.t.Context(), record))
}

// answeringVersions answers the patches of the control plane in turn, and every later one as the last.
func answeringVersions(answers ...error) fault {
	return func(_ *world, r request) (err error) {
		if r.verb == "patch" && r.name == "prod-cp" {
			if err = answers[0]; len(answers) > 1 {
				answers = answers[1:]
			}
		}
		return err
	}
}

var errVersionDenied = apierrors.NewBadRequest(`admission webhook "version.rollout-gate.io" denied the request: it waits`)

// wantRun requires an exit code, and each part in what the command prints, wherever it breaks its lines.
func (w *world) wantRun(line string, code int, parts ...string) {
	w.t.Helper()
	got := w.run(line)
	text := strings.Join(strings.Fields(got.Stdout+got.Stderr), " ")
	for _, part := range parts {
		if got.Code != code || !strings.Contains(text, part) {
			w.t.Fatalf("%s: want %d and %q, got %d and\n%s%s", line, code, part, got.Code, got.Stdout, got.Stderr)
		}
	}
}

func (w *world) wantVersions(controlPlane, workers string) {
	w.t.Helper()
	same(w.t, "versions", []string{controlPlane, workers}, []string{
		get(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}).Spec.Version, get(w, "prod-md", &clusterv1.MachineDeployment{}).Spec.Template.Spec.Version,
	})
}

func TestUpgradeRefusesBadInputAndWritesNothing(t *testing.T) {
	w := served(t, awaitingUpgrade())
	for line, want := range map[string]string{
		"upgrade --to v1.34.0":                          "name one Cluster",
		"upgrade prod":                                  "say which version with --to",
		"upgrade prod --to 1.34":                        `"1.34" isn't a Kubernetes version`,
		"upgrade prod --to v1.35.0":                     "can't skip a minor version",
		"upgrade prod --to v1.34.0 --withdraw":          "doesn't go with",
		"upgrade prod --to v1.34.0 --timeout=-1s":       "can't be negative",
		"upgrade test --to v1.34.0":                     `no Cluster "test"`,
		"approve prod --step board":                     "for the upgrade of Cluster prod, give --version",
		"approve prod --step board --version=":          "bad --version",
		"approve prod --version v1.34.0":                "approval steps before an upgrade: board",
		"approve prod --step backup --version v1.34.0":  "not an approval",
		"approve prod --step daemons --version v1.34.0": "the upgrade's steps are backup, board",
		"approve prod --step board --version v1.33.2":   "already has v1.33.2",
		"retry prod --version v1.34.0":                  "no request for v1.34.0 is pending",
		"override prod --version v1.34.0":               "say why with --reason",
	} {
		w.wantRun(line, 1, want)
	}
	w.wantRun("upgrade prod --to 1.34.0 --dry-run", 0, "Steps before the upgrade: backup, board.", "kcp/prod-cp set to v1.34.0 (dry run)", "md/prod-md set to v1.34.0 (dry run)")
	same(t, "writes", nil, w.writes)
}

func TestUpgradeMovesTheWorkersOnlyOnceTheControlPlaneIsDone(t *testing.T) {
	w := served(t, cluster("prod").controlPlane(1).old("a").workers("md", 1).old("a").foreign("spot-a", "MachinePool", "spot"))
	w.wantRun("upgrade prod --to v1.34.0 --timeout 1ms", 3,
		"nothing is checked first", "kcp/prod-cp set to v1.34.0", "0 of 1 serving with v1.34.0", "Left to do, once the control plane is done: md/prod-md")
	w.wantRun("upgrade prod --to v1.34.0 --control-plane-only", 0, "already has v1.34.0", "once the control plane is done: md/prod-md, machine/spot-a")
	w.wantVersions(newVersion, oldVersion)

	w.editMachine("prod-cp-a", func(m *clusterv1.Machine) { m.Spec.Version = newVersion })
	w.wantRun("upgrade prod --to v1.34.0", 0, "md/prod-md set to v1.34.0", "is done: machine/spot-a", "kubectl rollout-gate wait prod -n fleet")
	w.wantVersions(newVersion, newVersion)
}

func TestUpgradeShowsTheStepsOfARequestThatWaits(t *testing.T) {
	w := served(t, awaitingUpgrade())
	w.requestVersion()
	w.faults = []fault{answeringVersions(nil, errVersionDenied)}
	w.wantRun("upgrade prod --to v1.34.0 --timeout 1ms", 3,
		"v1.34.0 requested ✓ backup … board: needs approval To approve", "approve prod --step board --version v1.34.0 -n fleet", "run this again to continue")
	w.wantRun("status prod", 0, "Upgrade v1.33.2 → v1.34.0 Preparing requested 10m ago by flux", "Expires: in 23h", "upgrade prod --withdraw")
	w.wantRun("status", 0, "Requested and not yet written: v1.34.0 for prod (Preparing).")

	w.wantRun("upgrade prod --withdraw", 0, "request for v1.34.0 withdrawn")
	w.wantRun("upgrade prod --withdraw", 0, "has no pending request")
	w.faults = []fault{answeringVersions(nil, errVersionDenied)}
	w.wantRun("upgrade prod --to v1.34.0", 2, "was withdrawn, or replaced")
	w.wantVersions(oldVersion, oldVersion)
}

func TestUpgradeWritesNoVersionThatTheServerHasNotSeen(t *testing.T) {
	w := served(t, awaitingUpgrade())
	w.faults = []fault{answeringVersions(apierrors.NewInternalError(errors.New(`failed calling webhook "version.rollout-gate.io": connection refused`)))}
	w.wantRun("upgrade prod --to v1.34.0", 1, "server doesn't answer", "override prod --version v1.34.0 -n fleet")

	w.faults = []fault{answeringVersions(apierrors.NewBadRequest("Cluster API says no"), nil)}
	w.wantRun("upgrade prod --to v1.34.0", 1, "Cluster API says no")

	kcp := get(w, "prod-cp", &controlplanev1.KubeadmControlPlane{})
	delete(kcp.Labels, v1alpha1.GuardedLabel)
	w.must(w.admin.Update(t.Context(), kcp))
	w.wantRun("upgrade prod --to v1.34.0 --timeout 1ms", 3, "Waiting for rollout-gate's server to process the gate")
	w.wantVersions(oldVersion, oldVersion)
}

func TestAVersionIsApprovedRetriedAndOverridden(t *testing.T) {
	w := served(t, awaitingUpgrade())
	w.wantRun("approve prod --step board --version 1.34.1", 0, "The approval takes effect when v1.34.1 is requested")
	w.requestVersion()
	w.wantRun("approve prod --step board --version v1.34.2", 0, "the pending request is for v1.34.0")
	w.wantRun("approve prod --step board --version v1.34.0 --reason CHG-7", 0, "cluster/prod: v1.34.0 approved for board")
	w.wantRun("approve prod --step board --version v1.34.0", 0, "already approved")
	w.wantRun("retry prod --step backup --version v1.34.0", 0, "cluster/prod will retry backup")

	w.faults = []fault{forbid("get list", "RolloutGate"), forbid("get list", "MachineRollout")}
	w.wantRun("override prod --version v1.34.0 --reason a_CVE", 0, "kcp/prod-cp: v1.34.0 overridden", "Apply your change again")
	w.faults = nil
	w.wantRun("status prod", 0, "No gate holds a change to v1.34.0, which is overridden (a CVE)")
	same(t, "annotations", []string{"v1.34.0: CHG-7", "v1.34.0: a CVE"}, []string{
		get(w, "prod", &clusterv1.Cluster{}).Annotations[v1alpha1.ApprovedAnnotationPrefix+"board"],
		get(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}).Annotations[v1alpha1.OverrideVersionAnnotation],
	})
}

func TestStatusSaysWhatIsWrongAboutVersions(t *testing.T) {
	w := served(t, awaitingUpgrade().edit(func(c *clusterv1.Cluster) {
		c.Annotations = map[string]string{v1alpha1.PrepareVersionAnnotation: "next"}
	}))
	record := get(w, "prod-cp-kcp", &v1alpha1.MachineRollout{})
	record.Status.Upgrade = &v1alpha1.UpgradeStatus{AddonProblems: []v1alpha1.AddonProblem{{Version: oldVersion, Message: "dns: refused"}}}
	w.must(w.admin.Update(t.Context(), record))
	w.wantRun("status prod", 0, `is ignored: "next" isn't a Kubernetes version`, "The add-ons of v1.33.2 aren't all applied: dns: refused.")

	w = served(t, awaitingUpgrade().edit(func(c *clusterv1.Cluster) {
		c.Annotations = map[string]string{v1alpha1.PrepareVersionAnnotation: newVersion}
	}))
	w.wantRun("status prod", 0, "it hasn't processed the request for v1.34.0")

	w = served(t, awaitingUpgrade().edit(func(c *clusterv1.Cluster) { c.Spec.ControlPlaneRef.Kind = "TalosControlPlane" }))
	w.wantRun("status prod", 0, "a change of its version isn't held")
	w.wantRun("upgrade prod --to v1.34.0", 1, "no topology and no KubeadmControlPlane")
}

func TestAdvisedCommandsReachTheSameManagementCluster(t *testing.T) {
	w := served(t, pastDeadline(2).upgrading().workers("md", 1).old("a"))
	w.wantRun("upgrade prod --to v1.34.0 --context lab", 2, "status prod -n fleet --context=lab")
}
