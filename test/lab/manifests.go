package lab

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rollout-gate/rollout-gate/test/lab/process"
)

// render builds a kustomization, in the order in which its objects can be applied.
func render(dir string) ([]*unstructured.Unstructured, error) {
	options := krusty.MakeDefaultOptions()
	options.Reorder = krusty.ReorderOptionLegacy
	resources, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), dir)
	if err != nil {
		return nil, fmt.Errorf("rendering %s: %w", dir, err)
	}
	var objects []*unstructured.Unstructured
	for _, resource := range resources.Resources() {
		data, err := resource.MarshalJSON()
		if err != nil {
			return nil, err
		}
		object := &unstructured.Unstructured{}
		if err := object.UnmarshalJSON(data); err != nil {
			return nil, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// localize turns an install into one whose server is a local process: it drops what runs Pods or
// issues certificates, and points every webhook at the port.
func localize(objects []*unstructured.Unstructured, port process.Port, caBundle []byte) []*unstructured.Unstructured {
	var kept []*unstructured.Unstructured
	for _, object := range objects {
		if object.GroupVersionKind().Group == "cert-manager.io" {
			continue
		}
		switch object.GetKind() {
		case "Deployment", "PodDisruptionBudget":
			continue
		case "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration":
			webhooks, _ := object.Object["webhooks"].([]any)
			for _, webhook := range webhooks {
				redirect(webhook, port, caBundle)
			}
		}
		kept = append(kept, object)
	}
	return kept
}

func redirect(webhook any, port process.Port, caBundle []byte) {
	fields, ok := webhook.(map[string]any)
	if !ok {
		return
	}
	path, _, _ := unstructured.NestedString(fields, "clientConfig", "service", "path")
	fields["clientConfig"] = map[string]any{
		"url":      "https://" + port.Addr() + path,
		"caBundle": base64.StdEncoding.EncodeToString(caBundle),
	}
}

// apply installs the objects and waits until their CRDs are served.
func (l *Lab) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		if err := l.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("lab"), client.ForceOwnership); err != nil {
			return fmt.Errorf("applying %s %s: %w", object.GetKind(), object.GetName(), err)
		}
	}
	for _, object := range objects {
		if object.GetKind() != "CustomResourceDefinition" {
			continue
		}
		err := wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			err := l.Client.Get(ctx, client.ObjectKeyFromObject(object), crd)
			return apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established), err
		})
		if err != nil {
			return fmt.Errorf("waiting for CRD %s: %w", object.GetName(), err)
		}
	}
	return nil
}
