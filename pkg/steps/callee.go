package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

const (
	defaultInterval = 10 * time.Second
	minInterval     = time.Second
	maxTimeout      = time.Minute
)

// callee is what an http or prometheus step calls.
type callee struct {
	v1alpha1.Endpoint
	// below is added to the path.
	below string
}

func (e callee) validate(phase Phase, path *field.Path) field.ErrorList {
	if (e.URL == "") == (e.Service == nil) {
		return field.ErrorList{field.Invalid(path, field.OmitValueType{}, "needs exactly one of url and service")}
	}
	errs := validatePositive(e.Timeout, path.Child("timeout"))
	if e.timeout() > maxTimeout {
		errs = append(errs, field.Invalid(path.Child("timeout"), e.timeout().String(), "must be at most 1m"))
	}
	if e.interval() < minInterval {
		errs = append(errs, field.Invalid(path.Child("interval"), e.interval().String(), "must be at least 1s"))
	}
	at := path.Child("url")
	if s := e.Service; s != nil {
		at = path.Child("service", "path")
		if e.SecretName != "" {
			errs = append(errs, field.Forbidden(path.Child("secretName"), "the API server passes no credentials on to a Service"))
		}
		if len(validation.IsDNS1123Label(s.Namespace))+len(validation.IsDNS1123Label(s.Name)) > 0 {
			errs = append(errs, field.Invalid(path.Child("service"), s.Namespace+"/"+s.Name, "isn't the namespace and name of a Service"))
		}
	}
	if _, err := e.sample(phase); err != nil {
		errs = append(errs, field.Invalid(at, field.OmitValueType{}, err.Error()))
	}
	return errs
}

func (e callee) timeout() time.Duration  { return durationOr(e.Timeout, endpoint.DefaultTimeout) }
func (e callee) interval() time.Duration { return durationOr(e.Interval, defaultInterval) }

// sample is the URL with endpoint.Wildcard for each placeholder, and for a Service with a made-up host.
func (e callee) sample(phase Phase) (*url.URL, error) {
	return e.locate("http://service", sampleFacts(phase))
}

// locate returns the URL to call. proxy is where the Service is, if there is one.
func (e callee) locate(proxy string, facts []fact) (*url.URL, error) {
	template := e.URL
	if e.Service != nil {
		if template = cmp.Or(e.Service.Path, "/"); !strings.HasPrefix(template, "/") {
			return nil, errors.New("must begin with /")
		}
		template = proxy + template
	}
	text, err := expand(template, facts, forURL)
	if err != nil {
		return nil, err
	}
	u, err := endpoint.ParseURL(text)
	if err != nil {
		return nil, err
	}
	if _, err := url.ParseQuery(u.RawQuery); err != nil {
		return nil, fmt.Errorf("has a bad query: %w", err)
	}
	if e.below != "" {
		u.Path = cmp.Or(u.Path, "/")
		u = u.JoinPath(e.below)
	}
	return u, nil
}

// ask polls the endpoint. The parameters replace those of the same names in its URL.
// The message of a result that doesn't pass begins with the endpoint's name.
func (e callee) ask(ctx context.Context, r *run, request endpoint.Request, parameters url.Values, judge func(endpoint.Reply) result) result {
	to, err := e.destination(r)
	if err != nil {
		return errored(err)
	}
	query := to.URL.Query()
	maps.Copy(query, parameters)
	to.URL.RawQuery, request.Timeout = query.Encode(), e.timeout()
	name := to.URL.Host
	if e.Service != nil {
		name = fmt.Sprintf("Service %s/%s", e.Service.Namespace, e.Service.Name)
	}

	return r.poll(ctx, e.interval(), func(ctx context.Context) result {
		res := e.askOnce(ctx, r, to, request, judge)
		if !res.passes() {
			res.why = name + ": " + res.why
		}
		return res
	})
}

func (e callee) destination(r *run) (to endpoint.Destination, err error) {
	var proxy string
	if s := e.Service; s != nil {
		port := fmt.Sprintf("%s:%s:%d", strings.ToLower(string(cmp.Or(s.Scheme, v1alpha1.URISchemeHTTP))), s.Name, s.Port)
		if to, err = r.Workload.path("api", "v1", "namespaces", s.Namespace, "services", port, "proxy"); err != nil {
			return to, err
		}
		proxy = to.URL.String()
	}
	if to.URL, err = e.locate(proxy, r.facts()); err != nil {
		return to, fmt.Errorf("the URL is bad for this %s: %w", whose([]Step{r.step}), err)
	}
	if e.Service != nil {
		return to, nil
	}
	return endpoint.Direct(to.URL, &r.engine.AllowedURLs)
}

func (e callee) askOnce(ctx context.Context, r *run, to endpoint.Destination, request endpoint.Request, judge func(endpoint.Reply) result) result {
	if e.SecretName != "" {
		var err error
		if to, err = to.WithSecret(ctx, cmp.Or(r.engine.Live, r.engine.Management), client.ObjectKey{Namespace: r.step.Gate.Namespace, Name: e.SecretName}); err != nil {
			return errored(err)
		}
	}
	answer, err := to.Call(ctx, request)
	if err != nil {
		return errored(err)
	}
	// The API server answers for a Service with no endpoints. Its message is left out, since it has the addresses of Pods.
	var status metav1.Status
	if e.Service != nil && json.Unmarshal(answer.Body, &status) == nil && status.Kind == "Status" && status.Status == metav1.StatusFailure {
		return unknown("the API server can't reach it (%s)", answer.StatusText())
	}
	res := judge(answer)
	res.why = to.Redact(res.why)
	return res
}

// CheckURLs returns the URLs of a gate that can't be allowed, whatever values their placeholders get.
func CheckURLs(allowed *endpoint.AllowedURLs, spec v1alpha1.RolloutGateSpec, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	for _, phase := range phases {
		for i, step := range phase.of(spec) {
			name, k := kindOf(step)
			if u := urlOf(k, phase); u != nil {
				if err := allowed.CheckPattern(u); err != nil {
					errs = append(errs, field.Forbidden(path.Child(string(phase)).Index(i).Child(name, "url"), err.Error()))
				}
			}
		}
	}
	return errs
}

// urlOf returns a sample of the URL that a kind calls. It is nil if the kind calls none, or the URL is invalid.
func urlOf(k kind, phase Phase) *url.URL {
	caller, ok := k.(endpointCaller)
	if !ok || caller.callee().URL == "" {
		return nil
	}
	u, _ := caller.callee().sample(phase) // Validate reports the error.
	return u
}
