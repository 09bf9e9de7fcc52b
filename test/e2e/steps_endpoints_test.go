package e2e

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

const endpointToken = "s3cret-of-the-endpoint"

// outside is a story's part of the shared endpoints. Each route says no until the story opens it.
type outside struct {
	s    *story
	path string

	mu   sync.Mutex
	open map[string]bool
	// calls has by route what each call was about, and keys the idempotency keys.
	calls map[string][]string
	keys  map[string]bool
	// hanging counts the calls of the route "hang" that are under way.
	hanging int
}

func newOutside(s *story) *outside {
	o := &outside{s: s, path: allowedPath + "/" + s.cluster.Namespace, open: map[string]bool{}, calls: map[string][]string{}, keys: map[string]bool{}}
	shared.routes.Handle(o.path+"/", http.StripPrefix(o.path+"/", o))
	return o
}

func (o *outside) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "Bearer "+endpointToken {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	route, query := r.URL.Path, r.URL.Query()
	about := struct{ Phase, Cluster, Owner, Machine, Node, Generation string }{
		query.Get("phase"), query.Get("cluster"), query.Get("owner"), query.Get("machine"), query.Get("node"), query.Get("generation"),
	}
	if r.Method == http.MethodPost && json.NewDecoder(r.Body).Decode(&about) == nil {
		o.keys[r.Header.Get("Idempotency-Key")] = true
	}
	o.calls[route] = append(o.calls[route], fmt.Sprint(about))

	switch {
	case route == "hang":
		o.hanging++
		o.mu.Unlock()
		select {
		case <-r.Context().Done():
		case <-o.s.t.Context().Done():
		}
		o.mu.Lock()
		o.hanging--
	case route == "api/v1/query":
		value := map[bool]string{true: "0", false: "0.5"}[o.open[query.Get("query")]]
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [{"metric": {}, "value": [1, %q]}]}}`, value)
	case !o.open[route]:
		w.WriteHeader(http.StatusConflict)
		fmt.Fprintf(w, `{"message": "not yet, %s"}`, r.Header.Get("Authorization"))
	}
}

func (o *outside) allow(routeOrQuery string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.open[routeOrQuery] = true
}

func (o *outside) waitFor(what string, check func() error) {
	o.s.t.Helper()
	o.s.eventually(what, func(context.Context) error { return o.locked(check) })
}

func (o *outside) locked(check func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return check()
}

func (o *outside) endpoint(route string) v1alpha1.Endpoint {
	return v1alpha1.Endpoint{
		URL: shared.endpoints.URL + o.path + "/" + route, SecretName: "endpoint",
		Interval: &metav1.Duration{Duration: time.Second}, Timeout: &metav1.Duration{Duration: time.Minute},
	}
}

// createSecret leaves out the label that opts it in.
func (o *outside) createSecret() (optIn func()) {
	o.s.t.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: o.s.cluster.Namespace, Name: "endpoint"}, Data: map[string][]byte{
		"token":  []byte(endpointToken),
		"ca.crt": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: shared.endpoints.Certificate().Raw}),
	}}
	o.s.must(o.s.client.Create(o.s.t.Context(), secret))
	return func() {
		secret.Labels = map[string]string{v1alpha1.CredentialsLabel: "true"}
		o.s.must(o.s.client.Update(o.s.t.Context(), secret))
	}
}

func TestStepsEndpointsHoldAndReleaseARolloutWhileAnotherHangs(t *testing.T) {
	t.Parallel()
	s, stuck := create(t, fixture.Workers("md", 1)), create(t)
	s.waitReady()
	stuck.waitReady()
	host := strings.TrimPrefix(shared.endpoints.URL, "https://")

	// One Cluster's gate names a URL that only begins like the allowed one.
	slow := newOutside(stuck)
	slow.createSecret()()
	gate := stuck.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.AfterCreate = []v1alpha1.Step{{Name: "ask", HTTP: &v1alpha1.HTTPStep{Endpoint: v1alpha1.Endpoint{URL: shared.endpoints.URL + allowedPath + "-not"}}}}
	})
	waiting, refusal := stuck.controlPlane().allStepped()[0], gate.Spec.AfterCreate[0].HTTP.URL+" isn't allowed by the server's --allow-url"
	waiting.waitShows("Unknown StepUnknown ask: " + refusal)
	stuck.eventually("the gate says that its URL isn't allowed", func(ctx context.Context) error {
		err := stuck.client.Get(ctx, client.ObjectKeyFromObject(gate), gate)
		if ready := meta.FindStatusCondition(gate.Status.Conditions, v1alpha1.ReadyCondition); ready != nil {
			return equal("Ready", ready.Reason+" "+ready.Message, "URLNotAllowed spec.afterCreate[0].http.url: Forbidden: "+refusal)
		}
		return fmt.Errorf("it has no condition: %w", err)
	})

	// The other's Secret isn't read until it has the label.
	out, md := newOutside(s), s.pool("md")
	optIn, old, originals := out.createSecret(), md.allStepped()[0], md.machines()
	errorsOn := func(m stepped) string { return fmt.Sprintf(`errors{node=%q}`, m.name) }
	s.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.Targets = &v1alpha1.Targets{Workers: &v1alpha1.WorkersTarget{}}
		g.Spec.AfterCreate = []v1alpha1.Step{
			{Name: "look", HTTP: &v1alpha1.HTTPStep{Endpoint: out.endpoint("ready/{{ .generation }}")}},
			{Name: "errors", Prometheus: &v1alpha1.PrometheusStep{
				Endpoint: out.endpoint(""), Query: `errors{node="{{ .node.name }}"}`,
				Condition: v1alpha1.Comparison{Operator: v1alpha1.ComparisonLessThan, Value: "0.1"},
			}},
		}
		g.Spec.BeforeDelete = []v1alpha1.Step{{Name: "retire", HTTP: &v1alpha1.HTTPStep{Endpoint: out.endpoint("retire"), Method: v1alpha1.HTTPMethodPost}}}
	})
	old.waitShows("Unknown StepUnknown look: " + host + ": there is no Secret endpoint with the label rollout-gate.io/credentials=true")
	out.allow("ready/1")
	out.allow(errorsOn(old))
	optIn()
	old.waitShows("True Passed")
	old.waitAnnotation(v1alpha1.ServedAnnotation, "true")

	md.setImage("v2")
	fresh := md.firstStepped("v2")
	fresh.waitShows("False StepFailed look: " + host + ": the answer is 409 Conflict, want 2xx: not yet, Bearer ***")

	// It gets further within one call that hangs for the first Cluster.
	before := gate.DeepCopy()
	gate.Spec.AfterCreate[0].HTTP.Endpoint = slow.endpoint("hang")
	stuck.must(stuck.client.Patch(t.Context(), gate, client.MergeFrom(before)))
	slow.waitFor("a call hangs", func() error { return equal("the calls under way", slow.hanging, 1) })
	out.allow("ready/2")
	fresh.waitShows("False StepFailed errors: " + host + ": got 0.5, want less than 0.1")
	s.must(slow.locked(func() error {
		return equal("the calls made and under way", [2]int{len(slow.calls["hang"]), slow.hanging}, [2]int{1, 1})
	}))
	s.must(waiting.shows("Unknown StepUnknown ask:")(t.Context()))
	s.must(md.keeps(originals)(t.Context()))

	out.allow(errorsOn(fresh))
	fresh.waitShows("True Passed")
	out.waitFor("the POST is tried again", func() error { return equal("twice or more", len(out.calls["retire"]) >= 2, true) })
	s.must(md.keeps(originals)(t.Context()))
	out.allow("retire")
	md.waitRolledOut()

	s.must(out.locked(func() error {
		return equal("the calls", fmt.Sprint(out.calls["ready/2"][0], out.calls["retire"][0], len(out.keys)),
			fmt.Sprintf("{afterCreate prod %[1]s %[2]s %[2]s 2}{beforeDelete prod %[1]s %[3]s %[3]s 1}1", md.Name, fresh.name, old.name))
	}))
	log, err := os.ReadFile(s.at.server.LogPath)
	s.must(err)
	s.must(equal("the token is in the log", strings.Contains(string(log), endpointToken), false))
}

func TestStepsEndpointsAndJobsThatAreBadAreRefused(t *testing.T) {
	t.Parallel()
	namespace := namespaceWithoutCluster(t)
	for step, want := range map[string]string{
		`http: {}`: "spec.afterCreate[0].http: Invalid value",
		`http: {url: "https://a.example", method: PUT}`:                                                  "spec.afterCreate[0].http.method: Unsupported value",
		`http: {service: {namespace: a, name: b, port: 80, path: /../../secrets}}`:                       "http.service.path: Invalid value: must have no . or ..",
		`prometheus: {url: "https://a.example", query: up, condition: {operator: AtLeast, value: lots}}`: "must be a decimal number",
		`job: {spec: {template: {spec: {containerz: []}}}}`:                                              `job.spec: Invalid value: unknown field "template.spec.containerz"`,
		`kubeletConfig: {fields: {maxPods: many}}`:                                                       "kubeletConfig.fields: Invalid value",
		`workloads: {}`: "workloads: Forbidden: means nothing in afterCreate",
	} {
		gate := &unstructured.Unstructured{}
		text := "apiVersion: rollout-gate.io/v1alpha1\nkind: RolloutGate\nmetadata: {name: bad}\nspec: {clusterName: prod, afterCreate: [{name: a, " + step + "}]}"
		if err := yaml.Unmarshal([]byte(text), gate); err != nil {
			t.Fatal(err)
		}
		gate.SetNamespace(namespace)
		if err := shared.lab.Client.Create(t.Context(), gate, client.DryRunAll); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", step, err, want)
		}
	}
}
