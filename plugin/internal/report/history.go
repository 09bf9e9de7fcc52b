package report

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
)

// History is the recent rollouts of a Cluster's owners.
type History struct {
	metav1.TypeMeta `json:",inline"`
	// Time is when it was made. What still lasts is counted until then.
	Time      metav1.Time    `json:"time"`
	Namespace string         `json:"namespace"`
	Cluster   string         `json:"cluster"`
	Owners    []OwnerHistory `json:"owners"`
}

// OwnerHistory is the recent rollouts of one owner.
type OwnerHistory struct {
	Kind v1alpha1.OwnerKind `json:"kind"`
	Name string             `json:"name"`
	// Rollouts are newest first.
	Rollouts []PastRollout `json:"rollouts"`
}

// PastRollout is a rollout that runs or has ended.
type PastRollout struct {
	// Number counts the owner's rollouts. It is unset for one that an earlier release recorded.
	Number int64 `json:"number,omitempty"`
	// Generation is zero if it has had no Machine.
	Generation         int64                   `json:"generation"`
	PreviousGeneration int64                   `json:"previousGeneration"`
	Version            string                  `json:"version,omitempty"`
	PreviousVersion    string                  `json:"previousVersion,omitempty"`
	Templates          v1alpha1.Templates      `json:"templates,omitzero"`
	PreviousTemplates  v1alpha1.Templates      `json:"previousTemplates,omitzero"`
	Causes             []v1alpha1.RolloutCause `json:"causes"`
	Outcome            v1alpha1.RolloutOutcome `json:"outcome"`
	Started            metav1.Time             `json:"started"`
	Ended              *metav1.Time            `json:"ended,omitempty"`
	Seconds            int64                   `json:"seconds"`
	// HeldSeconds is the sum of Holds.
	HeldSeconds int64               `json:"heldSeconds"`
	Holds       []PastHold          `json:"holds"`
	Overrides   []v1alpha1.Override `json:"overrides"`
	// Accepted is what people accepted for it, also what they took back later.
	Accepted []v1alpha1.Acceptance `json:"accepted"`
	// Audit is nil if no gate or step audited it.
	Audit *AuditFinding `json:"audit,omitempty"`
}

// PastHold is all the time for which one thing held a rollout.
type PastHold struct {
	Reason  string `json:"reason"`
	Step    string `json:"step,omitempty"`
	Seconds int64  `json:"seconds"`
	// Lasts is true for what holds the rollout now.
	Lasts bool `json:"lasts,omitempty"`
}

// BuildHistory makes the History of some of a Cluster's owners from what the server has recorded.
func BuildHistory(namespace, cluster string, rollouts []gate.Rollout, now time.Time) History {
	h := History{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "HistoryReport"},
		Time:     metav1.NewTime(now), Namespace: namespace, Cluster: cluster, Owners: []OwnerHistory{},
	}
	for _, r := range rollouts {
		owner := OwnerHistory{Kind: r.Owner.Kind, Name: r.Owner.Name, Rollouts: []PastRollout{}}
		// An uninstall clears the phase. Since then nothing was held, and nothing saw a rollout end.
		until, watched := now, r.Record.Status.Phase != ""
		if !watched {
			until = lastWrite(&r.Record)
		}
		for _, recent := range r.Record.Status.History {
			owner.Rollouts = append(owner.Rollouts, pastRollout(recent, until, watched))
		}
		h.Owners = append(h.Owners, owner)
	}
	return h
}

func pastRollout(recent v1alpha1.RecentRollout, until time.Time, watched bool) PastRollout {
	if recent.EndTime != nil {
		until = recent.EndTime.Time
	}
	// Our clock may be behind the server's.
	since := func(t metav1.Time) int64 { return max(until.Unix()-t.Unix(), 0) }
	past := PastRollout{
		Number:             recent.Number,
		Generation:         recent.Generation,
		PreviousGeneration: recent.PreviousGeneration,
		Version:            recent.Version,
		PreviousVersion:    recent.PreviousVersion,
		Templates:          recent.Templates,
		PreviousTemplates:  recent.PreviousTemplates,
		Causes:             append([]v1alpha1.RolloutCause{}, recent.Causes...),
		Outcome:            recent.Outcome,
		Started:            recent.StartTime,
		Ended:              recent.EndTime,
		Seconds:            since(recent.StartTime),
		Holds:              []PastHold{},
		Overrides:          append([]v1alpha1.Override{}, recent.Overrides...),
		Accepted:           append([]v1alpha1.Acceptance{}, recent.Accepted...),
		Audit:              findingOf(recent.Audit),
	}
	for _, hold := range recent.Holds {
		h := PastHold{Reason: hold.Reason, Step: hold.Step, Seconds: hold.Seconds, Lasts: watched && hold.Since != nil}
		if hold.Since != nil {
			h.Seconds += since(*hold.Since)
		}
		past.Holds, past.HeldSeconds = append(past.Holds, h), past.HeldSeconds+h.Seconds
	}
	return past
}
