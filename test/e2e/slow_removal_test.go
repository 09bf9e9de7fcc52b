//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// Each tool installs a real release, and upgrades or removes it in a hold. This isn't parallel until all is built.
func TestSlowHoweverItIsUpgradedOrRemoved(t *testing.T) {
	dist, tools := t.TempDir(), shared.lab.Programs()
	succeed(t, nil, "make", "-C", tools.Checkout, "dist", "DIST="+dist, "VERSION="+releaseVersion, "IMAGE="+releaseImage, "PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
	orFail(tools.Clusterctl(t.Context())).in(t)
	orFail(tools.Helm(t.Context())).in(t)
	t.Parallel()

	for name, tell := range map[string]func(*testing.T, string){
		"helm":       helmInstallsUpgradesAndUninstalls,
		"takeover":   helmTakesOverFromThePlugin,
		"clusterctl": clusterctlUpgradesAndDeletes,
		"kubectl":    kubectlDeletes,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			tell(t, dist)
		})
	}
}

func kubectlDeletes(t *testing.T, dist string) {
	s, install := beginInstallStory(t), filepath.Join(dist, "install.yaml")
	s.must(s.at.lab.InstallCertManagerCRDs(t.Context()))
	s.wantKubectl("apply", "--server-side", "-f", install)
	s.startServer()
	s.holdARollout()

	s.must(s.at.server.Kill())
	s.expectBreach()
	s.wantKubectl("delete", "-f", install, "--timeout="+patience.String())
	s.doctorLeadsToACleanCluster()
}

func clusterctlUpgradesAndDeletes(t *testing.T, dist string) {
	const next = "v0.1.8"
	s, clusterScoped := beginInstallStory(t), client.ObjectKey{Name: installedKey.Name}
	s.must(s.at.lab.InstallCertManagerCRDs(t.Context()))
	clusterctl := s.clusterctlWith(dist, next)
	clusterctl("init", "--addon", "rollout-gate:"+releaseVersion)
	s.startServer()
	originals := s.holdARollout()

	var before, after admissionv1.ValidatingWebhookConfiguration
	var oldServer, newServer appsv1.Deployment
	s.get(clusterScoped, &before)
	s.get(installedKey, &oldServer)
	clusterctl("upgrade", "apply", "--addon", "rollout-gate:"+next)
	s.must(s.at.server.Kill())
	s.get(clusterScoped, &after)
	s.get(installedKey, &newServer)
	s.must(errors.Join(
		equal("that the Deployment was deleted", newServer.UID != oldServer.UID, true),
		equal("that the webhooks were deleted", after.UID != before.UID, false),
		equal("the webhooks' version", after.Labels["app.kubernetes.io/version"], next),
	))
	s.wantKept(originals)
	s.startServer()
	for _, o := range s.owners() {
		s.eventually("the new server denies the deletion", func(ctx context.Context) error {
			err := s.client.Delete(ctx, &clusterv1.Machine{ObjectMeta: originals[o.Name][0].ObjectMeta}, client.DryRunAll)
			return equal(fmt.Sprintf("that %q names the step", err), strings.Contains(fmt.Sprint(err), "node-agent"), true)
		})
	}

	s.letServerLoseItsRights()
	s.expectBreach()
	clusterctl("delete", "--addon", "rollout-gate")
	s.must(s.absent(clusterScoped, &admissionv1.ValidatingWebhookConfiguration{}))
	s.doctorLeadsToACleanCluster()
	s.must(s.absent(client.ObjectKey{Name: "rollout-gate-clusterctl"}, &rbacv1.ClusterRoleBinding{}))
}

