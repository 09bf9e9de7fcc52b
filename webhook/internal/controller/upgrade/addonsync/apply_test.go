package addonsync

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const noTag = "dns: a.yaml of ConfigMap dns: no value for TAG"

func TestAtRestNothingIsWrittenAndWhatDriftsIsPutBack(t *testing.T) {
	s := newScene(t, proxyAddon, dnsAddon)
	s.keep()
	s.restart()
	s.keepUnwritten()

	changed := s.daemonSet("dns-v1-33-2")
	changed.Labels["tag"] = "mine"
	s.must(s.workload.Update(t.Context(), changed))
	s.must(s.workload.Delete(t.Context(), s.daemonSet("proxy-v1-33-2")))
	s.keep()
	s.has("dns-v1-33-2 proxy-v1-33-2 shared")
	if tag := s.daemonSet("dns-v1-33-2").Labels["tag"]; tag != "a" {
		t.Errorf("the tag is %s", tag)
	}
}

func TestARequestGetsAllItsAddonsAndAMachineWhatItCan(t *testing.T) {
	s := newScene(t, proxyAddon, dnsAddon)
	s.keep()
	s.requested = []string{newVersion}
	s.keepUnwritten("v1.34.0: " + noTag)
	s.addMachine(newVersion)
	s.keep("v1.34.0: " + noTag)
	s.has("dns-v1-33-2 proxy-v1-33-2 proxy-v1-34-0 shared")
}

func TestABadEditChangesNothing(t *testing.T) {
	edited := strings.Replace(proxy, "namespace: sys", "namespace: sys, labels: {edited: x}", 1)
	for manifests, problem := range map[string]string{
		edited + strings.Replace(account, "sys", "sys, labels: {edited: x}", 1) + refused: "the cluster refuses ServiceAccount sys/refused: not that",
		edited + strings.Replace(account, "shared", "theirs", 1):                          "ServiceAccount sys/theirs exists and isn't ours: leave it out of the manifests, or rename or delete it",
		edited + strings.Replace(account, "ServiceAccount", "Gadget", 1):                  "Gadget sys/shared: the cluster doesn't serve that kind in v1",
		"": "its manifests have no object",
	} {
		s := newScene(t, proxyAddon)
		s.must(s.workload.Create(t.Context(), &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "sys", Name: "theirs"}}))
		s.keep()
		s.setManifests("proxy", manifests)
		s.requested = []string{newVersion}
		s.keepUnwritten("v1.33.2: proxy: "+problem, "v1.34.0: proxy: "+problem)
	}
}

func TestVersionsDoNotFightOverAnObject(t *testing.T) {
	const differs = "proxy: ServiceAccount sys/shared would differ from that of %: put ${KUBERNETES_VERSION_NAME} in its name"
	s := newScene(t, proxyAddon)
	s.setManifests("proxy", proxy+strings.Replace(account, "sys", "sys, labels: {for: '${KUBERNETES_VERSION}'}", 1))
	s.keep()
	s.requested = []string{newVersion}
	s.keepUnwritten("v1.34.0: " + strings.Replace(differs, "%", oldVersion, 1))
	s.addMachine(newVersion)
	s.keepUnwritten("v1.33.2: "+strings.Replace(differs, "%", newVersion, 1), "v1.34.0: "+strings.Replace(differs, "%", oldVersion, 1))
}

func TestASharedObjectStaysAsARefusedVersionKnowsIt(t *testing.T) {
	s := newScene(t, "{name: proxy, configMaps: [{name: proxy}], versions: [{version: v1.34, values: {NEW: x}}]}")
	s.keep()
	s.setManifests("proxy", proxy+strings.Replace(account, "sys", "sys, labels: {new: '${NEW}'}", 1))
	s.requested = []string{newVersion}
	const lacks = "a.yaml of ConfigMap proxy: no value for NEW"
	s.keepUnwritten("v1.33.2: proxy: "+lacks, "v1.34.0: proxy: ServiceAccount sys/shared can't change, because v1.33.2 uses it and can't be applied: "+lacks)
}

