package check

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

var results = map[steps.State]Result{steps.Passes: Passes, steps.Soaks: Waits, steps.Waits: Waits, steps.Fails: Fails, steps.Unknown: Unknown}

// parallelism is how many Machines are checked at once. Some steps make a call for each.
const parallelism = 10

// Run checks every step that looks for every Machine, with the server's engine.
func (p *Plan) Run(ctx context.Context, engine *steps.Engine, workload steps.Workload) (Report, error) {
	r := Report{
		TypeMeta:  metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "CheckReport"},
		Time:      metav1.NewTime(engine.Clock.Now()),
		Namespace: p.cluster.Namespace,
		Cluster:   p.cluster.Name,
		Source:    p.source,
		Gates:     namesOf(p.cluster.Gates),
		Passed:    true,
		Notes:     append([]string{}, p.notes...),
	}
	target := steps.Target{
		Cluster: p.cluster.Cluster, Workload: workload,
		Leaving: p.cluster.LeavingNodes(p.rollouts), RolloutBegan: inventory.EarliestStart(p.rollouts),
	}
	absent := p.absentNamespaces(ctx, workload.Live)
	r.NotTested = p.notTested(absent)
	for i, rollout := range p.rollouts {
		if !rollout.AllGates.Selected() {
			continue
		}
		owner := checkOwner(ctx, engine, target, &p.cluster.Owners[i], rollout, absent)
		r.Passed = r.Passed && !slices.ContainsFunc(owner.Machines, func(m Machine) bool { return owner.ResultOf(m).HoldsRollout() })
		r.Owners = append(r.Owners, owner)
	}
	if slices.ContainsFunc(r.Owners, Owner.waitsForAction) {
		r.Notes = append(r.Notes, "Actions weren't run, so a step that comes after an action may fail here and still pass in a rollout.")
	}
	return r, ctx.Err()
}

func checkOwner(ctx context.Context, engine *steps.Engine, target steps.Target, objects *inventory.Owner, rollout gate.Rollout, absent sets.Set[string]) Owner {
	owner := steps.NewOwner(rollout, objects.Objects)
	list, machines := owner.Steps, rollout.Owner.Machines
	o := Owner{Kind: rollout.Owner.Kind, Name: rollout.Owner.Name, Steps: []Step{}, Machines: make([]Machine, len(machines))}
	o.Windows = windowsOf(rollout.AllGates, engine.Clock.Now())
	for _, s := range list {
		o.Steps = append(o.Steps, Step{Name: s.Name, Phase: s.Phase, Kind: s.Kind, Acts: s.Acts(), Audits: s.Spec.Mode == v1alpha1.ModeAudit, Default: s.Default})
	}

	target.Baseline = sync.OnceValues(func() (*baseline.Baseline, error) {
		return owner.Baseline(ctx, target.Workload.Cached, engine.Clock.Now())
	})
	if owner.UsesBaseline() {
		// After an error, the steps that ask say so.
		if b, err := target.Baseline(); err == nil {
			o.Baseline = report.BaselineOf(&b.OldNodes, list)
		}
	}
	workqueue.ParallelizeUntil(ctx, parallelism, len(machines), func(i int) {
		m := machines[i]
		own := owner.Target(target, m)
		o.Machines[i] = Machine{Name: m.Name, Node: m.Node, Steps: []Outcome{}}
		for _, step := range list {
			o.Machines[i].Steps = append(o.Machines[i].Steps, outcomeOf(ctx, engine, list, step, own, m, absent))
		}
	})
	return o
}

func windowsOf(gates policy.Policy, now time.Time) *Windows {
	switch {
	case gates.BadWindows != nil:
		return &Windows{Message: gates.BadWindows.Error()}
	case gates.Windows.IsZero():
		return nil
	}
	w := &Windows{Open: gates.Windows.Open(now), Message: gates.Windows.Describe(now)}
	if at, ok := gates.Windows.NextChange(now); ok {
		w.Changes = &metav1.Time{Time: at}
	}
	return w
}

func outcomeOf(ctx context.Context, engine *steps.Engine, list []steps.Step, step steps.Step, target steps.Target, m model.Machine, absent sets.Set[string]) Outcome {
	switch {
	case absent.Has(step.NeededNamespace()):
		return Outcome{Name: step.Name, Result: Fails, Message: noNamespace(step)}
	case step.Acts():
		return Outcome{Name: step.Name, Result: NotRun, Message: "it acts"}
	case m.Deleting:
		return Outcome{Name: step.Name, Result: NotRun, Message: "the Machine is being deleted"}
	}
	found := engine.Look(ctx, list, step, target)
	return Outcome{Name: step.Name, Result: results[found.State], Message: found.Why, Differences: found.Differences}
}
