package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	prommodel "github.com/prometheus/common/model"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

const (
	// infoPrefix begins a remark on the query's style. Thanos, and Prometheus before 2.54, list those among the warnings.
	infoPrefix = "PromQL info:"
	// tenantHeader is that of Mimir and Cortex.
	tenantHeader = "X-Scope-OrgID"
)

var operators = map[v1alpha1.ComparisonOperator]struct {
	words string
	meets func(got, limit float64) bool
}{
	v1alpha1.ComparisonLessThan:    {"less than", func(got, limit float64) bool { return got < limit }},
	v1alpha1.ComparisonAtMost:      {"at most", func(got, limit float64) bool { return got <= limit }},
	v1alpha1.ComparisonEqual:       {"exactly", func(got, limit float64) bool { return got == limit }},
	v1alpha1.ComparisonNotEqual:    {"anything but", func(got, limit float64) bool { return got != limit }},
	v1alpha1.ComparisonAtLeast:     {"at least", func(got, limit float64) bool { return got >= limit }},
	v1alpha1.ComparisonGreaterThan: {"more than", func(got, limit float64) bool { return got > limit }},
}

type prometheus struct{ *v1alpha1.PrometheusStep }

func (p prometheus) callee() callee { return callee{Endpoint: p.Endpoint, below: "api/v1/query"} }

func (p prometheus) validate(phase Phase, path *field.Path) field.ErrorList {
	errs := p.callee().validate(phase, path)
	if _, err := expand(p.Query, sampleFacts(phase), forPromQL); err != nil {
		errs = append(errs, field.Invalid(path.Child("query"), p.Query, err.Error()))
	}
	if _, known := operators[p.Condition.Operator]; !known {
		errs = append(errs, field.NotSupported(path.Child("condition", "operator"), p.Condition.Operator, slices.Sorted(maps.Keys(operators))))
	}
	if limit, err := strconv.ParseFloat(p.Condition.Value, 64); err != nil || math.IsNaN(limit) {
		errs = append(errs, field.Invalid(path.Child("condition", "value"), p.Condition.Value, "must be a number"))
	}
	return errs
}

func (p prometheus) check(ctx context.Context, r *run) result {
	query, err := expand(p.Query, r.facts(), forPromQL)
	if err != nil {
		return errored(err)
	}
	header := http.Header{}
	if p.Tenant != "" {
		header.Set(tenantHeader, p.Tenant)
	}
	return p.callee().ask(ctx, r, endpoint.Request{Method: http.MethodGet, Header: header}, url.Values{"query": {query}}, p.judge)
}

func (p prometheus) judge(answer endpoint.Reply) result {
	var envelope queryAnswer
	parsed := json.Unmarshal(answer.Body, &envelope) == nil
	switch {
	case parsed && envelope.Status == "error":
		return unknown("the query failed (%s): %s", envelope.ErrorType, envelope.Error)
	case answer.Status != http.StatusOK:
		return unknown("the answer is %s", answer.StatusText())
	case !parsed || envelope.Status != "success":
		return unknown("the answer isn't a Prometheus query result")
	}
	all, err := envelope.series()
	if err != nil {
		return errored(err)
	}
	// A missing series may hide a failure, or make a count too low, so such a result neither passes nor fails.
	if envelope.IsPartial {
		return unknown("the result is partial")
	}
	for _, warning := range envelope.Warnings {
		if !strings.HasPrefix(warning, infoPrefix) {
			return unknown("the result comes with a warning: %s", warning)
		}
	}
	return p.judgeSeries(all)
}

func (p prometheus) judgeSeries(all []series) result {
	operator := operators[p.Condition.Operator]
	limit, _ := strconv.ParseFloat(p.Condition.Value, 64) // It was validated.
	wanted := fmt.Sprintf("want %s %s", operator.words, p.Condition.Value)
	switch {
	case len(all) > 0:
	case p.EmptyResult == v1alpha1.EmptyResultPass:
		return passes()
	case p.EmptyResult == v1alpha1.EmptyResultFail:
		return failed("the result is empty, %s", wanted)
	default:
		return unknown("the result is empty, %s", wanted)
	}

	slices.SortFunc(all, func(a, b series) int { return cmp.Compare(a.name, b.name) })
	var problems []string
	for _, s := range all {
		if math.IsNaN(s.value) || operator.meets(s.value, limit) {
			continue
		}
		// Fewer digits change less often, but mustn't seem to meet the condition.
		shown, _ := strconv.ParseFloat(strconv.FormatFloat(s.value, 'g', 2, 64), 64)
		if operator.meets(shown, limit) || s.value == math.Trunc(s.value) {
			shown = s.value
		}
		problems = append(problems, s.got(shown)+", "+wanted)
	}
	if i := slices.IndexFunc(all, func(s series) bool { return math.IsNaN(s.value) }); i >= 0 && len(problems) == 0 {
		return unknown("%s, %s", all[i].got(math.NaN()), wanted)
	}
	res := worstOf(failed, problems)
	res.drifts = !res.passes()
	return res
}

// queryAnswer is the answer of /api/v1/query. Prometheus's own client would read a reply of any
// size, and its types take a missing value for 0.
type queryAnswer struct {
	Status    string `json:"status"`
	ErrorType string `json:"errorType"`
	Error     string `json:"error"`
	// Thanos and remote read say in Warnings that data is missing, and VictoriaMetrics in IsPartial.
	Warnings  []string `json:"warnings"`
	IsPartial bool     `json:"isPartial"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

type series struct {
	// name is empty for a value with no labels.
	name  string
	value float64
}

func (s series) got(value float64) string {
	if s.name == "" {
		return fmt.Sprint("got ", prommodel.SampleValue(value))
	}
	return fmt.Sprintf("got %s for %s", prommodel.SampleValue(value), s.name)
}

func (a queryAnswer) series() ([]series, error) {
	type sample struct {
		Metric prommodel.Metric `json:"metric"`
		// Value is a time and a number.
		Value []json.RawMessage `json:"value"`
	}
	var samples []sample
	var err error
	switch a.Data.ResultType {
	case prommodel.ValVector.String():
		err = json.Unmarshal(a.Data.Result, &samples)
	case prommodel.ValScalar.String():
		samples = make([]sample, 1)
		err = json.Unmarshal(a.Data.Result, &samples[0].Value)
	default:
		return nil, fmt.Errorf("the result is of type %q, not a vector or a scalar", a.Data.ResultType)
	}
	if err != nil {
		return nil, errors.New("the answer isn't a Prometheus query result")
	}

	all := make([]series, len(samples))
	for i, s := range samples {
		if len(s.Metric) > 0 {
			all[i].name = s.Metric.String()
		}
		var value prommodel.SampleValue
		if len(s.Value) != 2 || value.UnmarshalJSON(s.Value[1]) != nil {
			return nil, fmt.Errorf("%s isn't a number", cmp.Or(all[i].name, "the result"))
		}
		all[i].value = float64(value)
	}
	return all, nil
}
