package placement_test

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

const infrastructure = "infrastructure.cluster.x-k8s.io"

func workers(kind string) model.Owner {
	return model.Owner{
		Cluster: model.Cluster{Namespace: "fleet", Name: "prod"}, Kind: v1alpha1.KindMachineDeployment, Traits: model.DeploymentTraits, Name: "prod-md",
		InfraKind: schema.GroupKind{Group: infrastructure, Kind: kind},
	}
}

func gateWith(name, spec string) v1alpha1.RolloutGate {
	gate := v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name}, Spec: v1alpha1.RolloutGateSpec{ClusterName: "prod"}}
	if err := yaml.UnmarshalStrict([]byte(spec), &gate.Spec); err != nil {
		panic(err)
	}
	return gate
}

func ruleUnder(owner model.Owner, gates ...v1alpha1.RolloutGate) placement.Rule {
	return placement.For(owner, policy.For(owner, gates))
}

func ruleFor(kind, rule string) placement.Rule {
	return ruleUnder(workers(kind), gateWith("prod", `placement: {workers: `+rule+`}`))
}

func TestTheGroupOfANewGeneration(t *testing.T) {
	for _, c := range []struct {
		rule      string
		occupancy placement.Occupancy
		want      string
	}{
		{`{}`, nil, "fleet-prod-md-7"},
		{`{nameTemplate: "{{ .cluster.name }}-{{ .owner.name }}-{{ .generation }}"}`, nil, "prod-prod-md-7"},
		{`{nameTemplate: "{{.cluster.namespace}}.g{{.generation}}"}`, nil, "fleet.g7"},
		{`{groups: [a, b, c]}`, nil, "a"},
		{`{groups: [a, b, c]}`, placement.Occupancy{"a": 1}, "b"},
		{`{groups: [a, b, c]}`, placement.Occupancy{"a": 3, "b": 2, "c": 2}, "b"},
		// These were never accepted, and would keep a Machine from being created.
		{`{groups: ["a b"]}`, nil, "fleet-prod-md-7"},
		{`{nameTemplate: "-{{ .generation }}"}`, nil, "fleet-prod-md-7"},
	} {
		if got := ruleFor("AWSMachine", c.rule).Choose(7, c.occupancy); got != c.want {
			t.Errorf("%s with %v: got %s, want %s", c.rule, c.occupancy, got, c.want)
		}
	}
}

func TestOneGateDecides(t *testing.T) {
	gates := []v1alpha1.RolloutGate{
		gateWith("a-trial", `{mode: Audit, placement: {workers: {groups: [a]}}}`),
		gateWith("b-steps", `{placement: {controlPlane: {groups: [b]}}}`),
		gateWith("c-first", `{placement: {workers: {groups: [c]}}}`),
		gateWith("d-alike", `{placement: {workers: {groups: [c], mode: Hint}}}`),
		gateWith("e-other", `{placement: {workers: {groups: [e]}}}`),
	}
	rule := ruleUnder(workers("AWSMachine"), gates...)
	if got := rule.Choose(1, nil); got != "c" {
		t.Errorf("got the group %s, want c", got)
	}
	for i, overruled := range []bool{true, false, false, false, true} {
		if why := rule.Overrules(&gates[i]); strings.HasPrefix(why, "gate c-first decides") != overruled {
			t.Errorf("gate %s is told %q", gates[i].Name, why)
		}
	}
	if got := ruleUnder(workers("AWSMachine"), gates[:2]...).Choose(1, nil); got != "a" {
		t.Errorf("with only the auditing gate's placement, got the group %s, want a", got)
	}
}

func TestABadPlacementIsRefusedWithFieldAndCause(t *testing.T) {
	for rule, want := range map[string]string{
		`{groups: [a, "b c"]}`:                                    `groups[1]: Invalid value: "b c": is not a valid label value`,
		`{groups: [a, b, a]}`:                                     `groups[2]: Duplicate value`,
		`{nameTemplate: "{{ .cluster }}-{{ .generation }}"}`:      `"{{ .cluster }}" isn't one of`,
		`{nameTemplate: "{{ range 9 }}{{ .generation }}{{end}}"}`: `"{{ range 9 }}" isn't one of`,
		`{nameTemplate: "a-{{ .generation"}`:                      `"{{" isn't one of`,
		`{nameTemplate: "{{ .owner.name }}"}`:                     `must use {{ .generation }}`,
		`{nameTemplate: "a/{{ .generation }}"}`:                   `gives names such as "a/1", which is not a valid label value`,
		`{field: metadata.labels.group}`:                          `field: Invalid value: "metadata.labels.group": must be under spec`,
		`{field: spec}`:                                           `must be field names joined by dots`,
		`{field: "disks[0].group"}`:                               `can't reach into a list`,
		`{field: a..b}`:                                           `must be field names joined by dots`,
		`{field: a.b.c.d.e.f.g.h.i}`:                              `at most 8 fields`,
		`{field: providerID}`:                                     `contract`,

		`{nameTemplate: "` + strings.Repeat("a", 63) + `{{ .generation }}"}`: `no more than 63`,
	} {
		errs := placement.Validate(gateWith("bad", `placement: {workers: `+rule+`}`).Spec, field.NewPath("spec"))
		if len(errs) != 1 || !strings.HasPrefix(errs[0].Field, "spec.placement.workers.") || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("%s: got %v, want %s", rule, errs, want)
		}
	}
	untargeted := gateWith("bad", `{targets: {workers: {}}, placement: {controlPlane: {}, workers: {}}}`)
	if errs := placement.Validate(untargeted.Spec, field.NewPath("spec")); len(errs) != 1 || errs[0].Field != "spec.placement.controlPlane" {
		t.Errorf("got %v, want a refusal of the placement that targets leaves out", errs)
	}
}
