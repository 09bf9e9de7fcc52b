//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// The workload cluster is a real one, since only that runs Jobs.
func TestSlowKillsLoseNoMachineAndRepeatNoAction(t *testing.T) {
	t.Parallel()
	r := newRegistrar(t)
	o := newOrdeal(installedLab(t, r.allowFlag()).beginReal(t, workload.NewHosts(), fixture.Workers("md", 1)), r, withJobs)
	jobs := o.watchCreations(o.workload(), &batchv1.JobList{})

	made := map[post]int{}
	eachMadeOnce := func(ctx context.Context) error {
		seen := map[post]int{}
		for _, job := range jobs() {
			seen[post{job.GetLabels()[v1alpha1.JobStepLabel], job.GetLabels()[v1alpha1.JobMachineLabel]}]++
		}
		var left batchv1.JobList
		err := o.real.Client.List(ctx, &left)
		return errors.Join(err, equal("the Jobs that were ever made", fmt.Sprint(seen), fmt.Sprint(made)), equal("the number left", len(left.Items), 0))
	}

	r.with(func() { r.losing, r.draining = true, true })
	o.roll(func(string) {})
	kills := o.killAtEveryTurn(func(ctx context.Context, each owner) bool {
		record, err := each.Rollout(ctx)
		return err == nil && strings.Contains(record.Status.Message, "drained: ")
	})
	for _, each := range o.rolled() {
		made[post{"smoke", each.firstStepped(o.imageOf(each)).name}] = 1
	}
	o.eventually("each new Machine's Job is cleaned up", eachMadeOnce)

	// The hold has the next server go through the new Machines' steps again, with no Job to find.
	o.killAndStart()
	for _, each := range o.rolled() {
		o.waitRefusal(o.originals[each.Name][0].Name, "drained: ")
	}
	o.consistently("no Job is made again", quietSpell, eachMadeOnce)

	r.with(func() { r.draining = false })
	kills += 1 + o.killAtEveryTurn(func(ctx context.Context, each owner) bool { return each.RolledOut(ctx) == nil })
	t.Logf("the server was killed %d times", kills)
	// No server can know that a POST with no answer has arrived. The key is what makes it one action.
	o.finish(2, kills+1)
	for _, each := range o.rolled() {
		made[post{"wipe", o.originals[each.Name][0].Name}] = 1
	}
	o.eventually("each Job was made once, and is cleaned up", eachMadeOnce)
}

func withJobs(gate *v1alpha1.RolloutGate) {
	job := func(name string) v1alpha1.Step {
		return v1alpha1.Step{Name: name, Job: &v1alpha1.JobStep{RunOn: v1alpha1.JobPlaceNode, Spec: runtime.RawExtension{
			Raw: fmt.Appendf(nil, `{"template": {"spec": {"containers": [{"name": "main", "image": "example.com/%s"}]}}}`, name),
		}}}
	}
	gate.Spec.AfterCreate = append(gate.Spec.AfterCreate, job("smoke"))
	gate.Spec.BeforeDelete = append(gate.Spec.BeforeDelete, job("wipe"))
}

// killAtEveryTurn kills the server whenever a Machine, an action or a Job has come further, and between
// each POST and its answer, until both owners have come far enough.
func (o *ordeal) killAtEveryTurn(farEnough func(context.Context, owner) bool) (kills int) {
	o.t.Helper()
	for done, last := false, ""; !done; kills++ {
		o.eventually("the rollout moves on", func(ctx context.Context) error {
			state, err := o.describeProgress(ctx)
			if err != nil {
				return err
			}
			done = farEnough(ctx, o.controlPlane()) && farEnough(ctx, o.pool("md"))
			if state == last && !o.registrar.calling() && !done {
				return errors.New("it stays at " + state)
			}
			last = state
			return nil
		})
		o.killAndStart()
	}
	return kills
}

func (o *ordeal) killAndStart() {
	o.t.Helper()
	o.must(o.at.server.Kill())
	o.must(o.at.server.Start(o.t.Context()))
}

func (o *ordeal) describeProgress(ctx context.Context) (string, error) {
	var jobs batchv1.JobList
	if err := o.real.Client.List(ctx, &jobs); err != nil {
		return "", err
	}
	var states []string
	for _, job := range jobs.Items {
		states = append(states, job.Name)
	}
	for _, each := range o.rolled() {
		machines, err := each.Machines(ctx)
		if err != nil {
			return "", err
		}
		for _, m := range machines {
			states = append(states, fmt.Sprintf("%s node=%t passes=%t deleting=%t steps=%s", m.Name, m.Status.NodeRef.IsDefined(),
				meta.IsStatusConditionTrue(m.Status.Conditions, v1alpha1.PassedCondition), m.Deleting(), m.Annotations[v1alpha1.StepsAnnotation]))
		}
	}
	return strings.Join(states, ", "), nil
}
