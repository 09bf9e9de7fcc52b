package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	kjson "sigs.k8s.io/json"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

const (
	maxKubeletFields = 8 << 10
	kubeletInterval  = 5 * time.Second
)

// jsonObject is JSON of no fixed shape: a kubelet may be newer than our types.
type jsonObject = map[string]any

type kubeletConfig struct{ *v1alpha1.KubeletConfigStep }

func (k kubeletConfig) validate(phase Phase, path *field.Path) field.ErrorList {
	if errs := onlyIn(phase, path, machinePhases...); len(errs) > 0 {
		return errs
	}
	path = path.Child("fields")
	if len(k.Fields.Raw) > maxKubeletFields {
		return field.ErrorList{field.TooLong(path, "", maxKubeletFields)}
	}
	if len(k.wanted()) == 0 {
		return field.ErrorList{field.Required(path, "give at least one field of a KubeletConfiguration")}
	}
	if err := kjson.UnmarshalCaseSensitivePreserveInts(k.Fields.Raw, &kubeletv1beta1.KubeletConfiguration{}); err != nil {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	return nil
}

func (k kubeletConfig) wanted() jsonObject {
	var fields jsonObject
	if json.Unmarshal(k.Fields.Raw, &fields) != nil {
		return nil
	}
	// A pasted file has these, and only newer kubelets report them.
	delete(fields, "apiVersion")
	delete(fields, "kind")
	return fields
}

func (k kubeletConfig) check(ctx context.Context, r *run) result {
	return r.poll(ctx, kubeletInterval, func(ctx context.Context) result {
		live, err := readConfigz(ctx, r)
		if err != nil {
			return errored(fmt.Errorf("can't read the kubelet's configuration: %w", err))
		}
		return worstOf(failed, differences(nil, k.wanted(), live))
	})
}

func readConfigz(ctx context.Context, r *run) (jsonObject, error) {
	to, err := r.Workload.path("api", "v1", "nodes", r.node.Name, "proxy", "configz")
	if err != nil {
		return nil, err
	}
	reply, err := to.Call(ctx, endpoint.Request{Method: http.MethodGet, Timeout: endpoint.DefaultTimeout})
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK {
		return nil, fmt.Errorf("the answer is %s", reply.StatusText())
	}
	var configz struct {
		Config jsonObject `json:"kubeletconfig"`
	}
	if json.Unmarshal(reply.Body, &configz) != nil || configz.Config == nil {
		return nil, errors.New("the answer has no kubeletconfig")
	}
	return configz.Config, nil
}

// differences lists the wanted fields that the live ones don't match.
func differences(parent []string, wanted, live jsonObject) []string {
	var problems []string
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		path, want := append(slices.Clone(parent), key), wanted[key]
		got, reported := live[key]
		wantObject, nested := want.(jsonObject)
		gotObject, _ := got.(jsonObject)
		switch {
		case nested && len(wantObject) > 0:
			problems = append(problems, differences(path, wantObject, gotObject)...)
		case reported && !matches(want, got):
			problems = append(problems, fmt.Sprintf("%s is %s, want %s", strings.Join(path, "."), asJSON(got), asJSON(want)))
		case !reported && !goesUnreported(path, want):
			problems = append(problems, fmt.Sprintf("%s isn't set, want %s", strings.Join(path, "."), asJSON(want)))
		}
	}
	return problems
}

func matches(wanted, live any) bool {
	switch want := wanted.(type) {
	case jsonObject:
		got, ok := live.(jsonObject)
		return ok && !slices.ContainsFunc(slices.Collect(maps.Keys(want)), func(key string) bool { return !matches(want[key], got[key]) })
	case []any:
		got, ok := live.([]any)
		return ok && slices.EqualFunc(want, got, matches)
	case string:
		got, ok := live.(string)
		a, aErr := time.ParseDuration(want)
		b, bErr := time.ParseDuration(got)
		// A kubelet reports a quantity in its canonical form: 1Gi for 1024Mi.
		quantity, notQuantity := resource.ParseQuantity(strings.TrimSpace(want))
		return ok && (want == got || aErr == nil && bErr == nil && a == b || notQuantity == nil && quantity.String() == got)
	case float64:
		// A quantity may be given as a number, and is reported as text.
		_, text := live.(string)
		return wanted == live || text && matches(string(asJSON(want)), live)
	default:
		return wanted == live
	}
}

// goesUnreported reports whether a kubelet with this value leaves it out, as it does `readOnlyPort: 0`.
// That isn't so for a misspelt field, or for a feature gate that is false.
func goesUnreported(path []string, value any) bool {
	only := jsonObject{}
	if unstructured.SetNestedField(only, value, path...) != nil {
		return false
	}
	config := &kubeletv1beta1.KubeletConfiguration{}
	if runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(only, config, true) != nil {
		return false
	}
	written, err := runtime.DefaultUnstructuredConverter.ToUnstructured(config)
	_, kept, _ := unstructured.NestedFieldNoCopy(written, path...)
	return err == nil && !kept
}

func asJSON(value any) []byte {
	text, _ := json.Marshal(value) // It is a string, or was read from JSON.
	return text
}
