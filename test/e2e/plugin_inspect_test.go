package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/controlplane"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestPluginChecksAGateAndDiagnosesIt(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1, fixture.MaxSurge(0), fixture.MaxUnavailable(1)))
	admin, worker := s.at.lab.Kubeconfig, s.pool("md").machines()[0].Name
	s.checkWritesNothing()

	s.breakOn(worker)
	trial := s.saveGate("trial", `clusterName: prod
  afterCreate:
    - {name: daemons, daemonSets: {names: [kube-system/node-agent]}}
    - {name: ready, node: {conditions: [{type: Ready}]}}`)
	s.waitAnswer(admin, "check prod -f "+trial, 2, worker+" ✓ passes ✗ fails ✓ passes",
		"✗ daemons on "+worker+": kube-system/node-agent keeps crashing (CrashLoopBackOff)", "for 1 of 2 Machines")
	s.fix()

	// A file is refused in the words of the API server and of our webhook.
	for spec, want := range map[string]string{
		"{clusterName: prod, afterCreate: [{name: a, daemonsets: {}}]}": `unknown field "spec.afterCreate[0].daemonsets"`,
		"{clusterName: prod, clusterSelector: {}}":                      "set exactly one of clusterName and clusterSelector",
		"{clusterName: prod, beforeDelete: [{name: a, csi: {}}]}":       "spec.beforeDelete[0].csi: Forbidden: means nothing in beforeDelete",
	} {
		bad := s.saveGate("bad", spec)
		s.waitAnswer(admin, "check prod -f "+bad, 1, want)
		s.waitKubectl(admin, "create --dry-run=server -f "+bad, 1, want)
	}

	s.waitAnswer(admin, "doctor", 0, "✓ ok Install", "✓ ok Server The webhook answers", "✓ ok Certificate", "✓ ok Versions", "✓ ok ServerRBAC",
		"You may view rollouts and act on them", "No gate selects this Cluster", "✓ ok Connections", "✓ ok InPlaceUpdates", "0 problems, 1 warning.")
	for name, spec := range map[string]string{
		"typo":  "clusterName: prd",
		"floor": "{clusterName: prod, minServing: {workers: 100%}}",
		"calls": "{clusterName: prod, mode: Audit, afterCreate: [{name: ask, http: {url: '" + shared.endpoints.URL + "/refused'}}]}",
	} {
		s.waitKubectl(admin, "apply -f "+s.saveGate(name, spec), 0)
	}
	s.waitAnswer(admin, "doctor prod", 2, "/typo selects nothing: namespace "+s.cluster.Namespace+" has no Cluster prd",
		"the floor of 1 is out of reach: with maxSurge 0", "/calls has a URL that the server refuses", "3 problems")
	s.waitAnswer(admin, "check prod", 2, "gate calls gate floor", "which --allow-url doesn't allow", "A rollout would stall")
}

// checkWritesNothing needs a Cluster with no gate. Nothing of ours needs to be installed.
func (s *story) checkWritesNothing() {
	s.t.Helper()
	config, err := s.cluster.WorkloadConfig(s.t.Context())
	s.must(err)
	management, workload := s.failingOnWrites(s.at.lab.Config), s.failingOnWrites(config)
	s.waitAnswer(management, "check prod", 0, "no gate, so the default steps", "Baseline: DaemonSets", "kube-system/node-agent", "Passed:")

	acting := s.saveGate("acting", `clusterName: prod
  afterCreate:
    - {name: open, removeTaints: {keys: [node-role.kubernetes.io/control-plane]}}
    - {name: settle, soak: {duration: 1s}}
    - {name: agent, node: {labels: {agent: done}}}
  beforeDelete:
    - {name: apps, pods: {namespace: kube-system, selector: {matchLabels: {lab.rollout-gate.io/daemon: node-agent}}}}`)
	s.waitAnswer(management, "check prod -f "+acting+" --workload-kubeconfig "+workload, 2,
		"✓ passes - not run - not run … waits", "beforeDelete: apps", "Not tested:", "Steps that act: open (removeTaints), settle (soak)")
}

