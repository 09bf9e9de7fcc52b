package cmd_test

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/internal/version"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestADryRunOfInstallPrintsTheManifestsWithNoCluster(t *testing.T) {
	w := newWorld(t)
	w.faults = []fault{func(*world, request) error { return errors.New("no request should be sent") }}

	if got := w.run("install --image example.com/server:1 --dry-run -o yaml"); got.Code != 0 || got.Stderr != "" || !strings.Contains(got.Stdout, "image: example.com/server:1\n") {
		t.Errorf("it exited with %d after %s", got.Code, got.Stderr)
	}
	got := w.run("install --dry-run -o json")
	var list corev1.List
	w.must(json.Unmarshal([]byte(got.Stdout), &list))
	if list.Kind != "List" || !strings.Contains(string(list.Items[0].Raw), `"Namespace"`) || !strings.Contains(got.Stderr, "image is a placeholder") {
		t.Errorf("got a %s of %d after %s", list.Kind, len(list.Items), got.Stderr)
	}
}

func TestInstallAllowsURLsAndRepeatsNoPassword(t *testing.T) {
	w := newWorld(t)
	w.wantRun("install --dry-run -o yaml --allow-url https://a.test/x,y --allow-url http://b.test:9090", 0, "args: - --allow-url=https://a.test/x,y - --allow-url=http://b.test:9090")
	if got := w.run("install --dry-run --allow-url https://ada:hunter2@a.test"); got.Code != 1 || !strings.Contains(got.Stderr, "--allow-url must have no user") || strings.Contains(got.Stderr, "hunter2") {
		t.Errorf("got %+v", got)
	}
}

func TestInstallAndUninstallNameWhatIsWrong(t *testing.T) {
	for line, want := range map[string]string{
		"install --image example.com/a:1": "lacks Cluster API v1.11 or later (cluster.x-k8s.io/v1beta2 isn't served) and cert-manager",
		"install --image an_image":        `"an image" is not an image's name`,
		"install -o yaml":                 "--output goes with --dry-run",
		"install --dry-run -o wide":       "must be json or yaml",
		"install --timeout 0s":            "--timeout must be more than 0",
		"uninstall prod":                  "takes no argument",
		"uninstall -n fleet":              "ends the holds of every namespace",
	} {
		if got := newWorld(t).run(line); got.Code != 1 || got.Stdout != "" || !strings.Contains(got.Stderr, want) {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestVersionTellsWhatItCan(t *testing.T) {
	answers := func(*world, request) error { return errors.New("denied the request: rollout-gate v1.2.3 answers") }
	plugin := "Plugin:    " + version.Get() + "\n"
	runCases(t, map[string]testCase{
		"the server answers": {run: "version", faults: []fault{answers}, stdout: plugin + "Server:    v1.2.3\n"},
		"for a script":       {run: "version -o yaml", faults: []fault{answers}, stdout: "plugin: " + version.Get() + "\nserver: v1.2.3\n"},
		"the client alone":   {run: "version --client", faults: []fault{answers}, stdout: plugin},
		"not installed": {
			run: "version", faults: []fault{notInstalled}, stdout: plugin,
			stderr: "Warning: no version from the server: rollout-gate isn't installed in this cluster\n",
		},
		"no webhook": {
			run: "version", stdout: plugin,
			stderr: "Warning: no version from the server: the API server doesn't call rollout-gate's webhook\n",
		},
	})
}

func TestUninstallStopsAtAddonsThatNewNodesWouldLack(t *testing.T) {
	w := newWorld(t)
	w.must(w.admin.Create(t.Context(), &v1alpha1.RolloutGate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"},
		Spec:       v1alpha1.RolloutGateSpec{Addons: []v1alpha1.Addon{{Name: "kube-proxy"}}},
	}))
	for line, code := range map[string]int{"uninstall": 1, "uninstall --dry-run": 0, "uninstall --abandon-addons": 0} {
		if got := w.run(line); got.Code != code || !strings.Contains(got.Stderr, "fleet/prod") {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestUninstallWarnsOfTaintsThatWillStay(t *testing.T) {
	w := newWorld(t, cluster("dev").gate(), cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "open", RemoveTaints: &v1alpha1.RemoveTaintsStep{Keys: []string{"example.com/new"}}})
	}))
	if got := w.run("uninstall --dry-run"); got.Code != 0 || !strings.Contains(got.Stderr, "taints") || !strings.Contains(got.Stderr, "fleet/prod") || strings.Contains(got.Stderr, "fleet/dev") {
		t.Errorf("got %+v", got)
	}
}

func TestADryRunOfUninstallSaysWhetherARolloutIsHeld(t *testing.T) {
	p := newPatient(t, cluster("prod").gate().controlPlane(1).old("a"))
	p.faults = append(p.faults, func(_ *world, r request) error {
		if r.verb == "create" {
			return p.answer
		}
		return nil
	})
	p.wantRun("uninstall --dry-run", 0, "No rollout is held now.")
	p.callFails("no endpoints available")
	if got := p.run("uninstall --dry-run"); strings.Contains(got.Stdout, "No rollout is held") || !strings.Contains(got.Stderr, "the server doesn't answer") {
		t.Errorf("with a dead server: %+v", got)
	}

	got := served(t, cluster("prod").gate().controlPlane(1).old("a").replacement("b", crashing).deletionDenied("a")).run("uninstall --dry-run")
	if strings.Contains(got.Stdout, "No rollout is held") || !strings.Contains(got.Stderr, "kcp/prod-cp") {
		t.Errorf("got %+v", got)
	}
}
