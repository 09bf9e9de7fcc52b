package e2e

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// Further manifests for the CoreDNS add-on.
const (
	invalidService  = `{apiVersion: v1, kind: Service, metadata: {name: stats, namespace: kube-system}, spec: {ports: [{port: 99999}]}}`
	misspeltService = `{apiVersion: v1, kind: Service, metadata: {name: stats, namespace: kube-system}, spec: {prots: []}}`
	kubeadmService  = `{apiVersion: v1, kind: Service, metadata: {name: kube-dns, namespace: kube-system}, spec: {ports: [{port: 53}]}}`
	zoneFile        = `{apiVersion: v1, kind: ConfigMap, metadata: {name: "zone-${KUBERNETES_VERSION_NAME}", namespace: zones}, data: {db: "$ORIGIN a."}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: zones}}`
)

// TestRealAddonsFollowAnUpgrade takes over from kubeadm with the two examples, and upgrades.
func TestRealAddonsFollowAnUpgrade(t *testing.T) {
	t.Parallel()
	hosts := workload.NewHosts()
	newProxy, newDNS := heldImages[fixture.NextVersion][0], heldImages[fixture.NextVersion][1]
	hosts.Change(workload.Everywhere, failing(newProxy))
	hosts.Change(workload.Everywhere, failing(newDNS))
	s := beginReal(t, hosts, fixture.Workers("md", 1))
	cp, md := s.controlPlane(), s.pool("md")
	pods := s.watchPods()
	takeOverFromKubeadm(s, pods)
	for _, name := range []string{"coredns", "kube-proxy"} { // The default would add two minutes to each rollout.
		gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: name}}
		s.editPatiently(gate, func() { gate.Spec.StableFor = &metav1.Duration{} })
	}
	// The old version's Deployment ends up with a Pod that has no Node to go to, which mustn't jam this step.
	s.applyGate(func(gate *v1alpha1.RolloutGate) {
		gate.Spec.BeforeDelete = []v1alpha1.Step{{Name: "apps", Workloads: &v1alpha1.WorkloadsStep{}}}
	})
	holdForBadAddons(s)

	s.eventually("the version is accepted", func(ctx context.Context) error { return cp.SetVersion(ctx, fixture.NextVersion) })
	s.must(s.hasAddonObjects("coredns", "coredns-v1-33-2", "coredns-v1-34-0", "kube-proxy-v1-33-2", "kube-proxy-v1-34-0", "zone-v1-33-2")(t.Context()))
	var first stepped
	s.eventually("there is a new Machine", func(ctx context.Context) error {
		machines, err := cp.Machines(ctx)
		if err != nil || len(machines) < 2 {
			return errors.Join(err, errors.New("there is none"))
		}
		first = stepped{s, machines[1].Name}
		return nil
	})
	first.waitFails("default-daemons", "kube-system/kube-proxy-v1-34-0 keeps crashing (CrashLoopBackOff)")
	hosts.Change(workload.Everywhere, working(newProxy))
	cp.waitRolledOut()

	// The last old Node has the last CoreDNS that works.
	last := md.machines()
	s.eventually("the workers get the version", func(ctx context.Context) error { return md.SetVersion(ctx, fixture.NextVersion) })
	md.waitHeldBy(`dns: 0 Ready Pods match "k8s-app=kube-dns" on the other Nodes`)
	s.must(md.keeps(last)(t.Context()))
	hosts.Change(workload.Everywhere, working(newDNS))
	md.waitRolledOut()

	s.eventually("the old version's objects are gone", s.hasAddonObjects("coredns", "coredns-v1-34-0", "kube-proxy-v1-34-0"))
	s.eventually("only the new version's Pods are left", pods.shows(fixture.NextVersion, 2))
	s.must(pods.verdict())
	for _, object := range append(kubeadmSupport(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "zones"}}) {
		s.must(s.real.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
		s.must(equal("that "+object.GetName()+" stays", object.GetDeletionTimestamp() == nil, true))
	}
}

