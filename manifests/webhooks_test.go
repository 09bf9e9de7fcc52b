package manifests

import (
	"cmp"
	"slices"
	"testing"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"
)

const (
	failsClosed = "guard.rollout-gate.io"
	failsOpen   = "guard-open.rollout-gate.io"
)

// request is what the API server matches a webhook against. Its objects are YAML.
type request struct{ resource, operation, user, before, after string }

// asked returns the validating webhooks whose rules and matchConditions take a request.
func asked(t *testing.T, r request) (names []string) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var configuration admissionv1.ValidatingWebhookConfiguration
	for _, object := range render(t, Options{}) {
		if object.GetKind() == "ValidatingWebhookConfiguration" {
			must(runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &configuration))
		}
	}
	var before, after map[string]any
	must(yaml.Unmarshal([]byte(r.before), &before))
	must(yaml.Unmarshal([]byte(r.after), &after))
	variables := map[string]any{"oldObject": before, "object": after, "request": map[string]any{"operation": r.operation, "userInfo": map[string]any{"username": r.user}}}
	env, err := cel.NewEnv(cel.OptionalTypes(), cel.Variable("oldObject", cel.DynType), cel.Variable("object", cel.DynType), cel.Variable("request", cel.DynType))
	must(err)
	unmet := func(condition admissionv1.MatchCondition) bool {
		ast, issues := env.Compile(condition.Expression)
		must(issues.Err())
		program, err := env.Program(ast)
		must(err)
		met, _, err := program.Eval(variables)
		must(err)
		return met.Value() != true
	}
	for _, w := range configuration.Webhooks {
		rule := w.Rules[0]
		if slices.Contains(rule.Resources, r.resource) && slices.Contains(rule.Operations, admissionv1.OperationType(r.operation)) && !slices.ContainsFunc(w.MatchConditions, unmet) {
			names = append(names, w.Name)
		}
	}
	return names
}

func wantAsked(t *testing.T, story string, r request, want string) {
	t.Helper()
	if got := asked(t, r); !slices.Equal(got, slices.DeleteFunc([]string{want}, func(name string) bool { return name == "" })) {
		t.Errorf("%s: %q are asked, want %q", story, got, want)
	}
}

func TestWhichWebhookGetsADeletion(t *testing.T) {
	owned := func(apiVersion, kind string) string {
		return "ownerReferences: [{controller: true, apiVersion: " + apiVersion + ", kind: " + kind + "}]"
	}
	const (
		hold     = ", labels: {rollout-gate.io/in-outage: Hold}"
		allow    = ", labels: {rollout-gate.io/in-outage: Allow}"
		guarded  = `, labels: {rollout-gate.io/guarded: "true"}`
		upToDate = `{type: UpToDate, status: "True", reason: UpToDate}`
		updating = `{type: UpToDate, status: "False", reason: Updating}`
		outdated = `{type: UpToDate, status: "False", reason: NotUpToDate}`
	)
	worker, member := owned("cluster.x-k8s.io/v1beta2", "MachineSet"), owned("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane")
	for story, c := range map[string]struct{ metadata, conditions, user, want string }{
		"at rest":                      {metadata: worker + guarded, conditions: upToDate, want: failsOpen},
		"updating in place":            {metadata: worker + guarded, conditions: updating, want: failsOpen},
		"never seen, and at rest":      {metadata: member, want: failsOpen},
		"in a rollout with no gate":    {metadata: member + allow, conditions: outdated, want: failsOpen},
		"outdated in the outage":       {metadata: member + guarded, conditions: outdated, want: failsClosed},
		"never seen, and outdated":     {metadata: worker, conditions: outdated, want: failsClosed},
		"up to date, but in a rollout": {metadata: worker + hold, conditions: upToDate, want: failsClosed},

		"of Talos":                      {metadata: owned("controlplane.cluster.x-k8s.io/v1alpha3", "TalosControlPlane") + hold, conditions: outdated},
		"of another group's MachineSet": {metadata: owned("machine.openshift.io/v1beta1", "MachineSet"), conditions: outdated},
		"of a MachinePool":              {metadata: owned("cluster.x-k8s.io/v1beta2", "MachinePool"), conditions: upToDate},
		"with no owner":                 {metadata: "name: a", conditions: outdated},
		"overridden in a rollout":       {metadata: worker + hold + ", annotations: {rollout-gate.io/override: disk}"},
		"overridden at rest":            {metadata: worker + guarded + ", annotations: {rollout-gate.io/override: disk}"},
		"with its namespace, at rest":   {metadata: worker + guarded, user: "system:serviceaccount:kube-system:namespace-controller"},
		"with its namespace, in a hold": {metadata: worker + hold, user: "system:serviceaccount:kube-system:namespace-controller"},
	} {
		machine := "{metadata: {" + c.metadata + "}, status: {conditions: [" + c.conditions + "]}}"
		wantAsked(t, story, request{resource: "machines", operation: "DELETE", user: c.user, before: machine}, c.want)
	}
}

