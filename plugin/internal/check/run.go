package check

import (
	"context"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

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
	for i, rollout := range p.rollouts {
		if !rollout.AllGates.Selected() {
			continue
		}
		owner := checkOwner(ctx, engine, target, &p.cluster.Owners[i], rollout)
		r.Passed = r.Passed && !slices.ContainsFunc(owner.Machines, func(m Machine) bool { return !owner.Passes(m) })
		r.Owners = append(r.Owners, owner)
	}
	if slices.ContainsFunc(r.Owners, Owner.waitsForAction) {
		r.Notes = append(r.Notes, "A step that comes after an action may fail only because that action wasn't run.")
	}
	return r, ctx.Err()
}

func checkOwner(ctx context.Context, engine *steps.Engine, target steps.Target, objects *inventory.Owner, rollout gate.Rollout) Owner {
	list, machines := steps.List(rollout.AllGates), rollout.Owner.Machines
	o := Owner{Kind: rollout.Owner.Kind, Name: rollout.Owner.Name, Steps: []Step{}, Machines: make([]Machine, len(machines))}
	for _, s := range list {
		o.Steps = append(o.Steps, Step{Name: s.Name, Phase: s.Phase, Kind: s.Kind, Acts: s.Acts(), Audits: s.Spec.Mode == v1alpha1.ModeAudit})
	}

	target.Owner = rollout.Owner
	target.OldNodes = sync.OnceValues(func() (v1alpha1.OldNodes, error) { return oldNodes(ctx, target.Workload.Cached, rollout) })
	if slices.ContainsFunc(list, steps.Step.LikeOldNodes) {
		// After an error, the steps that ask say so.
		if old, err := target.OldNodes(); err == nil {
			o.OldNodes = report.LikeOldNodes(&old, list)
		}
	}
	workqueue.ParallelizeUntil(ctx, parallelism, len(machines), func(i int) {
		m, own := machines[i], target
		own.Machine = objects.Machine(m.Name).DeepCopy()
		o.Machines[i] = Machine{Name: m.Name, Node: m.Node, Steps: []Outcome{}}
		for _, step := range list {
			o.Machines[i].Steps = append(o.Machines[i].Steps, outcomeOf(ctx, engine, step, own, m))
		}
	})
	return o
}

func outcomeOf(ctx context.Context, engine *steps.Engine, step steps.Step, target steps.Target, m model.Machine) Outcome {
	switch {
	case step.Acts():
		return Outcome{step.Name, NotRun, "it acts"}
	case m.Deleting:
		return Outcome{step.Name, NotRun, "the Machine is being deleted"}
	}
	switch status, why := engine.Look(ctx, step, target); status {
	case metav1.ConditionTrue:
		return Outcome{Name: step.Name, Result: Holds}
	case metav1.ConditionFalse:
		return Outcome{step.Name, Fails, why}
	default:
		return Outcome{step.Name, Unknown, why}
	}
}

// oldNodes is what the server holds a running rollout to, or else what it would if one began now.
func oldNodes(ctx context.Context, workload client.Reader, rollout gate.Rollout) (v1alpha1.OldNodes, error) {
	inRollout := rollout.Owner.InRollout()
	if recorded := rollout.Record.Spec.OldNodes; recorded != nil && inRollout {
		return *recorded, nil
	}
	var nodes []string
	for _, m := range rollout.Owner.Machines {
		if m.Node != "" && (m.Role == v1alpha1.RoleIncumbent || !inRollout) {
			nodes = append(nodes, m.Node)
		}
	}
	return steps.Infer(ctx, workload, nodes)
}
