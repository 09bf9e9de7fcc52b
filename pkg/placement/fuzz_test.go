package placement_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
)

// FuzzNameTemplate requires that whatever the template, each generation gets a label value of its own.
func FuzzNameTemplate(f *testing.F) {
	long := "a-name-that-is-too-long-for-a-label.when-it-stands-beside-any-other"
	for _, template := range []string{
		"{{ .cluster.name }}-{{ .owner.name }}-{{ .generation }}", "{{.generation}}{{.owner.name}}{{.owner.name}}", "g{{\n.generation\t}}",
		"{{ .generation }", "{{{ .generation }}}", "{{ range 1000000000 }}x{{ end }}", "-{{ .generation }}", "é{{ .generation }}", "",
	} {
		f.Add(template, "prod-md", uint32(1))
		f.Add(template, long, uint32(99))
	}
	f.Fuzz(func(t *testing.T, template, name string, generation uint32) {
		owner, gate := workers("AWSMachine"), gateWith("prod", `{}`)
		if len(validation.IsDNS1123Subdomain(name)) == 0 {
			owner.Name = name
		}
		gate.Spec.Placement.Workers = &v1alpha1.PlacementRule{NameTemplate: template}
		rule, n := ruleUnder(owner, gate), int64(generation)+1
		if refused := len(placement.Validate(gate.Spec, nil)) > 0; refused != (rule.Gate == nil) {
			t.Errorf("refused is %t, and the rule follows %v", refused, rule.Gate)
		}
		group := rule.Choose(n, nil)
		if errs := validation.IsValidLabelValue(group); len(errs) > 0 || group == "" {
			t.Errorf("%q is no label value: %v", group, errs)
		}
		if !rule.Gives(n, group) || rule.Gives(n+1, group) {
			t.Errorf("%q isn't the group of just generation %d", group, n)
		}
	})
}

// FuzzFieldPath requires that whatever the path, a write adds the group under spec and changes nothing that was there.
func FuzzFieldPath(f *testing.F) {
	for _, path := range []string{
		"spread.name", "spec.tags.group", ".spec.extra.a.b", "spec.spec", "image", "image.name", "cores", "disks.name", "disks[0]",
		"metadata.name", "status.ready", "spec.providerID", "spec", "spec.", "..", "a.b.c.d.e.f.g.h.i", "",
	} {
		f.Add(path)
	}
	schemas := []placement.Schema{{}, schemaOf(f, parse[object](f, otherKind))}
	spec := parse[object](f, `{image: ubuntu, cores: 4, disks: [{name: root}], tags: {team: a}}`)
	f.Fuzz(func(t *testing.T, path string) {
		gate := gateWith("prod", `{}`)
		gate.Spec.Placement.Workers = &v1alpha1.PlacementRule{Mode: v1alpha1.PlacementApply, Field: path}
		rule := ruleUnder(workers("OtherMachine"), gate)
		for _, schema := range schemas {
			before, after := infraMachine("OtherMachine", spec), infraMachine("OtherMachine", spec)
			applied := rule.Write(after, "pg-a", schema).Outcome == v1alpha1.PlacementApplied
			if applied {
				field, _ := rule.Field(after.GroupVersionKind().GroupKind())
				if _, group := field.Read(after); group != "pg-a" || len(placement.Validate(gate.Spec, nil)) > 0 {
					t.Errorf("%q was applied, and has %q", path, group)
				}
				forget(after.Object["spec"].(object), "pg-a")
			}
			if diff := cmp.Diff(before, after); diff != "" {
				t.Errorf("%q changed more than its field:\n%s", path, diff)
			}
		}
	})
}

// forget removes the fields that have a value, and the objects that had nothing else.
func forget(fields object, value string) {
	for name, field := range fields {
		inner, nested := field.(object)
		if nested {
			forget(inner, value)
		}
		if field == value || nested && len(inner) == 0 {
			delete(fields, name)
		}
	}
}
