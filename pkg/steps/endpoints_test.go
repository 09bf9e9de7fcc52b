package steps

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

func redirecting(status int, to string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", to)
		w.WriteHeader(status)
	}
}

func TestAURLThatIsNotAllowedIsNotCalledAndTheGateSaysSo(t *testing.T) {
	l := serve(t, answering(200, ""))
	refusal := l.URL + "/test isn't allowed by the server's --allow-url"
	s := askScene(t, "http", fmt.Sprintf("url: '%s/test?key=hunter2'", l.URL), l.URL+"/prod")
	s.want("Unknown ask: " + refusal)
	wantEqual(t, l.count(), 0)
	wantEqual(t, fmt.Sprint(CheckURLs(&s.engine.AllowedURLs, s.gates[0].Spec, field.NewPath("spec"))), "[spec.afterCreate[0].http.url: Forbidden: "+refusal+"]")

	// Only a Machine shows whether this one is.
	s = askScene(t, "http", fmt.Sprintf("url: '%s/{{ .cluster.name }}'", l.URL), l.URL+"/prod")
	wantEqual(t, len(CheckURLs(&s.engine.AllowedURLs, s.gates[0].Spec, field.NewPath("spec"))), 0)
	s.want("True")
	s.target.Cluster.Name = "test"
	s.want("Unknown ask: " + refusal)
}

func TestRedirectsStayWithinWhatIsAllowed(t *testing.T) {
	other := serve(t, answering(200, ""))
	for name, c := range map[string]struct {
		method   string
		redirect http.HandlerFunc
		want     string
		calls    int
	}{
		"to an allowed URL": {"GET", redirecting(302, other.URL+"/ok/nodes/"), "True", 1},
		"to a login page":   {"GET", redirecting(302, other.URL+"/ok/login"), "Unknown it redirects to another path", 1},
		"a POST that stays": {"POST", redirecting(307, other.URL+"/ok"), "True", 1},
		"to another path":   {"GET", redirecting(302, other.URL+"/ok/../admin"), "Unknown it redirects to a URL that isn't allowed", 0},
		"a POST to a GET":   {"POST", redirecting(302, other.URL+"/ok"), "Unknown it redirects the POST to a GET", 0},
		"round and round":   {"GET", redirecting(302, "/"), "Unknown it redirects too often", 0},
	} {
		t.Run(name, func(t *testing.T) {
			l, before := serve(t, c.redirect), other.count()
			s := askScene(t, "http", fmt.Sprintf("url: '%s', method: %s, secretName: creds", l.URL+"/ok/nodes", c.method), l.URL, other.URL+"/ok")
			s.put(optedIn(map[string]string{"token": "hunter2"}))
			if c.method == "POST" {
				s.begin("ask")
			}
			s.want(l.says(c.want))
			wantEqual(t, l.last().Header.Get("Authorization"), "Bearer hunter2")
			wantEqual(t, other.count()-before, c.calls)
			if c.calls > 0 {
				wantEqual(t, other.last().Header.Get("Authorization")+other.last().Referer(), "")
			}
		})
	}
}

func TestAServiceIsCalledOnlyThroughItsOwnProxy(t *testing.T) {
	const proxy = "/api/v1/namespaces/shop/services/https:web:8443/proxy"
	other := serve(t, answering(200, ""))
	s := askScene(t, "http", "service: {namespace: shop, name: web, port: 8443, scheme: HTTPS, path: '/id/{{ .machine.providerID }}?id={{.machine.providerID}}'}", other.URL)
	api := s.apiServer(inTurn(answering(200, ""), redirecting(302, other.URL), answering(503, `{"kind": "Status", "status": "Failure"}`)))

	s.want("Unknown ask: the URL is bad for this Machine: {{ .machine.providerID }} has no value")
	for _, s.target.Machine.Spec.ProviderID = range []string{"..", "../../../secrets", "%2e%2e"} {
		s.want("Unknown ask: the URL is bad for this Machine: must have no . or .. in its path")
	}
	wantEqual(t, api.count(), 0)

	s.target.Machine.Spec.ProviderID = "a/b c?d=e&f#g"
	s.want("True")
	wantEqual(t, api.last().URL.EscapedPath(), proxy+"/id/a%2Fb%20c%3Fd%3De%26f%23g")
	wantEqual(t, api.last().URL.Query().Get("id"), "a/b c?d=e&f#g")

	s.want("Unknown ask: Service shop/web: the answer is 302 Found, want 2xx")
	wantEqual(t, other.count(), 0)
	s.want("Unknown ask: Service shop/web: the API server can't reach it (503 Service Unavailable)")
}

