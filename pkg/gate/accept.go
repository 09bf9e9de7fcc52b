package gate

import (
	"slices"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// Accepted returns what is accepted for a Machine. A replacement keeps that when a further change outdates it:
// it is at work by then, and would otherwise count as abandoned.
func (r Rollout) Accepted(m model.Machine) []model.Acceptance {
	return r.acceptances(func(a model.Acceptance) bool {
		if a.Machine() != "" {
			return a.Machine() == m.Name && a.Generation == m.Generation
		}
		return r.inRollout && m.Role == v1alpha1.RoleReplacement && a.Generation == m.Generation && (m.Outdated || !r.Spent(a))
	})
}

// AcceptedNow returns what is accepted for the running rollout.
func (r Rollout) AcceptedNow() []model.Acceptance {
	return r.acceptances(func(a model.Acceptance) bool { return r.inRollout && a.Generation == r.Target() && !r.Spent(a) })
}

// Spent reports whether an acceptance belongs to a rollout that has ended. Its annotation may stay in Git
// for good, and a rollback may bring its generation back.
func (r Rollout) Spent(a model.Acceptance) bool {
	return slices.ContainsFunc(r.Record.Status.History, func(past v1alpha1.RecentRollout) bool {
		return past.Outcome != v1alpha1.OutcomeRunning && past.Generation == a.Generation && slices.Contains(past.Accepted, recorded(a))
	})
}

func (r Rollout) acceptances(match func(model.Acceptance) bool) []model.Acceptance {
	return slices.DeleteFunc(slices.Clone(r.Owner.Acceptances), func(a model.Acceptance) bool { return a.Name == "" || !match(a) })
}

// noteAcceptances keeps every acceptance in the history, also one that is taken back: it may have let old Machines go.
func (r Rollout) noteAcceptances(running *v1alpha1.RecentRollout) {
	for _, a := range r.acceptances(func(a model.Acceptance) bool { return a.Generation == running.Generation && !r.Spent(a) }) {
		if len(running.Accepted) < v1alpha1.MaxAcceptances && !slices.Contains(running.Accepted, recorded(a)) {
			running.Accepted = append(running.Accepted, recorded(a))
		}
	}
}

func recorded(a model.Acceptance) v1alpha1.Acceptance {
	return v1alpha1.Acceptance{Name: a.Name, Reason: wording.Cut(a.Reason, v1alpha1.MaxOverrideReasonLength)}
}
