package steps

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/podstate"
)

// drainSlack allows for rounded times, and for the two clusters' clocks.
const drainSlack = 2 * time.Second

// Drained is what Owner.Drains found.
type Drained struct {
	// Status is nil if no rollout runs, or no gate asks for default-workloads.
	Status *v1alpha1.Drains
	// Workloads belongs in the stored baseline before Status is published.
	Workloads map[string]int32
	// Again is how soon to look even if nothing changes. Zero is never.
	Again time.Duration
}

// Drains checks whether the Pods that the running rollout has evicted work again. It is the half of default-workloads that
// is about the owner. Unlike a beforeDelete step it is checked ahead of time, so a healthy rollout's deletions needn't be denied first.
func (o *Owner) Drains(ctx context.Context, e *Engine, shared Target) Drained {
	i := slices.IndexFunc(o.Steps, func(s Step) bool { return s.Default && s.Name == string(v1alpha1.DefaultWorkloads) })
	if i < 0 || !o.inRollout || o.ended && !o.Steps[i].Audits() {
		return Drained{}
	}
	shared.Owner, shared.Accepted = o.rollout.Owner, acceptedNames(o.rollout.AcceptedNow())
	r := &run{Target: shared, engine: e, step: o.Steps[i], now: e.Clock.Now().UTC()}

	last := cmp.Or(o.rollout.Record.Status.Drains, &v1alpha1.Drains{})
	next, digest := last.DeepCopy(), o.rollout.DrainsDigest()
	next.Spare = nil
	leaving := slices.DeleteFunc(slices.Clone(o.rollout.Owner.Machines), func(m model.Machine) bool { return !m.Outdated || !o.rollout.Leaving(m) })
	passed, turned := last.Verdict.Reason == v1alpha1.PassedReason, last.Observed != digest
	quiet := passed && !turned && len(leaving) == 0

	b, err := r.Baseline()
	if err != nil {
		if !quiet && !last.NoWorkloads {
			next.Verdict = verdictOf(r.step, errored(err))
		}
		return Drained{Status: next, Again: errorRetry}
	}
	next.NoWorkloads = len(b.Workloads)+len(b.Working) == 0
	if quiet || next.NoWorkloads {
		next.Verdict = verdictOf(r.step, passes())
		return Drained{Status: next, Workloads: b.Workloads}
	}
	if passed && len(leaving) > 0 {
		next.Since = &metav1.Time{Time: o.firstToLeave(leaving, r.now).Truncate(time.Second)}
	}

	c := o.census(r, b, next.Since)
	res, counts := c.take(ctx, o, leaving)
	found := Drained{Status: next, Workloads: b.Workloads, Again: res.again}
	next.Verdict = verdictOf(r.step, res)
	podstate.KeepExit(next.Verdict.Step, last.Verdict.Step)
	if res.state == Unknown {
		return found
	}
	for _, m := range o.rollout.Owner.Machines {
		if !res.passes() && m.Outdated && m.Role == v1alpha1.RoleReplacement && !c.needed.Has(m.Node) && len(next.Spare) < v1alpha1.MaxSpare {
			next.Spare = append(next.Spare, m.Name)
		}
	}
	// In a steady hold the counts may change with every autoscaler, and aren't worth a write.
	if next.Observed = digest; turned {
		found.Workloads = counts
	}
	if res.passes() {
		next.Outdated = int32(o.rollout.Outdated())
	}
	if res.passes() && next.Since == nil {
		next.Since = &metav1.Time{Time: r.now.Truncate(time.Second)} // What breaks by itself from now on is no drain's doing.
	}
	waited := last.Verdict.Step != nil && last.Verdict.Reason != v1alpha1.StepUnknownReason
	if res.passes() && waited && c.moved {
		next.LandedOn = o.rollout.Target()
	}
	return found
}

// firstToLeave is when the earliest of some Machines' deletions was admitted.
func (o *Owner) firstToLeave(leaving []model.Machine, now time.Time) time.Time {
	times := []time.Time{now}
	for _, m := range leaving {
		if at := o.Object(m).DeletionTimestamp; at != nil {
			times = append(times, at.Time)
		}
		for _, reservation := range o.rollout.Record.Status.Reservations {
			if reservation.UID == m.UID {
				times = append(times, reservation.Time.Time)
			}
		}
	}
	return slices.MinFunc(times, time.Time.Compare)
}

func (o *Owner) census(r *run, b *baseline.Baseline, since *metav1.Time) *census {
	c := &census{run: r, old: b, first: o.rollout.FirstDrain(), doomed: sets.New[v1alpha1.NamespacedName](), needed: sets.New[string](), machines: map[string]model.Machine{}}
	if since != nil {
		c.since = since.Add(-drainSlack)
	}
	for _, m := range o.rollout.Owner.Machines {
		if m.Node != "" {
			c.machines[m.Node] = m
		}
	}
	return c
}

// toBeEvicted returns the Pods that a Machine's drain is about to evict. One whose budget has no room isn't among them:
// that drain may never end, and mustn't hold the next deletion.
func (o *Owner) toBeEvicted(ctx context.Context, r *run, m model.Machine) ([]*corev1.Pod, error) {
	plan, err := planDrain(ctx, r, o.Object(m), m.Node)
	if err != nil {
		return nil, err
	}
	budgets, err := budgetsOver(ctx, r, plan.evicted)
	for _, budget := range budgets {
		if budget.Status.DisruptionsAllowed == 0 && len(budget.Status.DisruptedPods) == 0 {
			plan.evicted = slices.DeleteFunc(plan.evicted, func(pod *corev1.Pod) bool { return guards(budget, pod) })
		}
	}
	return plan.evicted, err
}
