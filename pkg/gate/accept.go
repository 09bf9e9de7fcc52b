package gate

import (
	"slices"

	"k8s.io/utils/ptr"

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
func (r Rollout) Spent(a model.Acceptance) bool { return r.usedOutside(a, r.identity.Number) }

// usedOutside reports whether an acceptance has counted in a rollout other than the one with this number.
func (r Rollout) usedOutside(a model.Acceptance, number int64) bool {
	used := r.Record.Spec.UsedAcceptances
	if i := indexOfUsed(used, a); i >= 0 && (used[i].Rollout == 0 || used[i].Rollout != number) {
		return true
	}
	// Only the history knows what ended under an earlier release.
	return slices.ContainsFunc(r.Record.Status.History, func(past v1alpha1.RecentRollout) bool {
		return past.Outcome != v1alpha1.OutcomeRunning && past.Generation == a.Generation && slices.Contains(past.Accepted, recorded(a))
	})
}

// usedAcceptances ties each acceptance to the first rollout towards its generation that sees it.
func (r Rollout) usedAcceptances() []v1alpha1.UsedAcceptance {
	used := slices.Clone(r.Record.Spec.UsedAcceptances)
	// The recorded rollout may just have ended, on an acceptance that it had no time to note.
	for _, id := range []v1alpha1.RolloutIdentity{ptr.Deref(r.Record.Spec.Rollout, v1alpha1.RolloutIdentity{}), r.identity} {
		for _, a := range r.acceptances(func(a model.Acceptance) bool { return a.Generation == id.Generation }) {
			if indexOfUsed(used, a) >= 0 {
				continue
			}
			entry := v1alpha1.UsedAcceptance{Acceptance: recorded(a), Generation: a.Generation}
			if !r.usedOutside(a, id.Number) {
				entry.Rollout = id.Number
			}
			used = append(used, entry)
		}
	}
	// A full list gives up the entries whose annotation is gone, and then takes no more. Either way it stays as it is in a hold.
	if len(used) > v1alpha1.MaxUsedAcceptances {
		used = slices.DeleteFunc(used, func(entry v1alpha1.UsedAcceptance) bool {
			return !slices.ContainsFunc(r.Owner.Acceptances, func(a model.Acceptance) bool { return isUseOf(entry, a) })
		})
	}
	return used[:min(len(used), v1alpha1.MaxUsedAcceptances)]
}

func indexOfUsed(used []v1alpha1.UsedAcceptance, a model.Acceptance) int {
	return slices.IndexFunc(used, func(entry v1alpha1.UsedAcceptance) bool { return isUseOf(entry, a) })
}

func isUseOf(entry v1alpha1.UsedAcceptance, a model.Acceptance) bool {
	return entry.Generation == a.Generation && entry.Name == a.Name && entry.Acceptance == recorded(a)
}

func (r Rollout) acceptances(match func(model.Acceptance) bool) []model.Acceptance {
	return slices.DeleteFunc(slices.Clone(r.Owner.Acceptances), func(a model.Acceptance) bool { return a.Name == "" || !match(a) })
}

// noteAcceptances keeps every acceptance in the history, also one that is taken back: it may have let old Machines go.
func (r Rollout) noteAcceptances(running *v1alpha1.RecentRollout) {
	for _, a := range r.acceptances(func(a model.Acceptance) bool {
		return a.Generation == running.Generation && !r.usedOutside(a, running.Number)
	}) {
		if len(running.Accepted) < v1alpha1.MaxAcceptances && !slices.Contains(running.Accepted, recorded(a)) {
			running.Accepted = append(running.Accepted, recorded(a))
		}
	}
}

func recorded(a model.Acceptance) v1alpha1.Acceptance {
	return v1alpha1.Acceptance{Name: a.Name, Reason: wording.Cut(a.Reason, v1alpha1.MaxOverrideReasonLength)}
}
