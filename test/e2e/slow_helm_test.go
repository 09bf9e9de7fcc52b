//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
)

var cleanupKey = client.ObjectKey{Namespace: installedKey.Namespace, Name: "rollout-gate-cleanup"}

func chartIn(dist string) string {
	return filepath.Join(dist, "rollout-gate-"+strings.TrimPrefix(releaseVersion, "v")+".tgz")
}

func helmInstallsUpgradesAndUninstalls(t *testing.T, dist string) {
	s := beginInstallStory(t)
	ctx, chart := t.Context(), chartIn(dist)
	s.must(s.at.lab.InstallCertManagerCRDs(ctx))
	s.must(s.client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: installedKey.Namespace, Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"},
	}}))

	s.wantHelm("install", "gate", s.chartWithoutWindows())
	s.startServer()
	s.want("install --image example.com/server:1", 1, `Helm release gate: upgrade it with "helm upgrade"`)
	s.must(s.absent(client.ObjectKey{Name: cleanupKey.Name}, &rbacv1.ClusterRoleBinding{}))
	originals := s.holdARollout()

	s.must(equal("that the old CRD has windows", s.crdHasWindows(), false))
	s.wantHelm("upgrade", "gate", chart, "--set=allowedURLs={https://example.com/nodes}")
	s.must(equal("that the new CRD has windows", s.crdHasWindows(), true))
	var deployment appsv1.Deployment
	s.get(installedKey, &deployment)
	server := deployment.Spec.Template.Spec.Containers[0]
	s.must(equal("the server", fmt.Sprint(server.Image, server.Args), releaseImage+"[--allow-url=https://example.com/nodes]"))
	s.want("version", 0, "Server: dev", "Manifests: "+releaseVersion) // The webhooks have kept their CA bundle.
	s.startServer()
	s.wantKept(originals)
	s.wantReleaseSmall()
	s.theJobChangesNothingBesideAServer(chart)

	// The server's process runs on, as a Pod on a lost Node would.
	s.letServerLoseItsRights()
	s.expectBreach()
	uninstalled := make(chan error, 1)
	go func() { uninstalled <- s.helm("uninstall", "gate") }()
	s.must(hasPrinted(s.runCleanupJob(), "node/", "machine.cluster.x-k8s.io/", "unstamped"))
	s.must(<-uninstalled)
	s.wantNothingLeft()
	s.must(errors.Join(
		s.absent(client.ObjectKey{Name: installedKey.Name}, &admissionv1.ValidatingWebhookConfiguration{}),
		s.absent(client.ObjectKey{Name: cleanupKey.Name}, &rbacv1.ClusterRoleBinding{}),
		s.absent(client.ObjectKey{Name: cleanupKey.Name}, &rbacv1.ClusterRole{}),
		s.absent(cleanupKey, &corev1.ServiceAccount{}),
		s.absent(cleanupKey, &batchv1.Job{}),
	))
	s.get(client.ObjectKey{Namespace: s.cluster.Namespace, Name: "prod"}, &v1alpha1.RolloutGate{})

	// A new release takes up the CRDs. Its Job never starts, as with an image that can't be pulled.
	s.wantHelm("install", "gate", chart)
	if err := s.helm("uninstall", "gate", "--timeout=5s"); err == nil || !strings.Contains(err.Error(), "uninstallation completed with 1 error") {
		t.Errorf("got %v", err)
	}
	s.must(errors.Join(s.absent(installedKey, &appsv1.Deployment{}), s.absent(client.ObjectKey{Name: cleanupKey.Name}, &rbacv1.ClusterRoleBinding{})))
}

