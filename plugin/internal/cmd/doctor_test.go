package cmd_test

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// atWork is a gated Cluster that Cluster API has reached.
func atWork(name string, edits ...func(*v1alpha1.RolloutGateSpec)) *clusterBuilder {
	return initialized(name).withKubeconfig(kubeconfigFor("https://workload.test", "token: a")).gate(edits...).controlPlane(3)
}

func initialized(name string) *clusterBuilder {
	return cluster(name).edit(func(c *clusterv1.Cluster) { c.Status.Initialization.ControlPlaneInitialized = new(true) })
}

func coreProvider(version string) string {
	return "{apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3, kind: Provider, type: CoreProvider, version: " + version + "}"
}

func TestDoctorFindsNothingWrongWithTheShippedInstall(t *testing.T) {
	// No warning may come of the release that go.mod names.
	module, err := os.ReadFile("../../../go.mod")
	if err != nil {
		t.Fatal(err)
	}
	release := string(regexp.MustCompile(`sigs.k8s.io/cluster-api (v\S+)`).FindSubmatch(module)[1])
	p := newPatient(t, atWork("prod").old("a b c"))
	p.add(coreProvider(release))
	p.doctor().wantExactly(t, 0, `
✓ ok  ClusterAPI      It is `+release+`, and serves v1beta2.
✓ ok  Install         The CRDs and the webhook configurations are there.
✓ ok  Server          The webhook answers the API server.
✓ ok  Certificate     The webhooks' caBundle is valid until 2027-05-30.
✓ ok  Versions        The plugin and the server are dev, and the CRDs match that version.
✓ ok  ServerRBAC      ServiceAccount rollout-gate-system/rollout-gate has all that the server needs.
✓ ok  UserRBAC        You may view rollouts and act on them in namespace fleet.
✓ ok  Gates           Checked 1 gate: every gate is valid and selects something.
✓ ok  Floors          Every gated control plane and pool can keep enough Machines in a rollout.
✓ ok  Connections     Of 1 Cluster, none is reported unreachable.
✓ ok  Rollouts        No rollout is stalled or paused, and no step fails.
✓ ok  InPlaceUpdates  No Machine is being updated in place, and no extension enables that.

0 problems, 0 warnings.
`)
}

