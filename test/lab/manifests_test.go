package lab

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func parse(t *testing.T, documents ...string) []*unstructured.Unstructured {
	t.Helper()
	var objects []*unstructured.Unstructured
	for _, document := range documents {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			t.Fatal(err)
		}
		objects = append(objects, object)
	}
	return objects
}

func TestAnInstallIsPointedAtALocalProcess(t *testing.T) {
	got := localize(parse(t,
		`{apiVersion: apps/v1, kind: Deployment}`,
		`{apiVersion: policy/v1, kind: PodDisruptionBudget}`,
		`{apiVersion: cert-manager.io/v1, kind: Issuer}`,
		`{kind: CustomResourceDefinition, spec: {group: plain}}`,
		`{kind: ValidatingWebhookConfiguration, webhooks: [{failurePolicy: Fail, clientConfig: {service: {name: s, path: /deny}}}]}`,
	), 20001, []byte("ca"))
	want := parse(t,
		`{kind: CustomResourceDefinition, spec: {group: plain}}`,
		`{kind: ValidatingWebhookConfiguration, webhooks: [{failurePolicy: Fail, clientConfig: {url: "https://127.0.0.1:20001/deny", caBundle: Y2E=}}]}`,
	)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
