package steps

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func TestWhichVerdictsNeedAnOpenNode(t *testing.T) {
	const (
		cel  = `{name: cel, cel: {expression: "false"}}`
		pods = `{name: pods, pods: {namespace: default, selector: {}}}`
		job  = `{name: job, job: {spec: {template: {spec: {containers: [{name: c, image: i}]}}}}}`
	)
	for name, c := range map[string]struct {
		steps, at  string
		difference v1alpha1.Difference
		progress   progress
		want       bool
	}{
		"a default step":               {steps: pods, at: "default-daemons", difference: "daemonset/sys/cni"},
		"an application":               {steps: pods, at: "default-workloads"},
		"a taint":                      {at: "default-node", difference: "taint/example.com/starting", want: true},
		"a step before one with Pods":  {steps: cel + "," + pods, at: "cel"},
		"a step with Pods":             {steps: pods, at: "pods", want: true},
		"a step after one with Pods":   {steps: pods + "," + cel, at: "cel", want: true},
		"a step after a finished Job":  {steps: job + "," + cel, at: "cel"},
		"a Job that runs":              {steps: job, at: "job", want: true},
		"a Job that has failed":        {steps: job, at: "job", progress: progress{Failure: "exit 1"}},
		"a failed Job that is retried": {steps: job, at: "job", progress: progress{Failure: "exit 1", Retry: true}, want: true},
	} {
		list, memory := newScene(t, "defaultSteps: Enabled, afterCreate: ["+c.steps+"]").list(), &Memory{}
		step, err := find(list, c.at)
		if err != nil {
			t.Fatal(err)
		}
		memory.set(step.key(), c.progress)
		if got := NeedsOpenNode(list, &v1alpha1.StepDetail{Name: c.at, Differences: []v1alpha1.Difference{c.difference}}, memory); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}
