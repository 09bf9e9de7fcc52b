package addons

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Manifest is one entry of a ConfigMap, with its variables not yet filled in.
type Manifest struct {
	// Source says where it is from.
	Source string
	Text   string
}

// Manifests returns some entries of a ConfigMap or, with no keys, all.
func Manifests(configMap *corev1.ConfigMap, keys []string) ([]Manifest, error) {
	// kubectl puts a file that isn't UTF-8, such as one that PowerShell wrote, into binaryData.
	entries := map[string]string{}
	for key, content := range configMap.BinaryData {
		entries[key] = string(content)
	}
	maps.Copy(entries, configMap.Data)
	if len(keys) == 0 {
		keys = slices.Sorted(maps.Keys(entries))
	}
	var manifests []Manifest
	for _, key := range keys {
		content, found := entries[key]
		if !found {
			return nil, fmt.Errorf("ConfigMap %s has no key %s", configMap.Name, key)
		}
		source := fmt.Sprintf("%s of ConfigMap %s", key, configMap.Name)
		text, _, err := transform.String(unicode.BOMOverride(transform.Nop), content)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", source, err)
		}
		manifests = append(manifests, Manifest{Source: source, Text: strings.ReplaceAll(text, "\r\n", "\n")})
	}
	return manifests, nil
}

// decode reads YAML or JSON as kubectl does: several documents, empty ones, and Lists.
func decode(text string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err == nil && len(document) > 0 {
			objects, err = appendDocument(objects, document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
	}
}

func appendDocument(objects []*unstructured.Unstructured, document []byte) ([]*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(document, &object.Object); err != nil {
		return nil, errors.New("it isn't an object")
	}
	if object.Object == nil {
		return objects, nil
	}
	return appendObject(objects, object)
}

func appendObject(objects []*unstructured.Unstructured, object *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	switch kind := object.GroupVersionKind(); {
	case kind.Kind == "" || kind.Version == "":
		return nil, errors.New("an object needs an apiVersion and a kind")
	case strings.HasSuffix(kind.Kind, "List") && object.IsList():
		err := object.EachListItem(func(item runtime.Object) (err error) {
			objects, err = appendObject(objects, item.(*unstructured.Unstructured))
			return err
		})
		return objects, err
	case object.GetName() == "":
		return nil, fmt.Errorf("a %s has no name", kind.Kind)
	}
	if _, _, err := unstructured.NestedString(object.Object, "metadata", "namespace"); err != nil {
		return nil, fmt.Errorf("the namespace of %s isn't a string", object.GetName())
	}
	// A manifest that was exported from a cluster has these.
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	for _, key := range []string{corev1.LastAppliedConfigAnnotation, "deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"} {
		unstructured.RemoveNestedField(object.Object, "metadata", "annotations", key)
	}
	return append(objects, object), nil
}
