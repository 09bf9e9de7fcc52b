package placement_test

import (
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
)

type object = map[string]any

// provider is an entry of testdata/providers.yaml. Unset and Chosen are laid over Template.
type provider struct {
	Schema, Template, Placed object
	Unset, Chosen            []object
}

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func providers(t *testing.T) map[string]provider {
	t.Helper()
	text, err := os.ReadFile("testdata/providers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	return parse[map[string]provider](t, string(text))
}

func schemaOf(t testing.TB, spec object) placement.Schema {
	t.Helper()
	version := func(name string, spec object) object {
		return object{"name": name, "schema": object{"openAPIV3Schema": object{"type": "object", "properties": object{"spec": spec}}}}
	}
	crd := object{"spec": object{"versions": []any{version("v0", object{"type": "object"}), version("v1", spec)}}}
	schema, err := placement.SchemaOf(&unstructured.Unstructured{Object: crd}, "v1")
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

func infraMachine(kind string, layers ...object) *unstructured.Unstructured {
	spec := object{}
	for _, layer := range layers {
		maps.Copy(spec, runtime.DeepCopyJSON(layer))
	}
	return &unstructured.Unstructured{Object: object{"apiVersion": infrastructure + "/v1", "kind": kind, "spec": spec}}
}

// wantWrite requires an outcome, and that the InfraMachine is changed only if that is applied.
func wantWrite(t *testing.T, rule placement.Rule, infra *unstructured.Unstructured, group string, s placement.Schema, outcome v1alpha1.PlacementOutcome, why string) {
	t.Helper()
	before := infra.DeepCopy()
	got := rule.Write(infra, group, s)
	if got.Outcome != outcome || !strings.Contains(got.Error, why) || (why == "") != (got.Error == "") {
		t.Errorf("got %+v, want %s %q", got, outcome, why)
	}
	if diff := cmp.Diff(before, infra); diff != "" && outcome != v1alpha1.PlacementApplied {
		t.Errorf("it was changed:\n%s", diff)
	}
}

func TestTheBuiltInKinds(t *testing.T) {
	all := providers(t)
	if len(all) != 6 {
		t.Fatalf("there are %d kinds, not 6", len(all))
	}
	for kind, p := range all {
		t.Run(kind, func(t *testing.T) {
			// A gate's field mustn't reach another field of a kind that is built in.
			rule, schema := ruleFor(kind, `{groups: [pg-a, pg-b], mode: Apply, field: iamInstanceProfile}`), schemaOf(t, p.Schema)
			if err := rule.CheckField(schema); err != nil {
				t.Error(err)
			}
			infra := infraMachine(kind, p.Template)
			wantWrite(t, rule, infra, "pg-b", schema, v1alpha1.PlacementApplied, "")
			if diff := cmp.Diff(infraMachine(kind, p.Placed), infra); diff != "" {
				t.Error(diff)
			}
			field, _ := rule.Field(infra.GroupVersionKind().GroupKind())
			if chosen, group := field.Read(infra); !chosen || group != "pg-b" {
				t.Errorf("reading it back gave %t, %q", chosen, group)
			}

			for _, unset := range p.Unset {
				wantWrite(t, rule, infraMachine(kind, p.Template, unset), "pg-b", schema, v1alpha1.PlacementApplied, "")
			}
			for _, chosen := range p.Chosen {
				wantWrite(t, rule, infraMachine(kind, p.Template, chosen), "pg-b", schema, v1alpha1.PlacementKept, "")
			}
			wantWrite(t, rule, infraMachine(kind), "pg-b", schemaOf(t, object{"type": "object"}), v1alpha1.PlacementMissed, "has no string field")
		})
	}
}

func TestWhatAProviderWouldRefuseOrIgnoreIsNotWritten(t *testing.T) {
	all := providers(t)
	for _, c := range []struct{ kind, spec, group, why string }{
		{"LinodeMachine", `{}`, "pg", "3 to 32 characters"},
		{"LinodeMachine", `{}`, strings.Repeat("a", 33), "3 to 32 characters"},
		{"LinodeMachine", `{}`, "PG_a", "only lower-case"},
		{"CloudStackMachine", `{}`, "pg_a", "only lower-case"},
		{"CloudStackMachine", `{affinity: "no"}`, "pg-a", "needs spec.affinity"},
		{"CloudStackMachine", `{affinity: ""}`, "pg-a", "needs spec.affinity"},
	} {
		p := all[c.kind]
		infra := infraMachine(c.kind, p.Template, parse[object](t, c.spec))
		wantWrite(t, ruleFor(c.kind, `{mode: Apply}`), infra, c.group, schemaOf(t, p.Schema), v1alpha1.PlacementMissed, c.why)
	}
}

const otherKind = `{type: object, required: [image], properties: {
  image: {type: string},
  cores: {type: integer},
  short: {type: string, maxLength: 3},
  tags: {type: object, additionalProperties: {type: string}},
  extra: {type: object, x-kubernetes-preserve-unknown-fields: true},
  spread: {type: object, properties: {name: {type: string}}},
  rack: {type: object, required: [row], properties: {name: {type: string}, row: {type: integer}}}}}`

func TestAFieldThatTheGateNames(t *testing.T) {
	schema := schemaOf(t, parse[object](t, otherKind))
	for field, why := range map[string]string{
		"spec.spread.name": "",
		"spread.name":      "",
		"tags.group":       "",
		"extra.any.depth":  "",
		"":                 "OtherMachine has no built-in placement field",
		"sprad.name":       "OtherMachine has no string field spec.sprad.name",
		"spread":           "has no string field",
		"cores":            "has no string field",
		"image.name":       "has no string field",
		"short":            `would refuse the group "pg-a": spec.short in body should be at most 3 chars long`,
		"rack.name":        "spec.rack.row in body is required",
	} {
		t.Run(field, func(t *testing.T) {
			outcome := v1alpha1.PlacementMissed
			if why == "" {
				outcome = v1alpha1.PlacementApplied
			}
			// It lacks its image, which isn't our fault to report.
			wantWrite(t, ruleFor("OtherMachine", `{mode: Apply, field: "`+field+`"}`), infraMachine("OtherMachine"), "pg-a", schema, outcome, why)
		})
	}
}

func TestNamesAreCheckedBeforeAnyMachineIsMade(t *testing.T) {
	for rule, why := range map[string]string{
		`{mode: Apply}`:                       "",
		`{groups: [pg-a, b]}`:                 "",
		`{mode: Apply, groups: [pg-a, pg-b]}`: "",
		`{mode: Apply, groups: [pg-a, b]}`:    `LinodeMachine would refuse the group "b"`,
		`{mode: Apply, nameTemplate: "a-very-long-prefix-for-{{ .owner.name }}-{{ .generation }}"}`: `"a-very-long-prefix-for-prod-md-10"`,
	} {
		err := ruleFor("LinodeMachine", rule).CheckNames(10, placement.Schema{})
		if (err == nil) != (why == "") || err != nil && !strings.Contains(err.Error(), why) {
			t.Errorf("%s: got %v, want %q", rule, err, why)
		}
	}
}