// clusterctlWith returns a clusterctl that has the release, and the same as a later version. It downloads nothing.
func (s installStory) clusterctlWith(dist, next string) func(args ...string) {
	dir := s.t.TempDir()
	write := func(name, text string) string {
		path := filepath.Join(dir, name)
		s.must(errors.Join(os.MkdirAll(filepath.Dir(path), 0o750), os.WriteFile(path, []byte(text), 0o600)))
		return path
	}
	read := func(name string) string { return string(orFail(os.ReadFile(filepath.Join(dist, name))).in(s.t)) }
	var ours string
	for _, version := range []string{releaseVersion, next} {
		write("addon-rollout-gate/"+version+"/metadata.yaml", read("metadata.yaml"))
		ours = write("addon-rollout-gate/"+version+"/addon-components.yaml", strings.ReplaceAll(read("addon-components.yaml"), releaseVersion, version))
	}
	// The lab runs Cluster API itself. clusterctl only needs its contract, and its entry in the inventory.
	write("cluster-api/v1.0.0/metadata.yaml", "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries: [{major: 1, minor: 0, contract: v1beta2}]")
	config := write("clusterctl.yaml", fmt.Sprintf("providers: [{name: rollout-gate, type: AddonProvider, url: %q}, {name: cluster-api, type: CoreProvider, url: %q}]\ncert-manager: {url: %q}\n",
		ours, write("cluster-api/v1.0.0/core-components.yaml", ""), write("cert-manager/v1.0.0/cert-manager.yaml", "")))
	clusterctl := func(args ...string) {
		s.t.Helper()
		output := orFail(s.at.lab.Clusterctl(s.t.Context(), append(args, "--config", config)...)).in(s.t)
		s.t.Logf("$ clusterctl %s\n%s%s", strings.Join(args, " "), output.Stdout, output.Stderr)
		s.must(equal("clusterctl's exit code", output.ExitCode, 0))
	}
	clusterctl("delete", "--all") // There is no provider yet, so this only makes the inventory's CRD.
	s.wantKubectl("apply", "-f", write("core.yaml", `
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Provider
metadata: {name: cluster-api, namespace: capi-system}
providerName: cluster-api
type: CoreProvider
version: v1.0.0
`))
	return clusterctl
}

func (s installStory) wantKubectl(args ...string) {
	s.t.Helper()
	kubectl := orFail(s.at.kubectl()).in(s.t)
	if output := orFail(kubectl.Run(s.t.Context(), args...)).in(s.t); output.ExitCode != 0 {
		s.t.Fatalf("kubectl %s exited with %d after\n%s%s", args, output.ExitCode, output.Stdout, output.Stderr)
	}
}

// startServer does what cert-manager and the kubelet would after an install or an upgrade.
func (s installStory) startServer() {
	s.t.Helper()
	s.must(s.at.lab.IssueCertificate(s.t.Context(), installedKey))
	s.at.server = orFail(s.at.lab.RunDeployment(s.t.Context(), s.services)).in(s.t)
	s.eventually("the webhook answers", func(context.Context) error { return hasPrinted(s.try("version"), "Server: dev") })
}

// letServerLoseItsRights ends the check that the server is never refused, since its roles are about to go.
func (s installStory) letServerLoseItsRights() {
	s.t.Helper()
	s.must(equal("what the server was refused", strings.Join(orFail(s.at.server.Forbidden()).in(s.t), "\n"), ""))
	s.at.server = nil
}

// holdARollout returns the old Machines, once each owner has a replacement that is cordoned.
func (s installStory) holdARollout() map[string]fixture.Machines {
	s.t.Helper()
	s.waitReady()
	s.applyGate()
	s.waitGuarded()
	originals := s.livingMachines()
	s.holdBadImage()
	for _, o := range s.owners() {
		o.firstStepped("bad").waitCordoned(true)
	}
	return originals
}

func (s installStory) doctorLeadsToACleanCluster() {
	s.t.Helper()
	worker := s.pool("md").waitMachines("bad", 1)[0]
	s.must(equal("that the worker is available", meta.IsStatusConditionTrue(worker.Status.Conditions, clusterv1.MachineAvailableCondition), false))
	s.want("doctor -A", 2, "✗ problem Leftovers rollout-gate has left a readiness gate on", "a cordon", "kubectl rollout-gate uninstall")
	s.want("uninstall --timeout "+patience.String(), 0, "nothing is held")
	s.wantNothingLeft()
}

// wantNothingLeft waits until the rollout has taken the bad image, as it would have with no gate.
func (s installStory) wantNothingLeft() {
	s.t.Helper()
	s.waitRolledOut()
	for _, o := range s.owners() {
		o.waitWorking(0)
		s.must(unstamped(o.machines()[0]))
		o.firstStepped("bad").waitCordoned(false)
	}
	s.want("doctor -A", 2, "✓ ok Leftovers No server has left anything behind.")
}
