package steps

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	kjson "sigs.k8s.io/json"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Whoever may edit a Machine may write anything into its memory.
func FuzzMemory(f *testing.F) {
	for _, text := range []string{
		``, `{}`, `null`, `[]`, `{"passed":true`, `{"passed":true,"steps":7}`, `{"older":null,"steps":{"":null}}`,
		`{"passed":true,"older":{"prod":true},"fromTheFuture":1}`,
		`{"steps":{"afterCreate/g/soak":{"started":"2027-03-01T12:00:00.5+02:00","attempt":2,"retry":true}}}`,
		`{"steps":{"beforeDelete/g/job":{"done":"2027-03-01T12:00:00Z","label":"a/b","made":{"apiVersion":"batch/v1","kind":"Job","namespace":"n","name":"j"}}}}`,
		`{"passed":true,"steps":{"a":{"done":"yesterday"}}}`, `{"steps":{"\ud800":{"failure":"\u001b[2J"}}}`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		object := &metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.StepsAnnotation: text, "other": "kept"}}
		first := Recall(object)
		first.Store(object)
		stored := maps.Clone(object.Annotations)
		if stored["other"] != "kept" {
			t.Errorf("the annotations are now %v", stored)
		}
		if json.Unmarshal([]byte(text), &Memory{}) != nil && len(stored) > 1 {
			t.Errorf("a part of a damaged memory is believed: %v", stored)
		}
		if _, err := json.Marshal(first); err != nil {
			return // A time zone of +24:00 can be read but not written, and the memory then counts as damaged.
		}

		again := Recall(object)
		if again.Proven() != first.Proven() || again.Retrying() != first.Retrying() || again.MadeSomething() != first.MadeSomething() ||
			!again.lastAction().Equal(first.lastAction()) || len(again.Steps) != len(first.Steps) {
			t.Errorf("%+v comes back as %+v", first, again)
		}
		if again.Store(object); !maps.Equal(object.Annotations, stored) {
			t.Errorf("every check would write: %v becomes %v", stored, object.Annotations)
		}

		again.Meet(Arrival{}, []*v1alpha1.RolloutGate{{ObjectMeta: metav1.ObjectMeta{Name: "new"}}})
		if again.Proven() != first.Proven() {
			t.Errorf("a new gate changes whether %s is proven", text)
		}
		again.Note(v1alpha1.StepsVerdict{Status: metav1.ConditionTrue}, nil)
		if again.Store(object); !Recall(object).Passed {
			t.Errorf("a pass is forgotten after %s", text)
		}
	})
}

func FuzzKubeletFields(f *testing.F) {
	for _, fields := range []string{
		``, `{}`, `null`, `[1]`, `{"kind":"KubeletConfiguration"}`, `{"maxPods":"many"}`, `{"maxPods":1e99}`,
		`{"maxPods":110,"readOnlyPort":0,"failSwapOn":false,"rotateCertificates":false}`,
		`{"syncFrequency":"90s","clusterDNS":["a","b"],"tlsCipherSuites":[]}`,
		`{"evictionHard":{"memory.available":"100Mi"},"featureGates":{"A":false},"kubeReserved":{}}`,
		`{"authentication":{"anonymous":{"enabled":false},"webhook":{"cacheTTL":"2m"}}}`,
		`{"registerWithTaints":[{"key":"a","effect":"NoSchedule"}],"memoryThrottlingFactor":0.9}`,
		`{"reservedMemory":[{"numaNode":0,"limits":{"memory":"1Gi"}}]}`,
		`{"reservedMemory":[{"limits":{"":0}}]}`, `{"reservedMemory":[{"limits":{"memory":1e9,"hugepages-2Mi":" 2048Ki"}}]}`,
		`{"logging":{"flushFrequency":"5s"}}`,
		`{"fromTheFuture":{"a":[null,{"b":1}]},"MaxPods":1}`,
	} {
		f.Add([]byte(fields))
	}
	f.Fuzz(func(t *testing.T, fields []byte) {
		step := kubeletConfig{&v1alpha1.KubeletConfigStep{Fields: runtime.RawExtension{Raw: fields}}}
		if errs := step.validate(AfterCreate, field.NewPath("step")); len(errs) > 0 {
			if errs[0].Field != "step.fields" {
				t.Errorf("blames the wrong field: %v", errs)
			}
			return
		}
		wanted := step.wanted()
		if len(wanted) == 0 {
			t.Fatal("accepts a step that checks nothing")
		}
		if problems := differences(nil, wanted, wanted); len(problems) > 0 {
			t.Errorf("a kubelet that reports just these fields fails: %v", problems)
		}
		for key, value := range wanted {
			if _, nested := value.(jsonObject); nested {
				continue
			}
			other := maps.Clone(wanted)
			other[key] = []any{value, "and more"}
			if !slices.ContainsFunc(differences(nil, wanted, other), func(problem string) bool { return strings.HasPrefix(problem, key+" is ") }) {
				t.Errorf("another %s goes unnoticed", key)
			}
		}

		// A kubelet reads the fields into its own type, and reports that. Its YAML reader keeps no number's spelling.
		fields = asJSON(wanted)
		config := &kubeletv1beta1.KubeletConfiguration{}
		if unknown, err := kjson.UnmarshalStrict(fields, config); err != nil || len(unknown) > 0 || strings.Contains(string(fields), "null") {
			return
		}
		var live jsonObject
		if err := json.Unmarshal(asJSON(config), &live); err != nil {
			t.Fatal(err)
		}
		if problems := differences(nil, wanted, live); len(problems) > 0 {
			t.Errorf("a kubelet that was given these fields never passes: %v", problems)
		}
	})
}
