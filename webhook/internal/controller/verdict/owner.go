package verdict

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// ownerScope is what one reconcile knows of one owner.
type ownerScope struct {
	visit   *visit
	objects *inventory.Owner
	rollout gate.Rollout
	steps   *steps.Owner
	// shared is the part of a Target that is the same for all the owner's Machines.
	shared    steps.Target
	inRollout bool
	// arriving is true if the Machines may just have been moved. Then they have no status, so they
	// show neither their Nodes nor the rollout, and their gates may not have arrived yet.
	arriving bool
	// requested are the Machines whose deletion was asked for, and due those whose beforeDelete steps must run now.
	requested, due sets.Set[types.UID]
	// ended is the rollout that has just completed, while the steps that audit still check its Machines.
	ended *endedRollout
}

func newOwnerScope(v *visit, objects *inventory.Owner, rollout gate.Rollout, shared steps.Target) *ownerScope {
	s := &ownerScope{
		visit:     v,
		objects:   objects,
		rollout:   rollout,
		steps:     steps.NewOwner(rollout, objects.Objects),
		shared:    shared,
		inRollout: rollout.Owner.InRollout(),
		arriving:  rollout.Owner.CAPIPaused || slices.ContainsFunc(rollout.Owner.Machines, func(m model.Machine) bool { return m.Unjudged }),
		requested: sets.New[types.UID](),
		due:       sets.New[types.UID](),
	}
	for _, request := range rollout.Record.Status.Requests {
		s.requested.Insert(request.UID)
	}
	return s
}

// reconcileOwner stores the baseline, checks each Machine, and answers the requests for deletion.
func (r *reconciler) reconcileOwner(ctx context.Context, s *ownerScope) error {
	if err := r.reconcileBaseline(ctx, s); err != nil {
		return ignoreStale(err)
	}
	s.steps.StoreCanaries = func(ctx context.Context, canaries []v1alpha1.Canary) error {
		spec := *s.objects.Record.Spec.DeepCopy()
		spec.Rollout.Canaries = canaries
		return s.objects.StoreSpec(ctx, r.client, spec)
	}
	if err := s.steps.CollectCanaries(ctx); err != nil {
		return ignoreStale(err)
	}
	// This comes after the baseline, since what is due depends on the drains that were just checked.
	for _, m := range s.rollout.DueForSteps() {
		s.due.Insert(m.UID)
	}

	var errs []error
	answers, checkedAll := map[types.UID]answer{}, true
	for _, m := range s.rollout.Owner.Machines {
		if r.cacheIsBehind(s.steps.Object(m)) {
			s.visit.checkAgainIn(awaitWrite)
			checkedAll = false
			continue
		}
		beforeDelete, err := r.reconcileMachine(ctx, s, m)
		if err != nil {
			errs = append(errs, ignoreStale(fmt.Errorf("checking Machine %s: %w", m.Name, err)))
			checkedAll = false
		}
		if beforeDelete != nil {
			answers[m.UID] = answer{verdict: beforeDelete, leaving: s.rollout.LeavingBesides(m)}
		}
	}
	errs = append(errs, ignoreStale(r.storeAnswers(ctx, s, answers, checkedAll)))
	return errors.Join(errs...)
}

// answer is a beforeDelete verdict, and the other Machines that were leaving when its steps ran.
type answer struct {
	verdict *v1alpha1.StepsVerdict
	leaving []string
}

// storeAnswers writes against the record that the steps ran with, so it fails if another deletion was admitted since.
func (r *reconciler) storeAnswers(ctx context.Context, s *ownerScope, answers map[types.UID]answer, checkedAll bool) error {
	if s.objects.Record == nil {
		return nil
	}
	leaving := sets.New[types.UID]()
	for _, m := range s.rollout.Owner.Machines {
		if s.rollout.Leaving(m) {
			leaving.Insert(m.UID)
		}
	}
	status := *s.objects.Record.Status.DeepCopy()
	status.Drains = s.rollout.Record.Status.Drains
	for i, request := range status.Requests {
		a, answered := answers[request.UID]
		if !answered && (s.due.Has(request.UID) || leaving.Has(request.UID)) {
			continue
		}
		// With no answer, this drops the old verdict. It would let the Machine go when a pause ends days later.
		status.Requests[i].BeforeDelete, status.Requests[i].Leaving = a.verdict, a.leaving
	}
	if wantsRecheck(status) && checkedAll && !s.visit.connecting() {
		status.Recheck.State, status.Recheck.Time = v1alpha1.RecheckDone, metav1.NewTime(r.engine.Clock.Now())
	}
	return s.objects.StoreStatus(ctx, r.client, status)
}

// wantsRecheck reports whether deletions wait for a server that has just started to check every Machine again.
func wantsRecheck(status v1alpha1.MachineRolloutStatus) bool {
	return status.Recheck != nil && status.Recheck.State == v1alpha1.RecheckWanted
}
