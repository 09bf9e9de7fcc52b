// Package gatefile reads RolloutGates from files, and refuses what the API server or our webhook would.
package gatefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	yamlv3 "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const (
	gateKind = "RolloutGate"
	// maxSize is for a whole fleet's rendered manifests. Each gate in them must fit etcd's 1.5 MiB.
	maxSize = 64 << 20
)

// Read returns the gates among the YAML or JSON documents of a file. It passes over objects of other
// kinds, so that a rendered kustomization will do, but a file with no gate is an error.
func Read(file io.Reader) ([]v1alpha1.RolloutGate, error) {
	// As kubectl does: Windows' tools write a byte order mark, and PowerShell writes UTF-16.
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSize {
		return nil, errors.New("it is larger than 64 MiB")
	}
	objects, err := objectsIn(text)
	if err != nil {
		return nil, err
	}

	var gates []v1alpha1.RolloutGate
	var others []string
	for _, object := range objects {
		if !meantAsGate(object) {
			others = append(others, object.GetKind()+" "+object.GetName())
			continue
		}
		gate, err := admit(object)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", strings.TrimSpace("gate "+object.GetName()), err)
		}
		gates = append(gates, gate)
	}
	switch {
	case len(objects) == 0:
		return nil, errors.New("it is empty")
	case len(gates) == 0:
		return nil, fmt.Errorf("it has no RolloutGate, only %s", wording.Some(others))
	}
	return gates, nil
}

// meantAsGate includes a gate with a misspelt kind or apiVersion, which mustn't be passed over.
func meantAsGate(object *unstructured.Unstructured) bool {
	return strings.EqualFold(object.GetKind(), gateKind) ||
		object.GroupVersionKind().Group == v1alpha1.GroupVersion.Group && object.GetKind() != "MachineRollout"
}

// objectsIn decodes with kubectl's reader, so that a value means what it will when the file is applied.
func objectsIn(text []byte) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	duplicates, syntax := lint(text)
	for number := 1; ; number++ {
		var document json.RawMessage
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return objects, duplicates
		case err != nil && syntax != nil:
			return nil, syntax
		case err != nil:
			return nil, fmt.Errorf("document %d: %w", number, err)
		case len(document) == 0 || string(document) == "null":
			continue
		}
		object := &unstructured.Unstructured{}
		if utiljson.Unmarshal(document, &object.Object) != nil {
			return nil, fmt.Errorf("document %d isn't an object with apiVersion and kind", number)
		}
		items, err := itemsOf(object)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		objects = append(objects, items...)
	}
}

// itemsOf opens a list, such as "kubectl get -o yaml" prints.
func itemsOf(object *unstructured.Unstructured) ([]*unstructured.Unstructured, error) {
	if object.GetKind() == "" {
		return nil, errors.New("it has no kind")
	}
	if !strings.HasSuffix(object.GetKind(), "List") || !object.IsList() {
		return []*unstructured.Unstructured{object}, nil
	}
	list, err := object.ToList()
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for i := range list.Items {
		items, err := itemsOf(&list.Items[i])
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		objects = append(objects, items...)
	}
	return objects, nil
}

// lint finds what kubectl's reader doesn't tell. That one keeps the last of two equal keys, so a second
// afterCreate would drop the first one's steps, and it counts lines from the start of each document.
func lint(text []byte) (duplicates, syntax error) {
	for decoder := yamlv3.NewDecoder(bytes.NewReader(text)); ; {
		var document any
		err := decoder.Decode(&document)
		if twice, ok := errors.AsType[*yamlv3.TypeError](err); ok {
			return errors.New(strings.Join(twice.Errors, "; ")), nil
		}
		if errors.Is(err, io.EOF) {
			return nil, nil
		}
		if err != nil {
			cause := strings.Replace(strings.TrimPrefix(err.Error(), "yaml: "), "cannot start any token", "cannot start any token, such as a tab or a backtick", 1)
			return nil, errors.New("it isn't valid YAML or JSON: " + cause)
		}
	}
}
