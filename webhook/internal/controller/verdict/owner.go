package verdict

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/webhook/internal/workload"
)

// ownerCheck is one check of one owner.
type ownerCheck struct {
	*clusterCheck
	owner     *inventory.Owner
	rollout   gate.Rollout
	inRollout bool
	steps     *steps.Owner
	// shared is the part of a Target that is the same for all the owner's Machines.
	shared steps.Target
	// due are the Machines whose beforeDelete steps must run, and verdicts is what came of that.
	due      []model.Machine
	verdicts map[types.UID]*v1alpha1.StepsVerdict
	// partial is true when some Machine's published verdict may not be that of this check.
	partial bool
}

func (c *clusterCheck) checkOwner(ctx context.Context, owner *inventory.Owner, rollout gate.Rollout) error {
	if rollout.Owner.Deleting {
		return nil
	}
	o := &ownerCheck{
		clusterCheck: c,
		owner:        owner,
		rollout:      rollout,
		inRollout:    rollout.Owner.InRollout(),
		steps:        steps.NewOwner(rollout, owner.Objects),
		shared:       steps.Target{Cluster: c.cluster.Cluster, Workload: workload.Unconnected, Leaving: c.leaving, RolloutBegan: c.rolloutBegan},
		verdicts:     map[types.UID]*v1alpha1.StepsVerdict{},
	}
	if err := o.checkOldNodes(ctx); err != nil {
		return ignoreStale(err)
	}
	o.due = o.rollout.DueForSteps()

	var errs []error
	for _, m := range rollout.Owner.Machines {
		if err := o.checkMachine(ctx, m); err != nil {
			o.partial, errs = true, append(errs, ignoreStale(fmt.Errorf("checking Machine %s: %w", m.Name, err)))
		}
	}
	return errors.Join(append(errs, ignoreStale(o.answerRequests(ctx)))...)
}

// arriving reports whether the Machines may just have been moved. Then they have no status, so they
// show neither their Nodes nor the rollout, and their gates may have yet to arrive.
func (o *ownerCheck) arriving() bool {
	owner := o.rollout.Owner
	return owner.CAPIPaused || slices.ContainsFunc(owner.Machines, func(m model.Machine) bool { return m.Unjudged })
}

func (o *ownerCheck) isDue(uid types.UID) bool {
	return slices.ContainsFunc(o.due, func(m model.Machine) bool { return m.UID == uid })
}

// answerRequests writes against the record that the steps ran with, so it fails if another deletion was admitted since.
func (o *ownerCheck) answerRequests(ctx context.Context) error {
	if o.owner.Record == nil {
		return nil
	}
	status := *o.owner.Record.Status.DeepCopy()
	status.Drains = o.rollout.Record.Status.Drains
	for i, request := range status.Requests {
		m, _ := o.rollout.Machine(request.Machine)
		if verdict, ran := o.verdicts[request.UID]; ran {
			status.Requests[i].BeforeDelete, status.Requests[i].Leaving = verdict, o.rollout.LeavingBesides(m)
		} else if !o.isDue(request.UID) && !o.rollout.Leaving(m) {
			// Nothing keeps this verdict fresh, and it would let the Machine go when a pause ends days later.
			status.Requests[i].BeforeDelete, status.Requests[i].Leaving = nil, nil
		}
	}
	if r := status.Recheck; r != nil && r.State == v1alpha1.RecheckWanted && !o.partial && !o.connecting() {
		r.State, r.Time = v1alpha1.RecheckDone, metav1.NewTime(o.engine.Clock.Now())
	}
	return o.owner.StoreStatus(ctx, o.client, status)
}