func inSystem(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: name}
}

// kubeadmSupport is what the examples go on using of kubeadm's.
func kubeadmSupport() []client.Object {
	return []client.Object{
		&corev1.ServiceAccount{ObjectMeta: inSystem("kube-proxy")},
		&corev1.ServiceAccount{ObjectMeta: inSystem("coredns")},
		&corev1.Service{ObjectMeta: inSystem("kube-dns"), Spec: corev1.ServiceSpec{
			Selector: map[string]string{"k8s-app": "kube-dns"}, Ports: []corev1.ServicePort{{Port: 53}},
		}},
	}
}

// takeOverFromKubeadm follows docs/addons.md.
func takeOverFromKubeadm(s *story, pods *podWatch) {
	s.t.Helper()
	kubeadms := func(app, image string) (*metav1.LabelSelector, corev1.PodTemplateSpec) {
		template := podTemplate(app)
		template.Labels, template.Spec.Containers[0].Image = map[string]string{"k8s-app": app}, "example.com/"+image
		template.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		return &metav1.LabelSelector{MatchLabels: template.Labels}, template
	}
	proxy, dns := &appsv1.DaemonSet{ObjectMeta: inSystem("kube-proxy")}, &appsv1.Deployment{ObjectMeta: inSystem("coredns")}
	proxy.Spec.Selector, proxy.Spec.Template = kubeadms("kube-proxy", heldImages[fixture.FirstVersion][0])
	dns.Spec.Selector, dns.Spec.Template = kubeadms("kube-dns", heldImages[fixture.FirstVersion][1])
	dns.Spec.Replicas = new(int32(2))

	cp := &controlplanev1.KubeadmControlPlane{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: s.controlPlane().Name}}
	s.editPatiently(cp, func() {
		metav1.SetMetaDataAnnotation(&cp.ObjectMeta, controlplanev1.SkipKubeProxyAnnotation, "")
		metav1.SetMetaDataAnnotation(&cp.ObjectMeta, controlplanev1.SkipCoreDNSAnnotation, "")
	})
	s.install(append(kubeadmSupport(), proxy, dns)...)
	s.eventually("kubeadm's Pods are Ready", pods.shows(fixture.FirstVersion, 2))

	kubectl, err := s.at.kubectl()
	s.must(err)
	s.eventually("the examples are applied", func(ctx context.Context) error {
		output, err := kubectl.Run(ctx, "apply", "--namespace", s.cluster.Namespace,
			"--filename", filepath.Join(examplesDir, "addon-kube-proxy.yaml"), "--filename", filepath.Join(examplesDir, "addon-coredns.yaml"))
		return errors.Join(err, equal("the exit code with "+output.Stderr, output.ExitCode, 0))
	})
	s.eventually("ours are Ready beside them", pods.shows(fixture.FirstVersion, 4))
	s.must(errors.Join(s.real.Client.Delete(s.t.Context(), proxy), s.real.Client.Delete(s.t.Context(), dns)))
	s.eventually("only ours are left", pods.shows(fixture.FirstVersion, 2))
	s.must(pods.proxyKept())

	s.waitGuarded()
	s.eventually("the version is guarded", func(ctx context.Context) error {
		return errors.Join(s.client.Get(ctx, client.ObjectKeyFromObject(cp), cp), equal("the label", cp.Labels[v1alpha1.GuardedLabel], "true"))
	})
}