func TestDoctorOnTheInstall(t *testing.T) {
	for name, c := range map[string]struct {
		harm func(*patient)
		code int
		want []string
	}{
		"nothing is installed": {func(p *patient) { p.parts, p.faults = nil, []fault{notInstalled} }, 2,
			[]string{"✗ problem Install rollout-gate isn't installed", "kubectl rollout-gate install ! warning Leftovers", "1 problem, 1 warning."}},
		"it was uninstalled": {func(p *patient) { p.parts, p.answer = nil, nil }, 2, []string{"✗ problem Install rollout-gate is uninstalled", "1 problem,"}},
		"a URL is allowed": {func(p *patient) {
			p.set("Deployment", "spec.template.spec.containers", `[{name: manager, args: ["--allow-url=https://a.test/$$x", --allow-url, "https://b.test", -v=2]}]`)
		}, 0, []string{"Steps may call https://a.test/$x, https://b.test ✓"}},
		"no Cluster API": {func(p *patient) {
			p.faults = []fault{func(_ *world, r request) error {
				if r.verb == "create" {
					return nil
				}
				return &meta.NoKindMatchError{GroupKind: r.kind}
			}}
		}, 2, []string{"✗ problem ClusterAPI https://management.test doesn't serve cluster.x-k8s.io/v1beta2"}},
		"a newer Cluster API": {func(p *patient) { p.add(coreProvider("v1.99.0")) }, 0, []string{"! warning ClusterAPI Cluster API v1.99.0 is newer than v1."}},
		"no webhooks": {func(p *patient) { p.remove("ValidatingWebhookConfiguration"); p.answer = nil }, 2,
			[]string{"There is no ValidatingWebhookConfiguration rollout-gate", "✗ problem Server The API server accepts a gate with no answer from the webhook"}},
		"a webhook is missing": {func(p *patient) { p.set("ValidatingWebhookConfiguration", "webhooks", "[]") }, 2, []string{"lacks", "guard.rollout-gate.io"}},

		"the server is down": {func(p *patient) {
			p.callFails("no endpoints available")
			p.set("Deployment", "status", `{conditions: [{type: ReplicaFailure, status: "True", message: exceeded quota}]}`)
		}, 2, []string{"The server is down, or the API server can't reach it: no endpoints available.", "has no available Pod. exceeded quota.", "kubectl describe pods -n rollout-gate-system"}},
		"it is scaled to zero": {func(p *patient) { p.callFails("refused"); p.set("Deployment", "spec.replicas", "0") }, 2, []string{"is scaled to zero", "--replicas=2"}},
		"a provider's server is down": {func(p *patient) {
			p.callFails("refused")
			p.set("ValidatingWebhookConfiguration", "metadata.labels", `{clusterctl.cluster.x-k8s.io: ""}`)
		}, 2, []string{"nothing is held until the new server runs", "kubectl label validatingwebhookconfiguration rollout-gate clusterctl.cluster.x-k8s.io-"}},
		"Helm's Deployment is gone": {func(p *patient) {
			p.remove("Deployment")
			p.callFails("no endpoints available")
			p.set("ValidatingWebhookConfiguration", "metadata.annotations", "{meta.helm.sh/release-name: gate}")
		}, 2, []string{`or install it. It is the Helm release gate in namespace rollout-gate-system, so use "helm upgrade"`}},
		"a provider lacks a part": {func(p *patient) {
			p.remove("Certificate")
			p.set("Deployment", "metadata.labels", "{cluster.x-k8s.io/provider: addon-rollout-gate}")
		}, 2, []string{`Install it again. It is a Cluster API provider, so use "clusterctl upgrade apply"`}},
		"a replica is missing": {func(p *patient) { p.set("Deployment", "status.availableReplicas", "1") }, 0, []string{"! warning Server", "has 1 of 2 Pods available"}},
		"another webhook fails": {func(p *patient) {
			p.answer = apierrors.NewInternalError(errors.New(`failed calling webhook "policy.example.com": refused`))
		}, 0, []string{"? not checked Server The dry run that tests the webhook failed", "policy.example.com"}},
		"the controllers are stuck": {func(p *patient) {
			p.must(p.admin.Delete(p.t.Context(), recordOf(v1alpha1.KindKubeadmControlPlane, "prod-cp")))
		}, 0, []string{"! warning Server", "has no record of prod-cp", "kubectl logs"}},
		"or have just started": {func(p *patient) {
			p.must(p.admin.Delete(p.t.Context(), recordOf(v1alpha1.KindKubeadmControlPlane, "prod-cp")))
			p.set("Deployment", "status.conditions", `[{type: Available, status: "True", lastTransitionTime: "`+now.Add(-time.Second).Format(time.RFC3339)+`"}]`)
		}, 0, []string{"✓ ok Server"}},

		"no caBundle": {func(p *patient) {
			p.trustUntil(time.Time{})
			p.callFails("tls: x509: certificate signed by unknown authority")
		}, 2,
			[]string{"because of a certificate problem", "doesn't trust the server's certificate: tls: x509", "ValidatingWebhookConfiguration rollout-gate has no certificate in its caBundle", "cainjector"}},
		"an expired caBundle":  {func(p *patient) { p.trustUntil(now.Add(-oneDay)) }, 2, []string{"expired on 2027-03-02"}},
		"one that will expire": {func(p *patient) { p.trustUntil(now.Add(10 * oneDay)) }, 0, []string{"! warning Certificate", "expires on 2027-03-13"}},
		"a Certificate that isn't renewed": {func(p *patient) { p.set("Certificate", "status.notAfter", "2027-03-02T00:00:00Z") }, 2,
			[]string{"Certificate rollout-gate-system/rollout-gate expired on 2027-03-02"}},
		"one that isn't Ready": {func(p *patient) {
			p.set("Certificate", "status.conditions", `[{type: Ready, status: "False", message: no Issuer}]`)
		}, 2, []string{"isn't Ready: no Issuer."}},
		"one that is ignored": {func(p *patient) { p.set("Certificate", "status", "{}") }, 2, []string{"cert-manager hasn't processed"}},
		"none":                {func(p *patient) { p.remove("Certificate") }, 2, []string{"There is no Certificate", "install --image rollout-gate-webhook:dev"}},
		"an older server": {func(p *patient) {
			p.answer = errors.New("rollout-gate v0.0.1 answers")
			delete(p.gateFields(), "windows")
		}, 0,
			[]string{"is older than the plugin, and lacks spec.windows.", "kubectl rollout-gate install ✓"}},
		"one from elsewhere": {func(p *patient) { p.remove("Certificate"); p.set("WebhookConfiguration", "metadata.annotations", "{}") }, 0, []string{"✓ ok Certificate"}},

		"another server": {func(p *patient) { p.answer = errors.New("rollout-gate v9.0.0 answers") }, 0, []string{"! warning Versions The plugin is dev, and the server v9.0.0."}},
		"an older CRD":   {func(p *patient) { delete(p.gateFields(), "windows") }, 2, []string{"is older than the server, so the API server drops or refuses spec.windows."}},
		"a newer CRD":    {func(p *patient) { p.gateFields()["future"] = map[string]any{} }, 0, []string{"is newer than the plugin, which ignores spec.future."}},
		"the server's role": {func(p *patient) {
			p.serverLacks = []string{"patch machines", "delete machines", "patch machines/status", "update leases"}
		}, 2,
			[]string{"may not delete/patch machines, patch machines/status, update leases."}},
		"the user's role": {func(p *patient) { p.userLacks = []string{"watch machinesets", "watch machines"} }, 2,
			[]string{"You may not watch machinesets, machines in namespace fleet.", "a RoleBinding to the ClusterRole rollout-gate-viewer"}},

		"a viewer is told what wasn't checked": {func(p *patient) {
			p.userLacks = []string{"patch machines"}
			p.answer = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("ada cannot create it"))
			p.faults = []fault{forbid("create", "SubjectAccessReview"), forbid("get", "Secret"), forbid("get", "Certificate")}
		}, 0, []string{"? not checked Server ", "? not checked Certificate", "? not checked Versions", "? not checked ServerRBAC", "? not checked Connections",
			"you would need the ClusterRole rollout-gate-operator", "0 problems, 0 warnings, 5 not checked."}},
		"an extension updates in place": {func(p *patient) {
			p.add("{apiVersion: runtime.cluster.x-k8s.io/v1beta2, kind: ExtensionConfig, metadata: {name: os}, status: {handlers: [{requestHook: {hook: CanUpdateMachineSet}}]}}")
		}, 0, []string{"! warning InPlaceUpdates ExtensionConfig os can update Machines in place"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPatient(t, atWork("prod").old("a b c"))
			c.harm(p)
			p.doctor().wantSaid(t, c.code, c.want...)
		})
	}
}

