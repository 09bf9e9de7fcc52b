package upgrade

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

const (
	old, next = "v1.33.2", "v1.34.0"
	board     = "beforeUpgrade: [{name: board, approval: {}}]"
	weekend   = `windows: {allow: [{days: [Sat], start: "00:00", end: "00:00"}]}`
)

var (
	// monday is outside the weekend's window.
	monday = time.Date(2027, 3, 1, 12, 0, 0, 0, time.UTC)
	passes = Findings{Verdict: v1alpha1.StepsVerdict{Status: metav1.ConditionTrue, Reason: v1alpha1.PassedReason}}
	fails  = Findings{Verdict: v1alpha1.StepsVerdict{Status: metav1.ConditionFalse, Reason: v1alpha1.StepFailedReason, Message: "board: needs approval"}}
)

// story plays the webhook and the controller for the Cluster "prod".
type story struct {
	t *testing.T
	Subject
	gates []v1alpha1.RolloutGate
	now   time.Time
	// writes counts the changes to the record.
	writes int
}

// under puts the Cluster under a gate for each spec, given in YAML.
func under(t *testing.T, specs ...string) *story {
	t.Helper()
	s := &story{t: t, now: monday, Subject: Subject{Version: old, ControlPlane: model.Owner{
		Cluster: model.Cluster{Namespace: "fleet", Name: "prod"}, Kind: v1alpha1.KindKubeadmControlPlane, Traits: model.KubeadmTraits, Machines: []model.Machine{{Version: old}},
	}}}
	for i, spec := range specs {
		gate := v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: string(rune('a' + i))}}
		if err := yaml.UnmarshalStrict([]byte("{clusterName: prod, "+spec+"}"), &gate.Spec); err != nil {
			t.Fatal(err)
		}
		s.gates = append(s.gates, gate)
	}
	return s
}

func (s *story) plan() Plan { return Assess(s.Subject, s.gates, s.now) }

func (s *story) after(d time.Duration) *story {
	s.now = s.now.Add(d)
	return s
}

func (s *story) store(request *v1alpha1.UpgradeRequest) {
	if !equality.Semantic.DeepEqual(request, s.Record.Spec.Upgrade) {
		s.Record.Spec.Upgrade = request
		s.writes++
	}
}

// send writes a version, and requires the reason and each part of the denial.
func (s *story) send(to string, want Reason, parts ...string) {
	s.t.Helper()
	p := s.plan()
	d := p.Decide(to)
	if d.Reason != want {
		s.t.Fatalf("%s: got %+v, want %s", to, d, want)
	}
	for _, part := range parts {
		if !strings.Contains(p.Explain(d), part) {
			s.t.Fatalf("%q lacks %q", p.Explain(d), part)
		}
	}
	if s.store(p.Note(to, "ada", d)); d.Allowed() {
		s.Version = to
	}
}

// check is one pass of the controller.
func (s *story) check(found Findings) Ending {
	request, ending := s.plan().Advance()
	s.store(request)
	if status := s.plan().Review(found); !equality.Semantic.DeepEqual(status, s.Record.Status.Upgrade) {
		s.Record.Status.Upgrade = status
		s.writes++
	}
	return ending
}

func (s *story) requested() string {
	if s.Record.Spec.Upgrade == nil {
		return ""
	}
	return s.Record.Spec.Upgrade.Version
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s is %v, not %v", what, got, want)
	}
}