// holdForBadAddons spoils the CoreDNS add-on in four ways, each before the last is fixed, and then fixes it.
func holdForBadAddons(s *story) {
	s.t.Helper()
	const mirror = "mirror.example.com"
	cp := s.controlPlane()
	gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: "coredns"}}
	manifests := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: "addon-coredns"}}
	addManifest := func(text string) { s.editPatiently(manifests, func() { manifests.Data["more.yaml"] = text }) }
	running := &appsv1.Deployment{ObjectMeta: inSystem("coredns-v1-33-2")}
	refusedFor := func(cause string) {
		s.t.Helper()
		s.eventually("the version is refused: "+cause, func(ctx context.Context) error {
			err := cp.SetVersion(ctx, fixture.NextVersion)
			if err == nil {
				s.t.Fatal("the version was accepted")
			} else if strings.Contains(err.Error(), cause) {
				return nil
			}
			return err
		})
		s.must(s.hasAddonObjects("coredns", "coredns-v1-33-2", "kube-proxy-v1-33-2", "zone-v1-33-2")(s.t.Context()))
		s.must(s.real.Client.Get(s.t.Context(), client.ObjectKeyFromObject(running), running))
		s.must(equal("the generation of the CoreDNS that runs", running.Generation, 1))
	}

	addManifest(zoneFile)
	s.eventually("the edit is applied", s.hasAddonObjects("coredns", "coredns-v1-33-2", "kube-proxy-v1-33-2", "zone-v1-33-2"))
	s.editPatiently(gate, func() { gate.Spec.Addons[0].Versions[1].Version = "v1.35" })
	// A server that saw the request before this edit would apply the new version's objects.
	s.eventually("the server has seen the gate", func(ctx context.Context) error {
		return errors.Join(s.client.Get(ctx, client.ObjectKeyFromObject(gate), gate), equal("what it observed", gate.Status.ObservedGeneration, gate.Generation))
	})
	refusedFor("coredns: coredns.yaml of ConfigMap addon-coredns: no value for COREDNS_TAG")
	addManifest(invalidService)
	s.editPatiently(gate, func() {
		gate.Spec.Addons[0].Versions[1].Version, gate.Spec.Addons[0].Values["IMAGE_REPOSITORY"] = "v1.34", mirror
	})
	refusedFor(`the cluster refuses Service kube-system/stats: Service "stats" is invalid`)
	addManifest(misspeltService)
	refusedFor("the cluster refuses Service kube-system/stats: failed to create typed patch object")
	addManifest(kubeadmService)
	refusedFor("Service kube-system/kube-dns exists and isn't ours")

	addManifest("")
	s.eventually("CoreDNS has rolled to the mirror", func(ctx context.Context) error {
		err := s.real.Client.Get(ctx, client.ObjectKeyFromObject(running), running)
		status := running.Status
		return errors.Join(err,
			equal("the image", running.Spec.Template.Spec.Containers[0].Image, mirror+"/coredns:v1.12.0"),
			equal("what its controller observed", status.ObservedGeneration, running.Generation),
			equal("the status", fmt.Sprint(status.Replicas, status.UpdatedReplicas, status.AvailableReplicas), "2 2 2"))
	})
}

// editPatiently edits an object of the management cluster, again if a webhook runs out of time.
func (s *story) editPatiently(object client.Object, change func()) {
	s.t.Helper()
	s.eventually(object.GetName()+" is edited", func(ctx context.Context) error { return fixture.Edit(ctx, s.client, object, change) })
}

// hasAddonObjects checks the names of what add-ons have made, in order.
func (s *story) hasAddonObjects(want ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		var names []string
		var errs []error
		for _, list := range []client.ObjectList{
			&appsv1.DaemonSetList{}, &appsv1.DeploymentList{}, &policyv1.PodDisruptionBudgetList{}, &corev1.ConfigMapList{}, &corev1.ServiceList{},
		} {
			errs = append(errs, s.real.Client.List(ctx, list, client.HasLabels{v1alpha1.AddonLabel}), meta.EachListItem(list, func(object runtime.Object) error {
				names = append(names, object.(client.Object).GetName())
				return nil
			}))
		}
		slices.Sort(names)
		return errors.Join(append(errs, equal("the list of add-ons' objects", fmt.Sprint(names), fmt.Sprint(want)))...)
	}
}
