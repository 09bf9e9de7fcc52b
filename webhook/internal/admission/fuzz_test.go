package admission

import (
	"bytes"
	"encoding/json"
	"maps"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	clusterctlv1 "sigs.k8s.io/cluster-api/cmd/clusterctl/api/v1alpha3"
	"sigs.k8s.io/controller-runtime/pkg/client"
	kjson "sigs.k8s.io/json"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

func decodes[T any](raw []byte, into *T) bool {
	return kjson.UnmarshalCaseSensitivePreserveInts(raw, into) == nil
}

func FuzzStampMachine(f *testing.F) {
	addEdits(f, `{}`,
		`{"metadata":{"labels":{"rollout-gate.io/generation":"7"}}}`,
		`{"metadata":{"labels":{"rollout-gate.io/generation":"-1","rollout-gate.io/role":"king"}}}`,
		`{"metadata":{"annotations":{"a/b~c":"kept","rollout-gate.io/served":"true"}}}`,
		`{"spec":{"version":"v1.33.0+`+strings.Repeat("long.", 20)+`"}}`, `{"spec":{"version":"+ é"}}`,
		`{"spec":{"providerID":"cloud://a","fromTheFuture":{"a":1}},"status":{"more":true}}`,
		`{"spec":{"readinessGates":[{"conditionType":"Theirs"}]}}`, `{"spec":{"clusterName":"other"}}`)
	f.Fuzz(func(t *testing.T, edit string) {
		newFuzzScene(t).wantStamped("/stamp-machine", newMachineYAML, edit, "readinessGates")
	})
}

func FuzzStampInfraMachine(f *testing.F) {
	addEdits(f, `{}`,
		`{"metadata":{"labels":{"rollout-gate.io/generation":"7"}}}`,
		`{"spec":{"placementGroupName":"theirs"}}`, `{"spec":{"placementGroupName":{"a":1}}}`, `{"spec":{"placementGroupName":""}}`,
		`{"spec":{"providerID":"cloud://a"}}`, `{"spec":{"big":9007199254740993,"small":0.10}}`, `{"kind":"UnknownMachine"}`,
		`{"":{"":9007199254740993,"small":0.00}}`)
	f.Fuzz(func(t *testing.T, edit string) {
		before, after := newFuzzScene(t).wantStamped("/stamp-inframachine", infraMachineYAML, edit, "placementGroupName")
		had, _, _ := unstructured.NestedString(before.Object, "spec", "placementGroupName")
		has, _, _ := unstructured.NestedString(after.Object, "spec", "placementGroupName")
		if has != had && (had != "" || has != after.GetLabels()[v1alpha1.PlacementGroupLabel]) || edit == `{}` && has != "pg-b" {
			t.Errorf("its group goes from %q to %q", had, has)
		}
	})
}

// wantStamped checks that an object is admitted with nothing changed but our own keys and one field of its spec.
func (s fuzzScene) wantStamped(path, object, edit, ourField string) (before, after unstructured.Unstructured) {
	raw := s.edited(object, edit)
	dry, response := s.send(path, "", nil, raw)
	if !dry.Allowed || !response.Allowed || !bytes.Equal(s.patched(raw, dry.Patch), s.patched(raw, response.Patch)) {
		s.Fatalf("a dry run gets %+v, and the create %+v", dry, response)
	}
	stamped := s.patched(raw, response.Patch)
	if !decodes(s.patched(raw, nil), &before.Object) || !decodes(stamped, &after.Object) {
		return before, after
	}
	if !reflect.DeepEqual(theirs(before, ourField), theirs(after, ourField)) {
		s.Errorf("%s becomes %s", raw, stamped)
	}
	for key, value := range after.GetLabels() {
		if value != before.GetLabels()[key] && len(validation.IsValidLabelValue(value)) > 0 {
			s.Errorf("the API server would refuse the label %s=%q", key, value)
		}
	}

	had, has := before.GetLabels()[v1alpha1.GenerationLabel], after.GetLabels()[v1alpha1.GenerationLabel]
	if n, err := strconv.ParseInt(had, 10, 32); has != had && err == nil && n > 0 {
		s.Errorf("its generation goes from %s to %s", had, has)
	}
	if (has != had || edit == `{}`) && (has != "2" || s.record().Spec.LastGeneration != 2) {
		s.Errorf("it gets generation %q, with %+v on record. Warnings: %v", has, s.record().Spec, response.Warnings)
	}
	// Another webhook's change makes the API server ask again, and so does a move.
	if _, again := s.send(path, "", nil, stamped); !bytes.Equal(s.patched(stamped, again.Patch), stamped) {
		s.Errorf("a second call patches %s", again.Patch)
	}
	return before, after
}

// patched applies a response's patch, and sorts the keys.
func (s fuzzScene) patched(raw, patch []byte) []byte {
	if len(patch) > 0 {
		operations, err := jsonpatch.DecodePatch(patch)
		s.must(err)
		raw, err = operations.Apply(raw)
		s.must(err)
	}
	var object map[string]any
	if !decodes(raw, &object) {
		return raw
	}
	sorted, err := json.Marshal(object)
	s.must(err)
	return sorted
}

// theirs leaves out what we may write, and the empty maps that may remain.
func theirs(object unstructured.Unstructured, ourField string) map[string]any {
	fields := object.DeepCopy().Object
	unstructured.RemoveNestedField(fields, "spec", ourField)
	for _, path := range [][]string{{"metadata", "labels"}, {"metadata", "annotations"}, {"spec"}} {
		value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
		entries, isMap := value.(map[string]any)
		maps.DeleteFunc(entries, func(key string, _ any) bool { return strings.HasPrefix(key, "rollout-gate.") })
		if value == nil || isMap && len(entries) == 0 {
			unstructured.RemoveNestedField(fields, path...)
		}
	}
	return fields
}

// The floor holds the only Machine, whatever its annotations say, but for those that exempt it.
func FuzzGuardMachine(f *testing.F) {
	addEdits(f, `{}`, `{"spec":{"clusterName":"gone"}}`, `{"metadata":{"name":"gone"}}`,
		`{"metadata":{"annotations":{"rollout-gate.io/override":"disk"}}}`,
		`{"metadata":{"annotations":{"rollout-gate.io/override":""}}}`,
		`{"metadata":{"annotations":{"clusterctl.cluster.x-k8s.io/delete-for-move":""}}}`,
		`{"metadata":{"annotations":{"cluster.x-k8s.io/delete-machine":"yes","rollout-gate.io/released-at":"2099-01-01T00:00:00Z"}}}`,
		`{"metadata":{"annotations":{"rollout-gate.io/jam-cleared-at":"soon","rollout-gate.io/steps":"{"}}}`)
	f.Fuzz(func(t *testing.T, edit string) {
		s := newFuzzScene(t)
		raw, sent, stored := s.edited(oldMachineYAML, edit), &clusterv1.Machine{}, &clusterv1.Machine{}
		readable := decodes(raw, sent) && !bytes.Equal(raw, []byte("null"))
		s.must(s.client.Get(t.Context(), client.ObjectKey{Namespace: "fleet", Name: "old"}, stored))
		stored.Annotations = sent.Annotations
		s.must(s.client.Update(t.Context(), stored))

		dry, response := s.send("/guard-machine", "Machine", raw, nil)
		if dry.Allowed != response.Allowed || !readable && response.Allowed {
			t.Errorf("a dry run gets %+v, and the deletion %+v", dry, response)
		}
		if _, audited := s.send("/audit-machine", "Machine", raw, nil); !readable && !audited.Allowed {
			t.Errorf("an audit refuses what it can't read: %+v", audited.Result)
		}
		if !readable || sent.GroupVersionKind() != clusterv1.GroupVersion.WithKind("Machine") || client.ObjectKeyFromObject(sent) != client.ObjectKeyFromObject(stored) ||
			sent.Spec.ClusterName != "prod" || !reflect.DeepEqual(sent.OwnerReferences, stored.OwnerReferences) {
			return
		}
		free := sent.Annotations[v1alpha1.OverrideAnnotation] != "" || metav1.HasAnnotation(sent.ObjectMeta, clusterctlv1.DeleteForMoveAnnotation) ||
			metav1.HasAnnotation(sent.ObjectMeta, v1alpha1.AutoscalerRemovingAnnotation)
		if response.Allowed != free {
			t.Fatalf("got %+v, want allowed %t", response, free)
		}
		if requests := s.record().Status.Requests; !free && (len(requests) != 1 || !strings.Contains(response.Result.Message, "0 would be serving, 1 needed")) {
			t.Errorf("denied with %q, and %+v on record", response.Result.Message, requests)
		}
	})
}

// No other version gets past an approval that nobody gave, but by an override that names it.
func FuzzGuardVersion(f *testing.F) {
	addEdits(f, `{}`, `{"metadata":{"name":"other"}}`,
		`{"spec":{"version":"v1.34.0"}}`, `{"spec":{"version":"v1.99.0"}}`, `{"spec":{"version":"1.34"}}`, `{"spec":{"version":"v1.34.0\n\u001b[2J"}}`,
		`{"spec":{"version":"v1.34.0+`+strings.Repeat("x", 300)+`"}}`,
		`{"spec":{"version":"v1.34.0"},"metadata":{"labels":null}}`,
		`{"spec":{"version":"v1.34.0"},"metadata":{"annotations":{"rollout-gate.io/override-version":"v1.34.0: urgent"}}}`,
		`{"spec":{"version":"v1.34.1"},"metadata":{"annotations":{"rollout-gate.io/override-version":"v1.34.10: urgent"}}}`)
	f.Fuzz(func(t *testing.T, edit string) {
		s := newFuzzScene(t)
		before, raw, sent := s.edited(controlPlaneYAML, `{}`), s.edited(controlPlaneYAML, edit), &controlplanev1.KubeadmControlPlane{}
		readable := decodes(raw, sent)
		dry, response := s.send("/guard-version", "KubeadmControlPlane", before, raw)
		if !dry.Allowed || !readable && response.Allowed {
			t.Errorf("a dry run gets %+v, and the write %+v", dry, response)
		}
		if request := s.record().Spec.Upgrade; request != nil && request.Version != sent.Spec.Version {
			t.Errorf("%+v is on record for %q", request, sent.Spec.Version)
		}
		if _, audited := s.send("/audit-version", "KubeadmControlPlane", before, raw); !readable && !audited.Allowed {
			t.Errorf("an audit refuses what it can't read: %+v", audited.Result)
		}
		if _, asCluster := s.send("/guard-version", "Cluster", s.edited(clusterYAML, `{}`), s.edited(clusterYAML, edit)); !asCluster.Allowed && asCluster.Result.Code == http.StatusForbidden {
			t.Errorf("a Cluster with no topology is denied: %+v", asCluster.Result)
		}
		if !readable || sent.Name != "cp" || sent.GroupVersionKind() != controlplanev1.GroupVersion.WithKind("KubeadmControlPlane") {
			return
		}
		named, _, _ := strings.Cut(sent.Annotations[v1alpha1.OverrideVersionAnnotation], ":")
		if same := sent.Spec.Version == "v1.33.0"; same && !response.Allowed || !same && response.Allowed && strings.TrimSpace(named) != sent.Spec.Version {
			t.Errorf("version %q gets %+v", sent.Spec.Version, response)
		}
	})
}

func FuzzValidateGate(f *testing.F) {
	addEdits(f, `{}`,
		`{"spec":{"windows":{"allow":[{"start":"22:00","end":"04:00","timeZone":"Europe/Berln"}]}}}`,
		`{"spec":{"clusterName":null,"clusterSelector":{"matchExpressions":[{"key":"a","operator":"Near"}]}}}`,
		`{"spec":{"minServing":{"controlPlane":"-5%"},"progressDeadline":"0s"}}`,
		`{"spec":{"afterCreate":[{"name":"a"},{"name":"a","soak":{"duration":"-1s"},"approval":{}}]}}`,
		`{"spec":{"afterCreate":[{"name":"a","cel":{"expression":"node.("}},{"name":"b","http":{"url":"{{"}}]}}`,
		`{"spec":{"beforeDelete":[{"name":"a","job":{}},{"name":"b","kubeletConfig":{"fields":[]}},{"name":"c","prometheus":{}}]}}`,
		`{"spec":{"placement":{"workers":{"nameTemplate":"{{ .nope }}"}}}}`)
	f.Fuzz(func(t *testing.T, edit string) {
		s := newFuzzScene(t)
		raw, gate := s.edited(gateYAML, edit), v1alpha1.RolloutGate{}
		_, response := s.send("/validate-rolloutgate", "RolloutGate", nil, raw)
		if !decodes(raw, &gate) || gate.GroupVersionKind() != v1alpha1.GroupVersion.WithKind("RolloutGate") {
			return
		}
		if _, unchanged := s.send("/validate-rolloutgate", "RolloutGate", raw, raw); !unchanged.Allowed {
			t.Errorf("a stored gate can't be labelled: %+v", unchanged.Result)
		}
		if !response.Allowed {
			if edit == `{}` || response.Result.Code != http.StatusUnprocessableEntity || !strings.Contains(response.Result.Message, "spec.") {
				t.Errorf("the refusal names no field that is wrong: %+v", response.Result)
			}
			return
		}

		// The decisions can work with whatever is accepted.
		fleet, err := inventory.Get(t.Context(), s.client, client.ObjectKey{Namespace: "fleet", Name: "prod"})
		s.must(err)
		fleet.Clusters[0].Gates = []v1alpha1.RolloutGate{gate}
		if p := fleet.Clusters[0].Assess(time.Now())[0].Policy; p.BadWindows != nil || p.Floor < 0 || p.Floor > 1 {
			t.Errorf("an accepted gate has the floor %d of 1, and the windows' error is %v", p.Floor, p.BadWindows)
		}
	})
}
