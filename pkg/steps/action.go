package steps

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/baseline"
)

// begun reports whether the start of an action is stored. If not, it notes the start in the memory.
// No request may be sent before then: after a restart it would be sent again with another ID.
func (r *run) begun() bool {
	if r.progress.Started.IsZero() {
		r.progress.Started = r.now
	}
	return !r.progress.Started.Equal(r.now)
}

// starting is the result of an action that hasn't begun.
func starting() result { return unknown("starting").after(time.Second) }

// unlessDone makes an action read its Machine from the API server first. A new leader's
// cache may not show yet that the previous leader has done the action.
func (r *run) unlessDone(act func(context.Context) result) func(context.Context) result {
	if r.Machine == nil || r.engine.Live == nil {
		return act
	}
	key, seen := client.ObjectKeyFromObject(r.Machine), *r.progress
	return func(ctx context.Context) result {
		reading, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		machine := &clusterv1.Machine{}
		if r.engine.Live.Get(reading, key, machine) != nil {
			return unknown("can't read the Machine from the management cluster")
		}
		if stored := Recall(machine).Steps[r.step.key()]; !stored.Started.Equal(seen.Started) || !stored.Done.IsZero() || stored.Created {
			return starting() // The cache brings the next check when it catches up.
		}
		if r.step.OncePerRollout() && !r.stillCanary(reading, seen.Rollout) {
			return starting()
		}
		return act(ctx)
	}
}

// attemptID names one attempt at an action for one Machine or upgrade. It has no UID in it, since a move changes those.
func (r *run) attemptID() string {
	name := r.Cluster.Name
	if r.Machine != nil {
		name = r.Machine.Name
	}
	sum := sha256.Sum256(fmt.Appendln(nil, r.Cluster.Namespace, name, r.step.key(), r.progress.Attempt, r.progress.Started.UnixNano()))
	return hex.EncodeToString(sum[:16])
}

// excused reports whether the Machine came too early for an action or an agent.
func (r *run) excused() bool {
	return r.step.Phase == AfterCreate && !is[essentialActor](r.step) && (r.Settled || r.Memory.Older[r.step.Gate.Name])
}

// settled returns an action's result if it needs no check: it is done, has failed for good, or must wait.
func (r *run) settled(ctx context.Context) (result, bool) {
	var left time.Duration
	done, expires := !r.progress.Done.IsZero(), r.step.Spec.ValidFor != nil
	if done && expires {
		left = r.progress.Done.Add(r.step.Spec.ValidFor.Duration).Sub(r.now)
	}
	over := r.progress.Retry || done && expires && left <= 0
	switch {
	case done && !over:
		return passes().after(left), true
	case r.progress.Failure != "" && !over:
		return failed("%s", r.progress.Failure), true
	case r.Owner.CAPIPaused:
		return unknown("Cluster API is paused"), true
	case over:
		if r.Upgrade != nil && r.step.NeedsApproval() {
			r.progress.Approval, r.progress.Approved = r.step.approvedAnnotation(), r.Upgrade.Version
		}
		if err := r.undo(ctx, r.progress); err != nil {
			return errored(err), true
		}
		*r.progress = progress{Attempt: r.progress.Attempt + 1}
	}
	return result{}, false
}

// Tidy forgets every step but those to keep, and removes what forgotten and finished steps have made.
// It must see the memory as it was stored: an action isn't done until that is written down.
func (t Target) Tidy(ctx context.Context, keep []Step) error {
	var errs []error
	for key, r := range t.Memory.Steps {
		var err error
		if !slices.ContainsFunc(keep, func(s Step) bool { return s.key() == key }) {
			if err = t.undo(ctx, &r); err == nil {
				r = progress{}
			}
		} else if !r.Done.IsZero() {
			err = t.removeMade(ctx, &r)
		}
		t.Memory.set(key, r)
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

// undo removes what would make the step's next attempt look done.
func (t Target) undo(ctx context.Context, r *progress) error {
	if t.Machine != nil {
		delete(t.Machine.Annotations, r.Approval)
	} else if approves(t.Cluster, r.Approval, r.Approved) { // It may be for the next version by now.
		delete(t.Cluster.Annotations, r.Approval)
	}
	return t.removeMade(ctx, r)
}

func (t Target) removeMade(ctx context.Context, r *progress) error {
	if r.Made == (made{}) {
		return nil
	}
	err := ErrUnreachable
	if t.Workload.Live != nil {
		job := &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: r.Made.Namespace, Name: r.Made.Name}}
		err = t.Workload.Live.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground))
	}
	if baseline.IgnoreAbsent(err) != nil {
		return fmt.Errorf("can't delete Job %s/%s: %w", r.Made.Namespace, r.Made.Name, Stable(err))
	}
	r.Made = made{}
	return nil
}
