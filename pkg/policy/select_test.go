package policy_test

import (
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

func gateOf(t *testing.T, spec string) *v1alpha1.RolloutGate {
	t.Helper()
	gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet"}}
	if err := yaml.UnmarshalStrict([]byte(spec), &gate.Spec); err != nil {
		t.Fatal(err)
	}
	return gate
}

func TestWhatAGateSelects(t *testing.T) {
	prod := model.Cluster{Namespace: "fleet", Name: "prod", Labels: map[string]string{"tier": "gold"}}
	owners := []model.Owner{
		{Cluster: prod, Kind: v1alpha1.KindKubeadmControlPlane, Traits: model.KubeadmTraits, Name: "cp", Labels: map[string]string{"pool": "general"}},
		{Cluster: prod, Kind: v1alpha1.KindMachineDeployment, Traits: model.DeploymentTraits, Name: "general", Labels: map[string]string{"pool": "general"}},
		{Cluster: prod, Kind: v1alpha1.KindMachineSet, Traits: model.SetTraits, Name: "gpu"},
		{Cluster: model.Cluster{Namespace: "fleet", Name: "dev"}, Kind: v1alpha1.KindMachineDeployment, Traits: model.DeploymentTraits, Name: "dev"},
		{Cluster: model.Cluster{Namespace: "other", Name: "prod", Labels: prod.Labels}, Kind: v1alpha1.KindMachineDeployment, Traits: model.DeploymentTraits, Name: "foreign"},
	}
	for spec, want := range map[string][]string{
		`{clusterName: prod}`:                              {"cp", "general", "gpu"},
		`{clusterName: missing}`:                           nil,
		`{clusterSelector: {}}`:                            {"cp", "general", "gpu", "dev"},
		`{clusterSelector: {matchLabels: {tier: gold}}}`:   {"cp", "general", "gpu"},
		`{clusterName: prod, targets: {controlPlane: {}}}`: {"cp"},
		`{clusterName: prod, targets: {workers: {}}}`:      {"general", "gpu"},
		`{clusterName: prod, targets: {workers: {selector: {matchLabels: {pool: general}}}}}`: {"general"},
	} {
		var got []string
		for _, owner := range owners {
			if policy.Selects(gateOf(t, spec), owner) {
				got = append(got, owner.Name)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s selects %v, want %v", spec, got, want)
		}
	}
}

func TestABadSelectorNamesItsField(t *testing.T) {
	for spec, want := range map[string]string{
		`{clusterSelector: {matchExpressions: [{key: tier, operator: Like}]}}`:        "spec.clusterSelector.matchExpressions[0].operator",
		`{clusterName: a, targets: {workers: {selector: {matchLabels: {"a b": c}}}}}`: "spec.targets.workers.selector.matchLabels",
	} {
		if errs := policy.Validate(gateOf(t, spec).Spec, field.NewPath("spec")); len(errs) != 1 || !strings.HasPrefix(errs[0].Field, want) {
			t.Errorf("%s: got %v, want an error at %s", spec, errs, want)
		}
	}
}
