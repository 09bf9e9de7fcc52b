package verdict

import (
	"context"
	"sync"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

// checkOldNodes stores the baseline for as long as a rollout runs, and checks the rollout's drains against it.
// No replacement may pass before it is stored, since the old Nodes would then go and take it along.
func (o *ownerCheck) checkOldNodes(ctx context.Context) error {
	o.shared.Baseline = sync.OnceValues(func() (*baseline.Baseline, error) {
		return o.steps.Baseline(ctx, o.workload().Cached, o.engine.Clock.Now())
	})
	if !o.inRollout || !o.steps.UsesBaseline() {
		if o.owner.Record == nil || o.arriving() {
			return nil
		}
		o.rollout.Record.Status.Drains = nil
		return o.storeBaseline(ctx, nil)
	}
	if o.owner.Record == nil {
		o.shared.Baseline = func() (*baseline.Baseline, error) { return nil, baseline.ErrNotRecorded }
		return nil
	}

	shared := o.shared
	shared.Workload = o.workload()
	drained := o.steps.Drains(ctx, o.engine, shared)
	if o.checkAgainIn(drained.Again); !o.connecting() {
		o.rollout.Record.Status.Drains = drained.Status
	}
	b, err := o.shared.Baseline()
	if err != nil {
		o.checkAgainIn(retrySoon)
		return nil //nolint:nilerr // The steps report it.
	}
	b.Workloads = drained.Workloads
	return o.storeBaseline(ctx, &b.OldNodes)
}

func (o *ownerCheck) storeBaseline(ctx context.Context, old *v1alpha1.OldNodes) error {
	if old == nil && o.owner.Record.Spec.OldNodes == nil {
		return nil
	}
	spec := *o.owner.Record.Spec.DeepCopy()
	spec.OldNodes = old.DeepCopy()
	return o.owner.StoreSpec(ctx, o.client, spec)
}
