package addons

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const (
	account = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: proxy, namespace: sys}\n"
	daemons = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata:\n  name: proxy-${KUBERNETES_VERSION_NAME}\n  namespace: sys\n"
	asJSON  = `{"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "proxy", "namespace": "sys"}}`
)

var renderer = Renderer{
	Cluster:    &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"}},
	Namespaced: func(kind schema.GroupVersionKind) (bool, error) { return kind.Kind != "Namespace", nil },
}

func parsed[T any](t *testing.T, text string) (value T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func render(text, version string) ([]*Object, error) {
	manifests, err := Manifests(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "cm"}, Data: map[string]string{"a.yaml": text}}, nil)
	if err != nil {
		return nil, err
	}
	return renderer.Render(v1alpha1.Addon{Name: "proxy", Values: map[string]v1alpha1.AddonValue{"TAG": "1.2"}}, manifests, version)
}

// outcome lists the objects, or gives the error.
func outcome(objects []*Object, err error) string {
	if err != nil {
		return err.Error()
	}
	var refs []string
	for _, object := range objects {
		refs = append(refs, object.Ref().String())
	}
	return strings.Join(refs, ", ")
}

func savedManifests() map[string]string {
	const one, both = "ServiceAccount sys/proxy", "ServiceAccount sys/proxy, DaemonSet sys/proxy-v1-34-0"
	const in = "a.yaml of ConfigMap cm: "
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(account)
	return map[string]string{
		daemons + "---\n" + account: both,
		"---\n# nothing\n---\n" + account + "--- # next\n" + daemons + "---\n": both,
		"\ufeff" + strings.ReplaceAll(account+"---\n"+daemons, "\n", "\r\n"):   both,
		utf16:             one,
		"\ufeff" + asJSON: one,
		asJSON + "\n" + strings.Replace(asJSON, "proxy", "dns", 1):                              one + ", ServiceAccount sys/dns",
		`{"apiVersion": "v1", "kind": "List", "items": [` + asJSON + `]}`:                       one,
		"{apiVersion: v1, kind: Secret, metadata: {name: s}}":                                   "Secret default/s",
		account + "---\n{apiVersion: v1, kind: Namespace, metadata: {name: sys, namespace: x}}": "Namespace sys, " + one,

		"# all gone\n":              "its manifests have no object",
		account + "---\n" + account: "its manifests have ServiceAccount sys/proxy twice",
		account + "---\njust text":  in + "document 2: it isn't an object",
		account + "\x00" + daemons:  in + "document 1: error converting YAML to JSON: yaml: control characters are not allowed",
		"{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: 7}}": in + "document 1: the namespace of s isn't a string",
		"kind: Secret": in + "document 1: an object needs an apiVersion and a kind",
		"{apiVersion: v1, kind: Secret, metadata: {generateName: s}}":    in + "document 1: a Secret has no name",
		"{apiVersion: v1, kind: Secret, metadata: {name: a/b}}":          "Secret default/a/b: its name and namespace may not contain '/'",
		daemons + "  labels: {a: 1}":                                     "DaemonSet sys/proxy-v1-34-0: metadata.labels must be a map of strings",
		daemons + "  labels:\n":                                          "DaemonSet sys/proxy-v1-34-0",
		"{apiVersion: apps/v1, kind: Deployment, metadata: {name: dns}}": "Deployment default/dns: each version needs its own, so put ${KUBERNETES_VERSION_NAME} in its name",
		"{apiVersion: batch/v1, kind: Job, metadata: {name: '${KUBERNETES_VERSION_NAME}'}, spec: {ttlSecondsAfterFinished: 0}}": "Job default/v1-34-0: " +
			"leave out ttlSecondsAfterFinished: the Job would be created and run again each time that it expires",
		daemons + "spec: {template: {spec: {nodeSelector: {" + v1alpha1.NodeVersionLabel + ": v1.33.2}}}}": "DaemonSet sys/proxy-v1-34-0: " +
			"its nodeSelector is for v1.33.2, not v1.34.0: leave that out, or use ${KUBERNETES_VERSION_LABEL}",
	}
}

func TestManifestsAreReadAsPeopleSaveThem(t *testing.T) {
	for text, want := range savedManifests() {
		if got := outcome(render(text, "v1.34.0")); got != want {
			t.Errorf("%q gives\n%s\nnot\n%s", text, got, want)
		}
	}
}

func TestAnExportedObjectIsAimedAndMarked(t *testing.T) {
	objects, err := render(daemons+"  uid: u\n  resourceVersion: '7'\nspec: {template: {spec: {nodeSelector: {os: linux}}}}\nstatus: {numberReady: 3}", "v1.34.0+Vendor.1")
	if err != nil {
		t.Fatal(err)
	}
	want := parsed[unstructured.Unstructured](t, `
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: proxy-v1-34-0-vendor-1
  namespace: sys
  labels: {rollout-gate.io/addon: proxy, rollout-gate.io/addon-version: v1.34.0_Vendor.1}
  annotations:
    rollout-gate.io/addon-base-name: proxy
    rollout-gate.io/addon-object: DaemonSet sys/proxy-v1-34-0-vendor-1
    rollout-gate.io/addon-digest: "`+objects[0].digest()+`"
spec: {template: {spec: {nodeSelector: {os: linux, rollout-gate.node.cluster.x-k8s.io/kubernetes-version: v1.34.0_Vendor.1}}}}`)
	if diff := cmp.Diff(want.Object, objects[0].Object); diff != "" {
		t.Error(diff)
	}
	if want.SetName("a-copy"); Ours(&want) {
		t.Error("a copy of our object is taken for ours")
	}
}