func helmTakesOverFromThePlugin(t *testing.T, dist string) {
	s := beginInstallStory(t)
	s.must(s.at.lab.InstallCertManagerCRDs(t.Context()))
	s.installsAndWaitsForTheWebhook()
	originals := s.holdARollout()

	s.wantHelm("install", "gate", chartIn(dist), "--take-ownership", "--force-conflicts")
	s.want("version", 0, "Server: dev", "Manifests: "+releaseVersion)
	s.want("install --image example.com/server:1", 1, "Helm release gate")
	s.wantHelm("upgrade", "gate", chartIn(dist), "--set=image.tag=next,replicas=3", "--force-conflicts")
	s.startServer()
	s.wantKept(originals)
}

// helm is safe to call from another goroutine.
func (s installStory) helm(args ...string) error {
	_, err := s.helmOutput(args...)
	return err
}

func (s installStory) helmOutput(args ...string) (string, error) {
	l := s.at.lab
	flags := []string{"--kubeconfig=" + l.Kubeconfig, "--namespace=" + installedKey.Namespace}
	output, err := lab.Helm(s.t.Context(), l.Programs(), filepath.Join(l.Dir, "helm-home"), append(args, flags...)...)
	if err == nil && output.ExitCode != 0 {
		err = fmt.Errorf("helm %s exited with %d after\n%s%s", args, output.ExitCode, output.Stdout, output.Stderr)
	}
	return output.Stdout, err
}

func (s installStory) wantHelm(args ...string) {
	s.t.Helper()
	s.must(s.helm(args...))
}

// chartWithoutWindows stands for an earlier release, whose CRD lacks a field.
func (s installStory) chartWithoutWindows() string {
	dir := s.t.TempDir()
	s.must(os.CopyFS(dir, os.DirFS(filepath.Join(s.at.lab.Programs().Checkout, "charts", "rollout-gate"))))
	crds := filepath.Join(dir, "templates", "generated", "crds.yaml")
	text := string(orFail(os.ReadFile(crds)).in(s.t))
	s.must(os.WriteFile(crds, []byte(strings.ReplaceAll(text, " windows:\n", " former:\n")), 0o600))
	return dir
}

func (s installStory) crdHasWindows() bool {
	var crd apiextensionsv1.CustomResourceDefinition
	s.get(client.ObjectKey{Name: "rolloutgates.rollout-gate.io"}, &crd)
	_, has := crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["windows"]
	return has
}

// wantReleaseSmall fails long before the CRDs outgrow the Secret in which Helm keeps a release.
func (s installStory) wantReleaseSmall() {
	var release corev1.Secret
	s.get(client.ObjectKey{Namespace: installedKey.Namespace, Name: "sh.helm.release.v1.gate.v2"}, &release)
	size := len(release.Data["release"])
	s.t.Logf("the release takes %d bytes", size)
	if size == 0 || size > corev1.MaxSecretSize/2 {
		s.t.Errorf("the release takes %d bytes of a Secret's %d", size, corev1.MaxSecretSize)
	}
}

func (s installStory) runCleanupJob() lab.Output {
	s.t.Helper()
	var job batchv1.Job
	s.eventually("there is a Job", func(ctx context.Context) error { return s.client.Get(ctx, cleanupKey, &job) })
	output := orFail(s.at.lab.RunJob(s.t.Context(), &job)).in(s.t)
	s.t.Logf("the Job's log:\n%s%s", output.Stdout, output.Stderr)
	return output
}

// theJobChangesNothingBesideAServer applies the hook as "helm template | kubectl apply" would.
func (s installStory) theJobChangesNothingBesideAServer(chart string) {
	hook := filepath.Join(s.t.TempDir(), "hook.yaml")
	text := orFail(s.helmOutput("template", "gate", chart, "--show-only=templates/generated/cleanup.yaml")).in(s.t)
	s.must(os.WriteFile(hook, []byte(text), 0o600))
	s.wantKubectl("apply", "-f", hook)
	output := s.runCleanupJob()
	if output.ExitCode != 0 || strings.Contains(output.Stdout, "unstamped") || !strings.Contains(output.Stdout, "a server is still installed") {
		s.t.Errorf("got %+v", output)
	}
	s.wantKubectl("delete", "-f", hook)
}
