package steps

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// upgradeScene is a request for v1.34.0, with no Machine.
type upgradeScene struct {
	*scene
	record *v1alpha1.MachineRollout
}

func newUpgradeScene(t *testing.T, list string) *upgradeScene {
	t.Helper()
	s := &upgradeScene{newScene(t, "beforeUpgrade: ["+list+"]"), &v1alpha1.MachineRollout{}}
	s.target.Machine = nil
	s.request("v1.34.0")
	return s
}

func (s *upgradeScene) request(version string) {
	s.target.Upgrade = &v1alpha1.UpgradeRequest{From: "v1.33.2", Version: version, RequestedAt: metav1.NewTime(s.clock.Now())}
}

func (s *upgradeScene) list() []Step { return ListUpgrade(s.gates, s.target.Upgrade) }

// want checks a second later, as a freshly started server would, and requires the start of "status message".
func (s *upgradeScene) want(want string) {
	s.t.Helper()
	s.clock.Step(time.Second)
	s.target.Memory = Recall(s.record)
	_ = s.target.Tidy(s.t.Context(), s.list()) // What it can't remove stays in the memory.
	verdict := s.engine.Run(s.t.Context(), s.list(), BeforeUpgrade, s.target).Verdict
	s.target.Memory.Store(s.record)
	if got := string(verdict.Status) + " " + verdict.Message; !strings.HasPrefix(got, want) {
		s.t.Fatalf("the verdict is\n%s\nnot\n%s", got, want)
	}
}

func (s *upgradeScene) approve(version string) {
	s.t.Helper()
	_, _, err := ApproveVersion(s.list(), s.target.Cluster, "board", version, "ticket: 7")
	s.must(err)
}

func TestAnUpgradeIsPostedOnceWithoutItsWorkloadCluster(t *testing.T) {
	l := serve(t, answering(http.StatusOK, ""))
	s := newUpgradeScene(t, `{name: backup, http: {method: POST, url: "`+l.URL+`/{{ .upgrade.to }}"}}`)
	s.must(s.engine.AllowedURLs.Set(l.URL))
	s.target.Workload = Workload{}
	s.want("Unknown backup: starting")
	s.want("True")
	s.want("True")
	var body map[string]string
	s.must(json.NewDecoder(l.last().Body).Decode(&body))
	_, hasMachine := body["machine"]
	wantEqual(t, l.count(), 1)
	wantEqual(t, l.last().URL.Path+" "+body["phase"]+" "+body["fromVersion"]+" "+body["toVersion"], "/v1.34.0 beforeUpgrade v1.33.2 v1.34.0")
	wantEqual(t, hasMachine, false)

	key := l.last().Header.Get("Idempotency-Key")
	s.request("v1.34.0")
	s.want("Unknown backup: starting")
	s.want("True")
	wantEqual(t, l.last().Header.Get("Idempotency-Key") == key, false)
}

func TestAnApprovalIsForOneVersion(t *testing.T) {
	const missing = "False board: needs approval; run: kubectl rollout-gate approve prod --step board --version "
	s := newUpgradeScene(t, "{name: board, approval: {}}")
	s.approve("v1.34.0-rc.1")
	s.want(missing + "v1.34.0 -n fleet")
	s.approve("v1.34.0")
	s.want("True")
	s.request("v1.34.1")
	s.want(missing + "v1.34.1")

	// It outlasts its request, but not a retry.
	s.request("v1.34.0")
	s.want("True")
	_, err := Retry(s.list(), s.record, "board")
	s.must(err)
	s.want(missing)
}

func TestAnApprovalThatExpiresSparesTheNextVersions(t *testing.T) {
	s := newUpgradeScene(t, "{name: board, validFor: 1h, approval: {}}")
	s.approve("v1.34.0")
	s.want("True")
	s.clock.Step(time.Hour)
	s.want("False")
	s.approve("v1.34.0")
	s.want("True")
	s.request("v1.34.0")
	s.want("False")

	s.approve("v1.34.0")
	s.want("True")
	s.approve("v1.34.1")
	s.request("v1.34.1")
	s.want("True")
}

func TestAnUpgradesJobIsNeverTakenForTheNextOnes(t *testing.T) {
	s := newUpgradeScene(t, "{name: check, job: {spec: {template: {spec: {containers: [{name: c, image: i}]}}}}}")
	wanted := func() (versions []string) {
		var jobs batchv1.JobList
		s.must(s.api.List(t.Context(), &jobs))
		for _, job := range jobs.Items {
			for _, variable := range job.Spec.Template.Spec.Containers[0].Env {
				if variable.Name == "ROLLOUT_GATE_TO_VERSION" {
					versions = append(versions, variable.Value)
				}
			}
		}
		return versions
	}
	s.want("Unknown check: starting")
	s.want("False check: Job kube-system/")
	wantEqual(t, strings.Join(wanted(), " "), "v1.34.0")

	s.request("v1.34.1")
	s.target.Workload.Live = nil
	s.want("Unknown check: starting")
	s.target.Workload.Live = s.api
	s.want("False check: Job kube-system/")
	wantEqual(t, strings.Join(wanted(), " "), "v1.34.1")
}

func TestStepsThatNeedNoMachineRunBeforeAnUpgrade(t *testing.T) {
	s := newUpgradeScene(t, `
		{name: minor, cel: {expression: "upgrade.to.startsWith('v1.34.') && upgrade.from != '' && cluster.metadata.name == 'prod'"}},
		{name: dns, pods: {scope: Cluster, selector: {}}},
		{name: calm, soak: {duration: 1m}}`)
	s.want("False dns: 0 Ready Pods")
	s.put(daemonPod("dns", "new", true))
	s.want("False calm:")
	s.clock.Step(time.Minute)
	s.want("True")
	s.request("v1.35.0")
	s.want("False minor:")
}

func TestStepsThatNeedAMachineAreRefusedBeforeAnUpgrade(t *testing.T) {
	for step, want := range map[string]string{
		"daemonSets: {}":                           "means nothing in beforeUpgrade",
		"node: {labels: {a: b}}":                   "means nothing in beforeUpgrade",
		"workloads: {}":                            "means nothing in beforeUpgrade",
		"kubeletConfig: {fields: {maxPods: 1}}":    "means nothing in beforeUpgrade",
		"pods: {selector: {}}":                     "must be Cluster",
		"job: {runOn: Node, spec: {}}":             "must be AnyNode",
		"cel: {expression: has(node.spec)}":        "undeclared reference to 'node'",
		`http: {url: "http://a/{{ .node.name }}"}`: "isn't a placeholder in beforeUpgrade",
	} {
		err := Validate(specFrom(t, "beforeUpgrade: [{name: a, "+step+"}]"), field.NewPath("spec")).ToAggregate()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", step, err, want)
		}
	}
}