func TestSeveralGates(t *testing.T) {
	s := newScene(t, proxyAddon)
	s.addGate("audit", v1alpha1.ModeAudit, dnsAddon, "{name: proxy, configMaps: [{name: none}]}", "{name: twin, configMaps: [{name: proxy}]}")
	s.addGate("same", v1alpha1.ModeEnforce, proxyAddon)
	s.requested = []string{newVersion}
	s.keep()
	s.has("dns-v1-33-2 proxy-v1-33-2 proxy-v1-34-0 shared")

	s.requested = nil
	s.addGate("other", v1alpha1.ModeEnforce, "{name: proxy, configMaps: [{name: dns}]}")
	s.keep("v1.33.2: proxy: gates g and other define it differently")
}

func TestWhatKeepsAPassFromWriting(t *testing.T) {
	for problem, spoil := range map[string]func(*scene){
		"the workload cluster is unreachable": func(s *scene) { s.down = true },
		"nothing is applied while Cluster API is paused": func(s *scene) {
			s.cluster.Spec.Paused = new(true)
			s.must(s.management.Update(s.t.Context(), s.cluster))
		},
		"ConfigMap fleet/proxy doesn't exist": func(s *scene) {
			s.must(s.management.Delete(s.t.Context(), &corev1.ConfigMap{ObjectMeta: inFleet("proxy")}))
		},
		"isn't a list of our objects": func(s *scene) {
			s.must(s.workload.Create(s.t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: rosterKey.Namespace, Name: rosterKey.Name}}))
		},
	} {
		s := newScene(t, proxyAddon)
		spoil(s)
		if outcome := s.keeper.Keep(t.Context(), s.target()); !strings.Contains(outcome.Problems[oldVersion], problem) || outcome.Again != retryInterval || s.writes > 0 {
			t.Errorf("got %+v and %d writes, want %q", outcome, s.writes, problem)
		}
	}
}

func TestAVersionOnTheWayHoldsARequest(t *testing.T) {
	s := newScene(t, "{name: dns, configMaps: [{name: dns}], versions: [{version: v1.33, values: {TAG: a}}, {version: v1.35, values: {TAG: c}}]}")
	s.cluster.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: "class"}, Version: oldVersion}
	s.cluster.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: controlplanev1.GroupVersion.Group, Kind: "KubeadmControlPlane", Name: "cp"}
	s.must(s.management.Update(t.Context(), s.cluster))
	s.must(s.management.Create(t.Context(), &controlplanev1.KubeadmControlPlane{ObjectMeta: inFleet("cp"), Spec: controlplanev1.KubeadmControlPlaneSpec{Version: oldVersion}}))
	s.requested = []string{"v1.35.0"}
	s.keep("v1.35.0: dns: the versions on the way aren't known: ClusterClass fleet/class doesn't exist")

	s.must(s.management.Create(t.Context(), &clusterv1.ClusterClass{
		ObjectMeta: inFleet("class"), Spec: clusterv1.ClusterClassSpec{KubernetesVersions: []string{oldVersion, newVersion, "v1.35.0"}},
	}))
	s.keep("v1.34.0: "+noTag, "v1.35.0: dns: for v1.34.0, which is on the way: a.yaml of ConfigMap dns: no value for TAG")
}

func TestAnEditOfAConfigMapIsNoticed(t *testing.T) {
	s := newScene(t, proxyAddon)
	s.keep()
	woken := 0
	notice := func() {
		s.keeper.noticeEdits(t.Context(), func(client.ObjectKey) { woken++ })
		s.keeper.Keep(t.Context(), s.target())
	}
	notice()
	s.setManifests("proxy", proxy+strings.Replace(account, "shared", "added", 1))
	notice()
	notice()
	s.has("added proxy-v1-33-2 shared")
	if woken != 1 {
		t.Errorf("the Cluster was woken %d times", woken)
	}
}

func TestTheCauseOfAHoldIsSteadyUntilAnEdit(t *testing.T) {
	const refusal = "v1.33.2: proxy: the cluster refuses ServiceAccount sys/misspelt: Internal error occurred: failed to create typed patch object: "
	s := newScene(t, proxyAddon)
	s.setManifests("proxy", strings.Replace(account, "shared", "misspelt", 1))
	s.keep(refusal + ".typo1: field not declared in schema")
	s.keep(refusal + ".typo1: field not declared in schema")
	s.setManifests("proxy", strings.Replace(account, "shared", "misspelt", 1)+"# one is fixed")
	s.keep(refusal + ".typo3: field not declared in schema")
}
