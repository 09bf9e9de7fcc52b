package e2e

import (
	"context"
	"errors"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// It selects no owner, so that it leaves the other chapters alone. Its steps count all the same.
const upgradingGate = `
targets: {workers: {selector: {matchLabels: {nothing: here}}}}
beforeUpgrade:
- {name: agents, pods: {scope: Cluster, namespace: kube-system, selector: {}}}
- name: preflight
  job:
    spec:
      backoffLimit: 0
      template: {spec: {containers: [{name: check, image: example.com/preflight}]}}
`

// stepsBeforeAnUpgrade writes no version.
func stepsBeforeAnUpgrade(cp owner) {
	s := cp.s
	jobs := func(want int, check func(batchv1.Job) error) func(context.Context) error {
		return func(ctx context.Context) error {
			var list batchv1.JobList
			err := s.real.Client.List(ctx, &list, client.InNamespace(metav1.NamespaceSystem), client.MatchingLabels{v1alpha1.JobStepLabel: "preflight"})
			for _, job := range list.Items {
				err = errors.Join(err, check(job))
			}
			return errors.Join(err, equal("the number of Jobs", len(list.Items), want))
		}
	}
	s.real.Hosts.Change(workload.Everywhere, failing("preflight"))
	s.applyGate(func(gate *v1alpha1.RolloutGate) {
		gate.Name, gate.Spec.AfterCreate = "upgrading", nil
		s.must(yaml.UnmarshalStrict([]byte(upgradingGate), &gate.Spec))
	})

	s.waitExit("upgrade prod --to v1.34.0 --timeout 1m", 2, "✓ agents", "check exited with 1", "retry prod --step preflight --version v1.34.0")
	s.eventually("the Job has both versions", jobs(1, func(job batchv1.Job) error {
		env := map[string]string{}
		for _, variable := range job.Spec.Template.Spec.Containers[0].Env {
			env[variable.Name] = variable.Value
		}
		return equal("its versions", env["ROLLOUT_GATE_FROM_VERSION"]+" "+env["ROLLOUT_GATE_TO_VERSION"], fixture.FirstVersion+" "+fixture.NextVersion)
	}))

	s.real.Hosts.Change(workload.Everywhere, working("preflight"))
	s.waitExit("retry prod --version v1.34.0", 0, "will retry preflight")
	s.waitNote("UpgradePrepared", fixture.NextVersion)
	s.eventually("the Jobs are gone", jobs(0, func(batchv1.Job) error { return nil }))
	s.waitExit("upgrade prod --withdraw", 0, "withdrawn")
	s.waitNoRequest()
}
