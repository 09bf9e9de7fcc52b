package placement

import (
	"cmp"
	"encoding/json"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/kube-openapi/pkg/validation/spec"
	"k8s.io/kube-openapi/pkg/validation/strfmt"
	"k8s.io/kube-openapi/pkg/validation/validate"
)

// Schema is what the API server accepts of a kind of InfraMachine. The zero Schema accepts anything.
type Schema struct{ open *spec.Schema }

// SchemaOf reads the schema of one version from a CustomResourceDefinition.
func SchemaOf(crd *unstructured.Unstructured, version string) (Schema, error) {
	versions, _, _ := unstructured.NestedFieldNoCopy(crd.Object, "spec", "versions")
	list, _ := versions.([]any)
	for _, each := range list {
		if v, _ := each.(map[string]any); v["name"] == version {
			open, _, _ := unstructured.NestedFieldNoCopy(v, "schema", "openAPIV3Schema")
			text, err := json.Marshal(open)
			var s Schema
			err = cmp.Or(err, json.Unmarshal(text, &s.open))
			return s, err
		}
	}
	return Schema{}, errors.New("it has no version " + version)
}

// stringAt returns the schema of a field, and whether the API server would keep a string there rather than refuse or prune it.
func (s Schema) stringAt(p path) (Schema, bool) {
	switch {
	case s.open == nil:
		return s, true
	case len(p) == 0:
		return s, len(s.open.Type) == 0 || s.open.Type.Contains("string")
	}
	if child, ok := s.open.Properties[p[0]]; ok {
		return Schema{&child}.stringAt(p[1:])
	}
	if entries := s.open.AdditionalProperties; entries != nil && entries.Schema != nil {
		return Schema{entries.Schema}.stringAt(p[1:])
	}
	preserved, _ := s.open.Extensions.GetBool("x-kubernetes-preserve-unknown-fields")
	return Schema{}, preserved
}

func (s Schema) checkValue(p path, value string) error {
	if s.open == nil {
		return nil
	}
	if faults := validate.NewSchemaValidator(s.open, nil, p.String(), strfmt.Default).Validate(value).Errors; len(faults) > 0 {
		return faults[0]
	}
	return nil
}

// newFault returns a fault that the second object has and the first hasn't, as when a new struct requires more fields.
func (s Schema) newFault(before, after *unstructured.Unstructured) error {
	if s.open == nil {
		return nil
	}
	faults := func(object *unstructured.Unstructured) []error {
		return validate.NewSchemaValidator(s.open, nil, "", strfmt.Default).Validate(object.Object).Errors
	}
	known := faults(before)
	for _, fault := range faults(after) {
		if !slices.ContainsFunc(known, func(other error) bool { return other.Error() == fault.Error() }) {
			return fault
		}
	}
	return nil
}
