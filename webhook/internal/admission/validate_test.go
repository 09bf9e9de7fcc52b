package admission

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

// Nothing is called here.
func TestAURLThatTheServerDoesNotAllowGetsAWarning(t *testing.T) {
	const warning = "spec.afterCreate[0].http.url: https://other.test/ready isn't allowed by the server's --allow-url, so the step can't pass. " +
		"Add an --allow-url for it to the args of the server's Deployment, or change the URL."
	for name, c := range map[string]struct {
		url   string
		scope scope.Scope
		want  string
	}{
		"allowed":                   {"https://allowed.test/ready", scope.Scope{}, ""},
		"not allowed":               {"https://other.test/ready?key=secret", scope.Scope{}, warning},
		"in the server's namespace": {"https://other.test/ready", scope.Scope{Namespace: "fleet"}, warning},
		"in another shard's":        {"https://other.test/ready", scope.Scope{Namespace: "lab"}, ""},
		"with shards by label":      {"https://other.test/ready", scope.Scope{WatchFilter: "a"}, ""},
	} {
		validator := gateValidator{scope: c.scope}
		if err := validator.allowed.Set("https://allowed.test"); err != nil {
			t.Fatal(err)
		}
		warnings, err := validator.ValidateCreate(t.Context(), &v1alpha1.RolloutGate{
			ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "prod"},
			Spec: v1alpha1.RolloutGateSpec{
				ClusterName: "prod",
				AfterCreate: []v1alpha1.Step{{Name: "ask", HTTP: &v1alpha1.HTTPStep{Endpoint: v1alpha1.Endpoint{URL: c.url}}}},
			},
		})
		if got := strings.Join(warnings, "\n"); err != nil || got != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