func TestOnlyARolloutsLoweringOfAMachineSetNeedsTheServer(t *testing.T) {
	const guardSet = "guard-set.rollout-gate.io"
	for story, c := range map[string]struct{ labels, desired, from, to, available, want string }{
		"a rollout":                       {desired: "3", from: "3", to: "2", want: guardSet},
		"a rollout with no gate":          {desired: "3", from: "3", to: "2", labels: "rollout-gate.io/in-outage: Allow"},
		"the place of a dead Machine":     {desired: "3", from: "3", to: "2", available: "2"},
		"a scale-down":                    {desired: "2", from: "3", to: "2"},
		"a new set that grows":            {desired: "3", from: "1", to: "2"},
		"a write that keeps the size":     {desired: "3", from: "2", to: "2"},
		"a set with no MachineDeployment": {from: "3", to: "2"},
	} {
		set := func(replicas string) string {
			return "{metadata: {labels: {" + c.labels + "}, annotations: {machinedeployment.clusters.x-k8s.io/desired-replicas: '" + c.desired + "'}}, " +
				"spec: {replicas: " + replicas + "}, status: {availableReplicas: " + cmp.Or(c.available, "3") + "}}"
		}
		wantAsked(t, story, request{resource: "machinesets", operation: "UPDATE", before: set(c.from), after: set(c.to)}, c.want)
	}
}

func TestAnOverrideLowersAMachineSetOnceWithoutTheServer(t *testing.T) {
	set := func(replicas, loweredFor string) string {
		return "{metadata: {annotations: {machinedeployment.clusters.x-k8s.io/desired-replicas: '3', rollout-gate.io/lowered-for: '" + loweredFor + "'}}, " +
			"spec: {replicas: " + replicas + "}, status: {availableReplicas: 3}}"
	}
	for story, c := range map[string]struct{ before, after, want string }{
		"the first override":          {"", "a", ""},
		"a second override":           {"a", "b", ""},
		"a rollout after an override": {"a", "a", "guard-set.rollout-gate.io"},
		"a write that drops the note": {"a", "", "guard-set.rollout-gate.io"},
	} {
		wantAsked(t, story, request{resource: "machinesets", operation: "UPDATE", before: set("3", c.before), after: set("2", c.after)}, c.want)
	}
}

func TestAGateThatIsUnchangedNeedsNoServer(t *testing.T) {
	const validate, gate = "validate.rollout-gate.io", "{spec: {clusterName: prod}}"
	wantAsked(t, "a new gate", request{resource: "rolloutgates", operation: "CREATE", after: gate}, validate)
	wantAsked(t, "another spec", request{resource: "rolloutgates", operation: "UPDATE", before: gate, after: "{spec: {clusterName: prod, mode: Audit}}"}, validate)
	wantAsked(t, "another label", request{resource: "rolloutgates", operation: "UPDATE", before: gate, after: "{metadata: {labels: {a: b}}, spec: {clusterName: prod}}"}, "")
}
