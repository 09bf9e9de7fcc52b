// Package shards has the overlays that divide the server.
package shards

import (
	"slices"
	"strings"
	"testing"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"
	"sigs.k8s.io/yaml"
)

type certificate struct {
	Spec struct {
		DNSNames   []string
		SecretName string
		IssuerRef  struct{ Name string }
	}
}

// Mutating configurations have all the fields that are read here too.
type configuration = admissionregistrationv1.ValidatingWebhookConfiguration

// rendered returns the objects of a kustomization whose kinds end so, by kind and name.
func rendered[T any](t *testing.T, dir, kind string) map[string]T {
	t.Helper()
	resources, err := krusty.MakeKustomizer(krusty.MakeDefaultOptions()).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		t.Fatal(err)
	}
	objects := map[string]T{}
	for _, r := range resources.Resources() {
		if !strings.HasSuffix(r.GetKind(), kind) {
			continue
		}
		var object T
		if err := yaml.Unmarshal([]byte(r.MustYaml()), &object); err != nil {
			t.Fatal(err)
		}
		objects[r.GetKind()+"/"+r.GetName()] = object
	}
	return objects
}

// The lab runs no cert-manager, so nothing else would notice.
func TestEachShardIsCalledAndTrustedUnderItsOwnName(t *testing.T) {
	for _, overlay := range []string{"by-namespace", "by-watch-filter"} {
		certificates, deployments := rendered[certificate](t, overlay, "Certificate"), rendered[appsv1.Deployment](t, overlay, "Deployment")
		configurations := rendered[configuration](t, overlay, "WebhookConfiguration")
		if len(configurations) != 4 {
			t.Errorf("%s has %d webhook configurations, want two for each shard", overlay, len(configurations))
		}
		if a, b := certificates["Certificate/rollout-gate"], certificates["Certificate/rollout-gate-b"]; a.Spec.SecretName == b.Spec.SecretName {
			t.Errorf("%s: both certificates go into Secret %q", overlay, a.Spec.SecretName)
		}
		for key, c := range configurations {
			issued := certificates["Certificate/"+c.Name].Spec
			if from := c.Annotations["cert-manager.io/inject-ca-from"]; from != "rollout-gate-system/"+c.Name || issued.IssuerRef.Name != c.Name {
				t.Errorf("%s: %s trusts %s, and its own is issued by %q", overlay, key, from, issued.IssuerRef.Name)
			}
			if mounted := deployments["Deployment/"+c.Name].Spec.Template.Spec.Volumes[0].Secret.SecretName; mounted != issued.SecretName {
				t.Errorf("%s: %s mounts %s, want %s", overlay, c.Name, mounted, issued.SecretName)
			}
			for _, w := range c.Webhooks {
				if s := w.ClientConfig.Service; s.Name != c.Name || !slices.Contains(issued.DNSNames, s.Name+"."+s.Namespace+".svc") {
					t.Errorf("%s: %s of %s calls %s, with a certificate for %v", overlay, w.Name, key, s.Name, issued.DNSNames)
				}
			}
		}
	}
}

func TestTheOverlaysOverwriteNoSelectorOfThePlainInstall(t *testing.T) {
	for key, c := range rendered[configuration](t, "..", "WebhookConfiguration") {
		for _, w := range c.Webhooks {
			overwritten := []*metav1.LabelSelector{w.NamespaceSelector}
			if c.Kind == "ValidatingWebhookConfiguration" {
				overwritten = append(overwritten, w.ObjectSelector)
			}
			if slices.ContainsFunc(overwritten, func(s *metav1.LabelSelector) bool { return s != nil && len(s.MatchExpressions) > 0 }) {
				t.Errorf("%s of %s has matchExpressions that an overlay replaces", w.Name, key)
			}
		}
	}
}

func TestPrometheusScrapesEachShardUnderItsOwnName(t *testing.T) {
	metrics := rendered[corev1.Service](t, "../monitoring", "Service")["Service/rollout-gate-metrics"]
	if len(metrics.Spec.Selector) == 0 {
		t.Fatal("no Service selects the Pods to scrape")
	}
	for _, dir := range []string{"..", "by-namespace", "by-watch-filter"} {
		for key, d := range rendered[appsv1.Deployment](t, dir, "Deployment") {
			pod := labels.Set(d.Spec.Template.Labels)
			if !labels.SelectorFromSet(metrics.Spec.Selector).Matches(pod) || pod["app.kubernetes.io/name"] != d.Name {
				t.Errorf("%s: the Pods of %s have %v, and the Service selects %v", dir, key, pod, metrics.Spec.Selector)
			}
		}
	}
}
