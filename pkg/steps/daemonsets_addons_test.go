package steps

import (
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// proxyFor is the add-on's DaemonSet for a version.
func proxyFor(version string) *appsv1.DaemonSet {
	set := daemon("proxy-"+strings.ReplaceAll(version, ".", "-"), func(p *corev1.PodSpec) {
		p.NodeSelector = map[string]string{v1alpha1.NodeVersionLabel: version}
	})
	set.Labels = map[string]string{"app": "proxy", v1alpha1.AddonLabel: "proxy", v1alpha1.AddonVersionLabel: version}
	set.Annotations = map[string]string{v1alpha1.AddonBaseNameAnnotation: "proxy"}
	return set
}

func TestANewNodeWaitsForItsOwnVersionsDaemon(t *testing.T) {
	for name, c := range map[string]struct {
		step string
		old  v1alpha1.NamespacedName
	}{
		"like the old Nodes":         {`{}`, "sys/proxy-v1-33-2"},
		"old Nodes that had kubeadm": {`{}`, "sys/proxy"},
		"by kubeadm's name":          {step: `{names: [sys/proxy]}`},
		"by a selector":              {step: `{selector: {matchLabels: {app: proxy}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: a, daemonSets: "+c.step+"}]", proxyFor("v1.33.2"))
			s.oldNode.DaemonSets = []v1alpha1.NamespacedName{c.old}
			s.want("False a: add-on proxy has no DaemonSet for v1.34.0")
			s.put(proxyFor("v1.34.0"))
			s.want("False a: sys/proxy-v1-34-0 has no Pod on the Node, which doesn't have its version label yet")
			s.editNode(func(node *corev1.Node) { node.Labels[v1alpha1.NodeVersionLabel] = "v1.34.0" })
			s.want("False a: sys/proxy-v1-34-0 has no Pod on the Node")
			s.put(daemonPod("proxy-v1-34-0", "new", false))
			s.want("False a: sys/proxy-v1-34-0 keeps crashing (CrashLoopBackOff)")
			s.put(daemonPod("proxy-v1-34-0", "new", true))
			s.want("True")
		})
	}
}

func TestAnotherVersionsDaemonHoldsNothingWhereNoneIsMissing(t *testing.T) {
	elsewhere := proxyFor("v1.33.2")
	elsewhere.Spec.Template.Spec.NodeSelector["pool"] = "gpu"
	for name, c := range map[string]struct {
		step    string
		objects []client.Object
	}{
		"kubeadm's own runs there": {`{}`, []client.Object{proxyFor("v1.33.2"), daemon("proxy"), daemonPod("proxy", "new", true)}},
		"it is for another pool":   {`{}`, []client.Object{elsewhere}},
		"it is left out":           {`{except: [sys/proxy]}`, []client.Object{proxyFor("v1.33.2"), proxyFor("v1.34.0")}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, "afterCreate: [{name: a, daemonSets: "+c.step+"}]", c.objects...)
			s.oldNode.DaemonSets = []v1alpha1.NamespacedName{"sys/proxy-v1-33-2"}
			s.want("True")
		})
	}
}

func TestANamedDaemonIsMissingThoughItsAddonHasAnother(t *testing.T) {
	other := proxyFor("v1.34.0")
	other.Name, other.Annotations[v1alpha1.AddonBaseNameAnnotation] = "other-v1-34-0", "other"
	s := newScene(t, "afterCreate: [{name: a, daemonSets: {names: [sys/proxy]}}]", proxyFor("v1.33.2"), other)
	s.want("False a: DaemonSet sys/proxy doesn't exist for v1.34.0")
}
