//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// hosted is a topology Cluster whose providers don't run. The story plays the control plane's.
type hosted struct {
	*story
	plane *unstructured.Unstructured
}

func (at *site) beginHosted(t *testing.T) hosted {
	t.Helper()
	const infraGroup, planeGroup = "infrastructure.cluster.x-k8s.io", "controlplane.cluster.x-k8s.io"
	s := &story{t: t, at: at, client: at.lab.Client, cluster: &fixture.Cluster{Namespace: namespaceFor(t), Name: "prod"}}
	s.must(s.client.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.cluster.Namespace}}))
	template := func(group, kind string) clusterv1.ClusterClassTemplateReference {
		s.defineKind(group, kind)
		s.createOfNewKind(group, kind+"Template", `"spec": {"template": {"spec": {"region": "north"}}}`)
		return clusterv1.ClusterClassTemplateReference{APIVersion: group + "/v1", Kind: kind + "Template", Name: s.cluster.Name}
	}
	cluster := s.cluster.Object()
	class := &clusterv1.ClusterClass{ObjectMeta: cluster.ObjectMeta}
	class.Spec.Infrastructure.TemplateRef = template(infraGroup, "HostedCluster")
	class.Spec.ControlPlane.TemplateRef = template(planeGroup, "HostedControlPlane")
	class.Spec.ControlPlane.Naming.Template = "prod-cp"
	cluster.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: class.Name}, Version: fixture.FirstVersion}
	s.must(s.client.Create(t.Context(), class))
	s.eventually("the Cluster is created", func(ctx context.Context) error { return s.client.Create(ctx, cluster) })

	h := hosted{s, &unstructured.Unstructured{}}
	h.plane.SetAPIVersion(planeGroup + "/v1")
	h.plane.SetKind("HostedControlPlane")
	h.finishUpgrade(fixture.FirstVersion)
	return h
}

func (h hosted) planeHas(version string) func(context.Context) error {
	return func(ctx context.Context) error {
		err := h.client.Get(ctx, client.ObjectKey{Namespace: h.cluster.Namespace, Name: "prod-cp"}, h.plane)
		specified, _, _ := unstructured.NestedString(h.plane.Object, "spec", "version")
		return errors.Join(err, equal("the control plane's version", specified, version))
	}
}

// finishUpgrade waits until the topology has handed a version to the control plane, and reports that it runs.
func (h hosted) finishUpgrade(version string) {
	h.t.Helper()
	h.eventually("the control plane gets "+version, h.planeHas(version))
	h.mergeInto(h.plane, `{"status": {"version": %q, "initialization": {"controlPlaneInitialized": true}}}`, version)
}

func (h hosted) writing(version string) func(context.Context) error {
	return func(ctx context.Context) error {
		cluster := h.cluster.Object()
		return fixture.Edit(ctx, h.client, cluster, func() { cluster.Spec.Topology.Version = version })
	}
}

// waitRequested waits until the Cluster's own record has a request for a version, or with "" has nothing left of one.
func (h hosted) waitRequested(version string) {
	h.t.Helper()
	h.eventually(fmt.Sprintf("the request is for %q", version), func(ctx context.Context) error {
		record := &v1alpha1.MachineRollout{}
		if err := h.client.Get(ctx, client.ObjectKey{Namespace: h.cluster.Namespace, Name: "prod-cluster"}, record); err != nil {
			return err
		}
		var requested string
		if record.Spec.Upgrade != nil {
			requested = record.Spec.Upgrade.Version
		}
		return errors.Join(
			equal("the record's owner", record.OwnerReferences[0].Kind, clusterv1.ClusterKind),
			equal("the request", requested, version), equal("that it has a status", record.Status.Upgrade != nil, version != ""),
		)
	})
}

func TestSlowTheVersionIsHeldUnderAnotherProvidersControlPlane(t *testing.T) {
	t.Parallel()
	const first, next = fixture.FirstVersion, fixture.NextVersion
	h := installedLab(t, lab.OpenMetrics).beginHosted(t)
	gate := h.applyGate(beforeUpgrade(changeBoard))
	h.waitVersionLabels(h.cluster.Object(), v1alpha1.GuardedLabel)

	h.waitRefused(h.writing(next), "waits for board")
	h.waitRequested(next)
	h.wantScreen("gate prod (Enforce)", "Upgrade v1.33.2 → v1.34.0 Preparing", "… board", "approve prod --step board --version v1.34.0")
	h.must(h.planeHas(first)(t.Context()))

	// The record has no Machines and no phase, which must confuse nothing that reads records.
	h.waitExit("history prod", 0, "/prod")
	h.waitExit("status -A", 0, "v1.34.0 for prod (Preparing)")
	h.waitExit("doctor", 2, "every gate is valid and selects something", "1 problem") // The Cluster has no kubeconfig.
	metrics, err := lab.Scrape(t.Context(), h.at.server.DiagnosticsAddr)
	h.must(errors.Join(err, equal("the number of rollouts", metrics.Sum("rollout_gate_rollouts"), 0)))

	h.waitExit("approve prod --step board --version v1.34.0", 0, "approved for board")
	h.eventually("the approved version is written", h.writing(next))
	h.finishUpgrade(next)
	h.waitNote("UpgradeAccepted", next)
	h.waitRequested("")

	h.waitRefused(h.writing(patchVersion), "waits for board")
	h.waitExit("override prod --version v1.34.1 --reason urgent", 0, "overridden")
	h.eventually("the overridden version is written", h.writing(patchVersion))
	h.finishUpgrade(patchVersion)
	h.waitRequested("")

	h.waitRefused(h.writing(laterPatchVersion), "waits for board")
	h.must(h.client.Delete(t.Context(), gate))
	h.waitVersionLabels(h.cluster.Object(), "")
	h.waitRequested("")
	h.eventually("the version is written with no gate", h.writing(laterPatchVersion))
	h.finishUpgrade(laterPatchVersion)

	h.applyGate(beforeUpgrade(changeBoard))
	h.waitVersionLabels(h.cluster.Object(), v1alpha1.GuardedLabel)
	h.waitRefused(h.writing("v1.34.3"), "waits for board")
	h.must(h.at.server.Stop())
	kubectl, err := h.at.kubectl()
	h.must(err)
	output, err := kubectl.Plugin(t.Context(), "uninstall")
	h.must(errors.Join(err, hasPrinted(output, "cluster.cluster.x-k8s.io/prod")))
	h.eventually("the version is written after an uninstall", h.writing("v1.34.3"))
}