func TestDoctorOnTheFleet(t *testing.T) {
	floorOf3 := func(spec *v1alpha1.RolloutGateSpec) { spec.MinServing.ControlPlane = new(intstr.FromInt32(3)) }
	lost := func(c *clusterv1.Cluster) {
		c.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterRemoteConnectionProbeCondition, Status: metav1.ConditionFalse, Message: "Remote connection probe failed"}}
	}
	refusedURL := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "calls"}, Spec: v1alpha1.RolloutGateSpec{ClusterName: "prod"}}
	refusedURL.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ReadyCondition, Status: metav1.ConditionFalse, Reason: v1alpha1.URLNotAllowedReason, Message: "it isn't allowed"}}
	for name, c := range map[string]struct {
		given *clusterBuilder
		code  int
		want  []string
	}{
		"a gate selects nothing": {atWork("prod", func(spec *v1alpha1.RolloutGateSpec) { spec.ClusterName = "prd" }), 2,
			[]string{"Gate fleet/prod selects nothing: namespace fleet has no Cluster prd.", "kubectl edit rolloutgate prod -n fleet", "No gate selects this Cluster"}},
		"a gate is invalid":       {atWork("prod", func(spec *v1alpha1.RolloutGateSpec) { spec.BeforeDelete = spec.AfterCreate }), 2, []string{"Gate fleet/prod is invalid", "means nothing in beforeDelete"}},
		"a URL isn't allowed":     {atWork("prod").with(refusedURL), 2, []string{"Gate fleet/calls has a URL that the server refuses", "Add an --allow-url"}},
		"a floor is out of reach": {atWork("prod", floorOf3).maxSurge0(), 2, []string{"✗ problem Floors In Cluster fleet/prod, the floor of 3 is out of reach", "or raise maxSurge"}},
		"or would be":             {atWork("prod", floorOf3, audit).maxSurge0(), 0, []string{"! warning Floors", "before the gate enforces"}},
		"a cluster is lost":       {atWork("prod").edit(lost), 2, []string{"Cluster fleet/prod is unreachable, for Cluster API too"}},
		"or isn't up yet":         {cluster("prod").edit(lost).gate().controlPlane(1), 0, []string{"✓ ok Connections"}},
		"only the server lost it": {atWork("prod").old("a").replacement("b", failing("daemons: the workload cluster is unreachable")), 2, []string{"is unreachable for the server", "NetworkPolicy"}},
		"its kubeconfig is refused": {initialized("prod").withKubeconfig(kubeconfigFor("https://workload.test", "exec: {command: login}")).gate().controlPlane(1), 2,
			[]string{"The server can't use the kubeconfig in Secret fleet/prod-kubeconfig: it runs a program in exec"}},
		"it is paused": {atWork("prod").edit(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }), 0, []string{"! warning Rollouts Cluster fleet/prod: Cluster API's own pause"}},
		"it is stalled": {atWork("prod", func(spec *v1alpha1.RolloutGateSpec) { spec.ProgressDeadline = &metav1.Duration{Duration: time.Minute} }).
			old("a b c").replacement("d", crashing).deletionDenied("a"), 0, []string{"The rollout of kcp/prod-cp in Cluster fleet/prod is stalled", "kubectl rollout-gate status prod -n fleet"}},
		"a step fails": {atWork("prod").old("a b c").replacement("d", crashing), 0,
			[]string{"! warning Rollouts In Cluster fleet/prod, kcp/prod-cp is failing:", "kubectl rollout-gate status prod -n fleet"}},
		"it fails after the last old Machine": {atWork("prod").replacement("a", crashing, neverPassed), 0, []string{"kcp/prod-cp is failing:"}},
		"it is updated in place": {atWork("prod").old("a", func(m *clusterv1.Machine) {
			annotated(clusterv1.UpdateInProgressAnnotation, "")(m)
			condition(m, clusterv1.MachineUpToDateCondition, metav1.ConditionFalse, clusterv1.MachineUpToDateUpdatingReason, "")
		}), 0, []string{"! warning InPlaceUpdates Cluster fleet/prod: Cluster API is updating prod-cp-a in place"}},
	} {
		t.Run(name, func(t *testing.T) { newPatient(t, c.given).doctor().wantSaid(t, c.code, c.want...) })
	}
}

