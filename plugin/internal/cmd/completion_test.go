package cmd_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestCompletion(t *testing.T) {
	prod := cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "settle", Soak: &v1alpha1.SoakStep{}}, v1alpha1.Step{Name: "inspect", Approval: &v1alpha1.ApprovalStep{}})
		spec.BeforeUpgrade = []v1alpha1.Step{{Name: "board", Approval: &v1alpha1.ApprovalStep{}}}
	}).edit(func(c *clusterv1.Cluster) {
		c.Labels, c.Annotations = map[string]string{"env": "prod"}, map[string]string{v1alpha1.PrepareVersionAnnotation: newVersion}
	}).controlPlane(1).old("a").workers("md", 1).old("a").replacement("b", failing("default-node: tainted", "taint/a", "taint/b"))
	w := newWorld(t, prod, cluster("dev"), clusterIn("lab", "toy"))

	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	w.must(os.WriteFile(kubeconfig, []byte(`{contexts: [{name: mgmt, context: {}}, {name: "a\u001b[2J", context: {}}], users: [{name: ada, user: {}}]}`), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)

	// A line ends with the word that is completed, and :4 tells the shell to offer no files.
	for line, want := range map[string]string{
		"hi":                                "history :4",
		"wait --ti":                         "--timeout :4",
		"status ":                           "dev prod :4",
		"wait -n lab ":                      "toy :4",
		"status lab/":                       "lab/toy :4",
		"status fleet/prod m":               "md/prod-md :4",
		"pause -A ":                         ":4",
		"wait -A -l ":                       "env=prod :4",
		"status --only failing,pa":          "failing,paused :4",
		"check p":                           "prod :4",
		"doctor d":                          "dev :4",
		"upgrade d":                         "dev :4",
		"wait prod ":                        ":4",
		"install ":                          ":4",
		"pause prod ":                       "kcp/prod-cp md/prod-md :4",
		"history nosuch ":                   ":4",
		"override prod-":                    "prod-cp-a prod-md-a prod-md-b :4",
		"accept prod ":                      "kcp/prod-cp md/prod-md :4",
		"accept prod md/prod-md ":           "taint/a taint/b :4",
		"accept prod md/prod-md taint/a ":   "taint/b :4",
		"accept prod-md-b --step default-d": "default-daemons default-devices :4",
		"override --version v1.34.0 p":      "prod :4",
		"approve prod-md-a --step ":         "inspect :4",
		"retry prod-md-a --step ":           "inspect settle :4",
		"approve prod --step ":              "board :4",
		"approve prod --version ":           "v1.34.0 :4",
		"upgrade prod --to ":                "v1.34.0 :4",
		"approve --step ":                   ":4",
		"status -n ":                        "fleet lab :4",
		"label -l ":                         "env=prod :4",
		"doctor -o ":                        "json wide yaml :4",
		"status -o ":                        "json wide yaml :4",
		"history prod --output=":            "json yaml :4",
		"label --dry-run=":                  "client none server :4",
		"status --context ":                 "mgmt :4",
		"status --user ":                    "ada :4",
		"pause prod --reason ":              ":4",
		"status --kubeconfig ":              ":0",
		"check prod --workload-kubeconfig ": ":0",
		"check prod --workload-context ":    "mgmt :4",
		"check prod -f ":                    ":0",
	} {
		got := w.runArgs(append([]string{"__completeNoDesc"}, strings.Split(line, " ")...)...)
		if offered := strings.Join(strings.Fields(got.Stdout), " "); offered != want || got.Code != 0 {
			t.Errorf("%q offers %q, want %q", line, offered, want)
		}
	}

	w.faults = []fault{forbid("list", "Cluster")}
	if got := w.runArgs("__complete", "status", ""); got.Stdout != ":4\n" || strings.Contains(got.Stderr, "forbidden") {
		t.Errorf("an error should offer nothing, quietly: %+v", got)
	}
}

func TestCompletionIsLinkedBesideThePlugin(t *testing.T) {
	w, bin, other := newWorld(t), t.TempDir(), t.TempDir()
	t.Setenv("PATH", bin)
	want := func(line string, code int, text string) {
		t.Helper()
		got := w.runArgs(strings.Fields(line)...)
		if got.Code != code || !strings.Contains(strings.Join(strings.Fields(got.Stdout+got.Stderr), " "), text) {
			t.Fatalf("%s: got %+v, want %d and %q", line, got, code, text)
		}
	}
	plugin, link := filepath.Join(bin, "kubectl-rollout_gate"), filepath.Join(bin, "kubectl_complete-rollout_gate")
	want("completion", 1, "put kubectl-rollout_gate on your PATH first")
	want("completion bash", 1, "takes no shell name")

	w.must(os.WriteFile(plugin, nil, 0o700))
	want("completion --dir "+other, 0, "kubectl won't find it until")
	want("completion --dir "+filepath.Join(other, "absent"), 1, "no such file or directory; choose another directory")
	w.must(os.Symlink("uninstalled", link))
	for range 2 {
		want("completion", 0, link+" is set up")
		if target, err := os.Readlink(link); target != plugin {
			t.Fatalf("the link leads to %q: %v", target, err)
		}
	}

	w.must(os.Remove(link))
	w.must(os.WriteFile(link, []byte("a script of the user's"), 0o700))
	want("completion", 1, "another file has that name")
}
