package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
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
	errs := validateOptionalDuration(e.Timeout, path.Child("timeout"))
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

func (e callee) timeout() time.Duration  { return durationOr(e.Timeout, defaultTimeout) }
func (e callee) interval() time.Duration { return durationOr(e.Interval, defaultInterval) }

// sample is the URL with sampleValue for each placeholder, and for a Service with a made-up host.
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
	u, err := parseURL(text)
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

// question is one call of an endpoint, and how to read its answer.
type question struct {
	method string
	// query replaces parameters of the same names in the URL.
	query  url.Values
	header http.Header
	body   []byte
	judge  func(reply) result
}

// ask polls the endpoint. Why it doesn't hold begins with the endpoint's name.
func (e callee) ask(ctx context.Context, r *run, q question) result {
	to, name, err := e.destination(r)
	if err != nil {
		return errored(err)
	}
	query := to.base.Query()
	maps.Copy(query, q.query)
	to.base.RawQuery = query.Encode()

	return r.poll(ctx, e.interval(), func(ctx context.Context) result {
		res := e.askOnce(ctx, r, to, q)
		if !res.passes() {
			res.why = name + ": " + res.why
		}
		return res
	})
}

func (e callee) destination(r *run) (to destination, name string, err error) {
	var proxy string
	if s := e.Service; s != nil {
		port := fmt.Sprintf("%s:%s:%d", strings.ToLower(string(cmp.Or(s.Scheme, v1alpha1.URISchemeHTTP))), s.Name, s.Port)
		if to, err = throughAPIServer(r.Workload.Config, "api", "v1", "namespaces", s.Namespace, "services", port, "proxy"); err != nil {
			return to, "", err
		}
		proxy, name = to.base.String(), fmt.Sprintf("Service %s/%s", s.Namespace, s.Name)
	}
	if to.base, err = e.locate(proxy, r.subject().facts()); err != nil {
		return to, "", fmt.Errorf("the URL is bad for this %s: %w", holder([]Step{r.step}), err)
	}
	if e.Service != nil {
		return to, name, nil
	}
	if to.allows = r.engine.AllowedURLs.allows; !to.allows(to.base) {
		return to, "", notAllowed(to.base)
	}
	return to, to.base.Host, nil
}

func (e callee) askOnce(ctx context.Context, r *run, to destination, q question) result {
	header := http.Header{}
	maps.Copy(header, q.header)
	var creds credentials
	if e.Service == nil {
		var err error
		if creds, err = readCredentials(ctx, r, e.SecretName); err != nil {
			return errored(err)
		}
		to = creds.applyTo(to, header)
	}

	answer, err := to.call(ctx, request{method: q.method, url: to.base, header: header, body: q.body, timeout: e.timeout()})
	if err != nil {
		return errored(err)
	}
	// Such as a Service with no endpoints. The API server's words carry the addresses of Pods.
	var status metav1.Status
	if e.Service != nil && json.Unmarshal(answer.body, &status) == nil && status.Kind == "Status" && status.Status == metav1.StatusFailure {
		return unknown("the API server can't reach it (%s)", answer.statusText())
	}
	res := q.judge(answer)
	res.why = creds.redact(res.why)
	return res
}