func TestDoctorFindsAStepThatFailsBeforeAnUpgrade(t *testing.T) {
	p := newPatient(t, awaitingUpgrade())
	p.requestVersion()
	p.doctor().wantSaid(t, 0, "✓ ok Rollouts")

	p.noteVersion(v1alpha1.StepStatus{Name: "backup", Status: metav1.ConditionFalse, Reason: v1alpha1.StepFailedReason, Message: "answered 500"})
	p.doctor().wantSaid(t, 0, "! warning Rollouts The upgrade of Cluster fleet/prod fails: before v1.34.0, backup: answered 500")
}

func TestDoctorFindsWhatARemovalHasLeft(t *testing.T) {
	gated := func(m *clusterv1.Machine) {
		m.Spec.ReadinessGates = []clusterv1.MachineReadinessGate{{ConditionType: v1alpha1.PassedCondition}}
	}
	const left, command = "✗ problem Leftovers rollout-gate has left a readiness gate on fleet machine/prod-cp-b.", "kubectl rollout-gate uninstall"
	for name, c := range map[string]struct {
		remove func(*patient)
		want   []string
	}{
		"kubectl delete": {func(p *patient) { p.faults = []fault{notInstalled} }, []string{left, command}},
		"clusterctl delete": {func(p *patient) { p.remove("Deployment"); p.remove("ValidatingWebhookConfiguration"); p.answer = nil },
			[]string{left, "ClusterRoleBinding rollout-gate is still there", command}},
		"the webhooks stay": {func(p *patient) { p.remove("Deployment"); p.callFails("service not found") },
			[]string{left, "The server is gone, but ValidatingWebhookConfiguration rollout-gate is still there"}},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPatient(t, atWork("prod").old("a").replacement("b", gated))
			c.remove(p)
			p.doctor().wantSaid(t, 2, c.want...)
		})
	}

	t.Run("a server that is only down has left nothing", func(t *testing.T) {
		p := newPatient(t, atWork("prod").old("a").replacement("b", gated))
		p.callFails("no endpoints available")
		if got := p.doctor().Stdout; strings.Contains(got, command) {
			t.Errorf("it advises an uninstall:\n%s", got)
		}
	})
	t.Run("a viewer can't tell that a server with no Deployment is gone", func(t *testing.T) {
		p := newPatient(t, atWork("prod").old("a").replacement("b", gated))
		p.remove("Deployment")
		p.faults = append(p.faults, forbid("create", "RolloutGate"))
		if got := p.doctor().Stdout; strings.Contains(got, command) || !strings.Contains(got, "not checked") {
			t.Errorf("it advises an uninstall, or claims to know:\n%s", got)
		}
	})
	t.Run("new Nodes would lack what a gate provides", func(t *testing.T) {
		p := newPatient(t, atWork("prod", func(spec *v1alpha1.RolloutGateSpec) {
			spec.Addons = []v1alpha1.Addon{{Name: "kube-proxy"}}
			spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "open", RemoveTaints: &v1alpha1.RemoveTaintsStep{Keys: []string{"example.com/new"}}})
		}).old("a"))
		p.parts, p.answer = nil, nil
		p.doctor().wantSaid(t, 2, "✗ problem Leftovers rollout-gate is gone, and without the server, new Nodes get no version label", "take them out of the gates",
			"! warning Leftovers rollout-gate is gone, and without the server, new Nodes keep the taints that these gates lift: fleet/prod.")
	})
	t.Run("uninstall clears it", func(t *testing.T) {
		p := newPatient(t, atWork("prod").old("a").replacement("b", gated))
		p.parts, p.faults = nil, []fault{notInstalled}
		p.wantRun("uninstall", 0, "machine.cluster.x-k8s.io/prod-cp-b unstamped", "What rollout-gate had left is cleared")
		p.writes = nil
		p.doctor("-A").wantSaid(t, 2, "✓ ok Leftovers No server has left anything behind.")
	})
}