// doctorFindsTheServerDown needs a lab of its own whose server is stopped, and leaves it as it was.
func (s *story) doctorFindsTheServerDown() {
	s.t.Helper()
	ctx, admin := s.t.Context(), s.at.lab.Kubeconfig
	binding := &rbacv1.RoleBinding{ObjectMeta: metav1.ObjectMeta{Namespace: "rollout-gate-system", Name: "rollout-gate"}}
	var subjects []rbacv1.Subject
	s.must(fixture.Edit(ctx, s.client, binding, func() { subjects, binding.Subjects = binding.Subjects, nil }))
	s.waitAnswer(admin, "doctor", 2, "✗ problem Server The server is down", "connection refused", "✓ ok Certificate", "✗ problem ServerRBAC", "leases")
	s.must(fixture.Edit(ctx, s.client, binding, func() { binding.Subjects = subjects }))
	s.waitAnswer(admin, "doctor", 2, "✓ ok ServerRBAC")
}

// doctorFindsAStrangeCertificate needs a lab of its own whose server runs, and leaves it as it was.
func (s *story) doctorFindsAStrangeCertificate() {
	s.t.Helper()
	ctx, admin := s.t.Context(), s.at.lab.Kubeconfig
	strange, err := controlplane.NewCertificate(s.t.TempDir())
	s.must(err)
	webhooks := &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: "rollout-gate"}}
	bundle := strange.PEM
	swap := func() {
		i := slices.IndexFunc(webhooks.Webhooks, func(w admissionv1.ValidatingWebhook) bool { return w.Name == "validate.rollout-gate.io" })
		bundle, webhooks.Webhooks[i].ClientConfig.CABundle = webhooks.Webhooks[i].ClientConfig.CABundle, bundle
	}
	s.must(fixture.Edit(ctx, s.client, webhooks, swap))
	s.waitAnswer(admin, "doctor", 2, "✗ problem Certificate The API server doesn't trust the server's certificate", "x509")
	s.must(fixture.Edit(ctx, s.client, webhooks, swap))
	s.waitAnswer(admin, "doctor", 0, "✓ ok Server", "✓ ok Certificate")
}

// failingOnWrites returns a kubeconfig for a proxy to an API server, which fails the test on any request but a GET.
func (s *story) failingOnWrites(config *rest.Config) string {
	s.t.Helper()
	target, err := url.Parse(config.Host)
	s.must(err)
	// The in-memory provider tells its clusters apart by the Host header, which SetURL rewrites too.
	proxy := &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }}
	proxy.Transport, err = rest.TransportFor(config)
	s.must(err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			s.t.Errorf("the plugin sent %s %s", r.Method, r.URL)
		}
		proxy.ServeHTTP(w, r)
	}))
	s.t.Cleanup(server.Close)
	path := filepath.Join(s.t.TempDir(), "kubeconfig")
	s.must(controlplane.WriteKubeconfig(path, &rest.Config{Host: server.URL}, ""))
	return path
}

// saveGate writes a gate as Notepad would, and returns the file's path.
func (s *story) saveGate(name, spec string) string {
	s.t.Helper()
	text := fmt.Sprintf("\ufeffapiVersion: rollout-gate.io/v1alpha1\nkind: RolloutGate\nmetadata: {name: %s}\nspec:\n  %s\n", name, spec)
	path := filepath.Join(s.t.TempDir(), name+".yaml")
	s.must(os.WriteFile(path, []byte(strings.ReplaceAll(text, "\n", "\r\n")), 0o600))
	return path
}

// waitAnswer runs the plugin as a user until it exits with a code and prints each part.
func (s *story) waitAnswer(kubeconfig, args string, code int, parts ...string) {
	s.t.Helper()
	s.waitKubectl(kubeconfig, "rollout-gate "+args, code, parts...)
}

func (s *story) waitKubectl(kubeconfig, args string, code int, parts ...string) {
	s.t.Helper()
	kubectl, err := s.at.kubectl()
	s.must(err)
	var output lab.Output
	s.eventually(fmt.Sprintf("kubectl %s exits with %d", args, code), func(ctx context.Context) (err error) {
		if output, err = kubectl.As(kubeconfig).Run(ctx, append(strings.Fields(args), "--namespace", s.cluster.Namespace)...); err != nil {
			return err
		}
		if output.ExitCode != code {
			return fmt.Errorf("it exited with %d after\n%s%s", output.ExitCode, output.Stdout, output.Stderr)
		}
		return hasPrinted(lab.Output{Stdout: output.Stdout, Stderr: output.Stderr}, parts...)
	})
	s.t.Log("\n" + output.Stdout + output.Stderr)
}
