package owner_test

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
	"github.com/rollout-gate/rollout-gate/pkg/owner/controlplane"
	"github.com/rollout-gate/rollout-gate/pkg/owner/workers"
)

var now = time.Date(2027, 1, 6, 12, 0, 0, 0, time.UTC)

func parse[T any](t *testing.T, text string) *T {
	t.Helper()
	object := new(T)
	if err := yaml.UnmarshalStrict([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func controlPlaneMachine(t *testing.T, text string) model.Machine {
	t.Helper()
	return kubeadm(t, "{}", parse[clusterv1.Machine](t, text)).Read(now).Machines[0]
}

func kubeadm(t *testing.T, text string, machines ...*clusterv1.Machine) owner.Objects {
	t.Helper()
	adapter, _ := controlplane.Adapt(parse[controlplanev1.KubeadmControlPlane](t, text))
	return owner.Objects{Adapter: adapter, Machines: machines}
}

func TestHealth(t *testing.T) {
	withNode := func(ready string) string {
		return `status: {nodeRef: {name: node}, conditions: [{type: NodeReady, ` + ready + `}]}`
	}
	for machine, want := range map[string]string{
		withNode(`status: "True", reason: NodeReady`):         "",
		withNode(`status: "False", reason: NodeNotReady`):     "its Node is not Ready",
		withNode(`status: Unknown, reason: NodeReadyUnknown`): "its Node is not Ready",
		withNode(`status: "False", reason: NodeDeleted`):      "its Node is gone",
		withNode(`status: Unknown, reason: ConnectionDown`):   "",
		withNode(`status: Unknown, reason: InternalError`):    "",
		`status: {}`: "it has no Node yet",
		`status: {conditions: [{type: NodeReady, status: Unknown, reason: ConnectionDown}]}`:                    "it has no Node yet",
		`metadata: {annotations: {rollout-gate.io/served: "true"}}`:                                             "",
		"metadata: {annotations: {rollout-gate.io/autoscaler-removing: 'true'}}\n" + withNode(`status: "True"`): "the autoscaler is removing its Node",
	} {
		if got := controlPlaneMachine(t, machine).Unhealthy; got != want {
			t.Errorf("%s: unhealthy by %q, want %q", machine, got, want)
		}
	}
}

func TestWhatAHealthCheckHasMarked(t *testing.T) {
	const sick, well = `{type: HealthCheckSucceeded, status: "False"}`, `{type: HealthCheckSucceeded, status: "True"}`
	for conditions, want := range map[string]model.Remediation{
		sick: model.NotRemediating,
		sick + `, {type: OwnerRemediated, status: "False"}`:                             model.Remediating,
		sick + `, {type: OwnerRemediated, status: "False", reason: CannotBeRemediated}`: model.RemediationRefused,
		sick + `, {type: ExternallyRemediated, status: "False"}`:                        model.Remediating,
		well + `, {type: ExternallyRemediated, status: "False"}`:                        model.NotRemediating,
	} {
		if got := controlPlaneMachine(t, `status: {conditions: [`+conditions+`]}`).Remediation; got != want {
			t.Errorf("%s: got %d, want %d", conditions, got, want)
		}
	}
}

func TestOnlyNotUpToDateOutdatesAControlPlaneMachine(t *testing.T) {
	type verdict struct{ outdated, expired, unjudged bool }
	for condition, want := range map[string]verdict{
		``:                                 {unjudged: true},
		`{type: UpToDate, status: "True"}`: {},
		`{type: UpToDate, status: "False", reason: Updating}`:                                                           {},
		`{type: UpToDate, status: "False", reason: NotUpToDate}`:                                                        {outdated: true},
		`{type: UpToDate, status: "False", reason: NotUpToDate, message: "* Certificates will expire soon"}`:            {outdated: true, expired: true},
		`{type: UpToDate, status: "False", reason: NotUpToDate, message: "* Certificates will expire soon\n* Version"}`: {outdated: true},
	} {
		m := controlPlaneMachine(t, `status: {conditions: [`+condition+`]}`)
		if got := (verdict{m.Outdated, m.ExpiredSince != nil, m.Unjudged}); got != want {
			t.Errorf("%s: got %+v, want %+v", condition, got, want)
		}
	}
}

func TestAMachineSetIsOutdatedByItsTemplateOrByRolloutAfter(t *testing.T) {
	set := parse[clusterv1.MachineSet](t, `{metadata: {name: s, creationTimestamp: "2027-01-01T00:00:00Z"}, spec: {replicas: 1, template: {spec: {version: v1.33.0}}}}`)
	for spec, want := range map[string]bool{
		`{template: {spec: {version: v1.33.0}}}`:                                           false,
		`{template: {spec: {version: v1.34.0}}}`:                                           true,
		`{template: {spec: {version: v1.33.0}}, rollout: {after: "2027-01-02T00:00:00Z"}}`: true,
		`{template: {spec: {version: v1.33.0}}, rollout: {after: "2027-02-01T00:00:00Z"}}`: false,
		`{template: {spec: {version: v1.33.0}}, rollout: {after: "2026-12-01T00:00:00Z"}}`: false,
	} {
		objects := workers.Deployment(parse[clusterv1.MachineDeployment](t, "spec: "+spec))
		objects.Sets = []*clusterv1.MachineSet{set}
		if got := objects.Read(now).InRollout(); got != want {
			t.Errorf("%s: in a rollout: %t, want %t", spec, got, want)
		}
	}
}

func TestWhatAStrategyPromises(t *testing.T) {
	deployment := func(strategy string) owner.Objects {
		return workers.Deployment(parse[clusterv1.MachineDeployment](t, `spec: {replicas: 10, rollout: {strategy: `+strategy+`}}`))
	}
	controlPlane := func(spec string) owner.Objects {
		return kubeadm(t, "spec: "+spec)
	}
	for name, tc := range map[string]struct {
		objects            owner.Objects
		surge, unavailable int
	}{
		"percentages":       {deployment(`{type: RollingUpdate, rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}`), 3, 2},
		"both round to 0":   {deployment(`{type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 5%}}`), 0, 1},
		"OnDelete":          {deployment(`{type: OnDelete}`), 0, 1},
		"a control plane":   {controlPlane(`{}`), 1, 0},
		"with maxSurge 0":   {controlPlane(`{rollout: {strategy: {rollingUpdate: {maxSurge: 0}}}}`), 0, 1},
		`with maxSurge "0"`: {controlPlane(`{rollout: {strategy: {rollingUpdate: {maxSurge: "0"}}}}`), 0, 1},
	} {
		if got := tc.objects.Read(now); got.MaxSurge != tc.surge || got.MaxUnavailable != tc.unavailable {
			t.Errorf("%s: surge %d and unavailable %d, want %d and %d", name, got.MaxSurge, got.MaxUnavailable, tc.surge, tc.unavailable)
		}
	}
}

func TestALabelThatIsNoGenerationCountsAsNone(t *testing.T) {
	for value, want := range map[string]int64{"7": 7, "": 0, "0": 0, "two": 0, "99999999999999999999": 0} {
		if got := model.GenerationOf(&metav1.ObjectMeta{Labels: map[string]string{"rollout-gate.io/generation": value}}); got != want {
			t.Errorf("%q: got %d, want %d", value, got, want)
		}
	}
}