func TestDoctorFoldsAFleetAndNarrowsToOneCluster(t *testing.T) {
	clusters := given(atWork("prod"), atWork("dev"))
	for i := range 20 {
		clusters = append(clusters, cluster(fmt.Sprint("bare", i)).controlPlane(1))
	}
	p := newPatient(t, clusters...)
	p.doctor("-A").wantSaid(t, 0, "! warning Gates 15 more: -o wide shows them.", "0 problems, 20 warnings.")
	p.doctor("prod").wantSaid(t, 0, "Checked 2 gates: every gate is valid and selects something.", "Of 1 Cluster", "0 problems, 0 warnings.")
	p.doctor("-n", "empty").wantSaid(t, 0, "? not checked Connections No Cluster was found in namespace empty.")
	p.doctor("nope").wantSaid(t, 1, `error: no Cluster "nope"`)

	var document struct {
		Kind     string
		Findings []struct {
			Check, Result, Remedy string
			Command               []string
		}
	}
	p.must(yaml.Unmarshal([]byte(p.doctor("bare0", "-o", "yaml", "--context", "hub").Stdout), &document))
	same(t, "the finding", []string{"DoctorReport {Gates Warning To see what a gate would say: [kubectl rollout-gate check bare0 -n fleet --context=hub]}"},
		[]string{fmt.Sprint(document.Kind, " ", document.Findings[7])})
}
