package steps

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

type httpCall struct{ *v1alpha1.HTTPStep }

func (h httpCall) acts() bool { return h.Method == v1alpha1.HTTPMethodPost }

func (h httpCall) callee() callee { return callee{Endpoint: h.Endpoint} }

func (h httpCall) validate(phase Phase, path *field.Path) field.ErrorList {
	return h.callee().validate(phase, path)
}

func (h httpCall) check(ctx context.Context, r *run) result {
	if !h.acts() {
		query := url.Values{}
		for _, fact := range r.facts() {
			query.Set(fact.name, fact.value)
		}
		return h.callee().ask(ctx, r, endpoint.Request{Method: http.MethodGet}, query, judgeLook)
	}

	if !r.begun() {
		return starting()
	}
	// The order is fixed, since an endpoint may compare the bodies that come with one key.
	var members []string
	for _, fact := range r.facts() {
		members = append(members, fmt.Sprintf("%q:%s", fact.name, asJSON(fact.value)))
	}
	body := []byte("{" + strings.Join(members, ",") + "}")
	header := http.Header{"Content-Type": {"application/json"}, "Idempotency-Key": {r.attemptID()}}
	return h.callee().ask(ctx, r, endpoint.Request{Method: http.MethodPost, Header: header, Body: body}, nil, judgeStatus)
}

func judgeLook(answer endpoint.Reply) result {
	// A login page answers 200 too.
	if answer.Elsewhere {
		return unknown("it redirects to another path")
	}
	return judgeStatus(answer)
}

func judgeStatus(answer endpoint.Reply) result {
	if answer.Status/100 == 2 {
		return passes()
	}
	res := failed("the answer is %s, want 2xx", answer.StatusText())
	if !aboutTheMachine(answer.Status) {
		res = unknown("%s", res.why)
	}
	// Other bodies, such as a proxy's error page, change from call to call.
	var explained struct {
		Message string `json:"message"`
	}
	if json.Unmarshal(answer.Body, &explained) == nil && explained.Message != "" {
		res.why += ": " + explained.Message
	}
	return res
}

// aboutTheMachine tells an endpoint's no from its own trouble, for which no Machine should be rebuilt.
func aboutTheMachine(status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusProxyAuthRequired, http.StatusRequestTimeout, http.StatusTooManyRequests:
		return false
	case http.StatusServiceUnavailable:
		return true // It is how health checks say no.
	default:
		return status/100 == 4
	}
}