var substitutions = map[string]string{
	"${A} ${ A } ${A#v} ${A%.*} ${A//./-} ${A^^}":       "v1.2 v1.2 1.2 v1 v1-2 V1.2",
	"${B:=x} ${B:-${A}} ${A:=${B}} [${B:=}] [${EMPTY}]": "x v1.2 v1.2 [] []",
	"$${A} $${B":               "${A} ${B",
	"${C} ${B/x/y} ${D:=${E}}": "no value for B, C, E",
	"a\n${A\n}":                `line 2: "${A": missing closing brace; write $${ for a literal ${`,
	"${}":                      `line 1: "${}": unable to parse variable name; write $${ for a literal ${`,
	"${A:2:-1}":                `line 1: "${A:2:-1}": bad substitution; write $${ for a literal ${`,
	"${B:?set it}":             `line 1: "${B:?set it}": :? isn't supported; write $${ for a literal ${`,
	"${A//1/${A}}":             `line 1: "${A//1/${A}}": only a default may contain another variable; write $${ for a literal ${`,
	`$(NODE_NAME) $$(X) $A $$ {$ENV} ^a\.b$ \\ {{ $x }} é$`: `$(NODE_NAME) $$(X) $A $$ {$ENV} ^a\.b$ \\ {{ $x }} é$`,
}

func TestVariablesAreFilledInAndOtherDollarsSurvive(t *testing.T) {
	for text, want := range substitutions {
		got, err := substitute(text, map[string]string{"A": "v1.2", "EMPTY": ""})
		if err != nil {
			got = err.Error()
		}
		if got != want {
			t.Errorf("%q gives\n%s\nnot\n%s", text, got, want)
		}
	}
}

func TestTheMostExactVersionGivesAValue(t *testing.T) {
	addon := parsed[v1alpha1.Addon](t, `
values: {TAG: any}
versions:
- {version: v1.34.1+b.1, values: {TAG: build}}
- {version: v1.34.1, values: {TAG: patch}}
- {version: v1.34, values: {TAG: minor}}
- {version: v1.3, values: {TAG: ancient}}`)
	for version, want := range map[string]string{"v1.33.0": "any", "v1.34.10": "minor", "v1.34.1": "patch", "v1.34.1+b.2": "patch", "v1.34.1+b.1": "build"} {
		if got := variables(addon, renderer.Cluster, version)["TAG"]; got != want {
			t.Errorf("%s gets %s, not %s", version, got, want)
		}
	}
}

func TestOnlyTheNamedKeysAreRead(t *testing.T) {
	configMap := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "cm"},
		Data:       map[string]string{"README": "prose"}, BinaryData: map[string][]byte{"a.yaml": []byte(account)},
	}
	if got, err := Manifests(configMap, []string{"a.yaml"}); err != nil || len(got) != 1 || got[0].Text != account {
		t.Errorf("got %v, %v", got, err)
	}
	if _, err := Manifests(configMap, []string{"b.yaml"}); err == nil || err.Error() != "ConfigMap cm has no key b.yaml" {
		t.Errorf("got %v", err)
	}
}

func TestABadAddonIsRefusedWithFieldAndCause(t *testing.T) {
	for addon, want := range map[string]string{
		`configMaps: [{name: other/cm}]`:                                "spec.addons[0].configMaps[0].name: Invalid value",
		`configMaps: [{name: cm, keys: [a b]}]`:                         "spec.addons[0].configMaps[0].keys[0]: Invalid value",
		`values: {a-b: x}`:                                              `spec.addons[0].values: Invalid value: "a-b": a variable's name`,
		`versions: [{version: v1.34, values: {KUBERNETES_VERSION: x}}]`: "spec.addons[0].versions[0].values[KUBERNETES_VERSION]: Forbidden: the server sets",
	} {
		errs := Validate(parsed[v1alpha1.RolloutGateSpec](t, "addons: [{name: a, "+addon+"}]"), field.NewPath("spec"))
		if len(errs) != 1 || !strings.HasPrefix(errs[0].Error(), want) {
			t.Errorf("%s gives %v, not %s", addon, errs, want)
		}
	}
}

// FuzzRender requires that whatever renders is ours, renders the same again, and runs Pods only on its own version's Nodes.
func FuzzRender(f *testing.F) {
	for text := range savedManifests() {
		f.Add(text, "v1.34.0")
	}
	for text := range substitutions {
		f.Add(daemons+"note: |\n  "+text, "v1.34.0-rc.1+b.2")
	}
	f.Add(daemons, "v1.34.0\nkind: Pod")
	f.Fuzz(func(t *testing.T, text, version string) {
		if same, err := substitute(text, nil); !strings.Contains(text, "${") && (err != nil || same != text) {
			t.Fatalf("text with no variable became %q, %v", same, err)
		}
		objects, err := render(text, version)
		if err != nil {
			return
		}
		again, err := render(text, version)
		if err != nil || len(again) != len(objects) {
			t.Fatalf("the second time gives %s", outcome(again, err))
		}
		for i, object := range objects {
			if !Ours(object.Unstructured) || !object.InPlace(again[i].Unstructured) {
				t.Errorf("%s wouldn't be known again", object.Ref())
			}
			if path := podSpecs[object.Ref().GroupKind()]; path != nil {
				spec, _, _ := unstructured.NestedMap(object.Object, path...)
				if aimed, _, _ := unstructured.NestedString(spec, "nodeSelector", v1alpha1.NodeVersionLabel); aimed == "" || aimed != names.VersionLabel(version) {
					t.Errorf("%s is aimed at %q", object.Ref(), aimed)
				}
			}
		}
	})
}