func TestBadFieldsOfStepsThatCallOutAreRefused(t *testing.T) {
	const u, service, condition = "url: 'https://a.example'", "service: {namespace: a, name: b, port: 80", "condition: {operator: Equal, value: '1'}"
	const pod = "template: {spec: {containers: [{name: c, image: i}]}}"
	for step, want := range map[string]string{
		"http: {}":                 "http: Invalid value: needs exactly one of url and service",
		"http: {url: 'a.example'}": "http.url: Invalid value: must begin with http:// or https://",
		"http: {url: 'https://me:hunter2@a.example'}":            "http.url: Invalid value: must have no user or password",
		"http: {url: 'https://{{ .node.ip }}/'}":                 "http.url: Invalid value: must be a URL, with placeholders only in its path",
		"http: {url: 'https://a.example/{{ .node }}'}":           "http.url: Invalid value: {{ .node }} isn't a placeholder",
		"http: {url: 'https://a.example/{{ .phase'}":             "http.url: Invalid value: {{ .phase isn't a placeholder",
		"http: {url: 'https://a.example/?a=%zz'}":                "http.url: Invalid value: has a bad query",
		"http: {" + u + ", timeout: 2m}":                         `http.timeout: Invalid value: "2m0s": must be at most 1m`,
		"http: {" + u + ", interval: 10ms}":                      `http.interval: Invalid value: "10ms": must be at least 1s`,
		"http: {" + service + ", path: x}}":                      "http.service.path: Invalid value: must begin with /",
		"http: {" + service + ", path: /%2e%2e/x}}":              "http.service.path: Invalid value: must have no . or ..",
		"http: {" + service + "}, secretName: s}":                "http.secretName: Forbidden",
		"http: {service: {namespace: a, name: b/c}}":             "http.service: Invalid value",
		"prometheus: {" + u + ", query: up}":                     "prometheus.condition.operator: Unsupported value",
		"job: {spec: {}}":                                        "job.spec.template.spec.containers: Required value",
		"job: {spec: {backofLimit: 1, " + pod + "}}":             `job.spec: Invalid value: unknown field "backofLimit"`,
		"job: {spec: {ttlSecondsAfterFinished: 0, " + pod + "}}": "job.spec.ttlSecondsAfterFinished: Forbidden",
		"kubeletConfig: {fields: {}}":                            "kubeletConfig.fields: Required value",
		"kubeletConfig: {fields: {syncFrequency: soon}}":         `kubeletConfig.fields: Invalid value: time: invalid duration "soon"`,
		"loadBalancer: {maxSilence: 0s}":                         `loadBalancer.maxSilence: Invalid value: "0s": must be above zero`,
		"workloads: {}":                                          "workloads: Forbidden: means nothing in afterCreate",

		"prometheus: {" + u + ", query: 'up{a=\"b\"} > {{ .generation }}', " + condition + "}": `{{ .generation }} must be inside a "quoted string"`,
	} {
		got := fmt.Sprint(Validate(specFrom(t, "afterCreate: [{name: a, "+step+"}]"), field.NewPath("spec")))
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s:\ngot  %s\nwant %s", step, got, want)
		}
	}
}
