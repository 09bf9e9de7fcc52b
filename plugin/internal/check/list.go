package check

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// List is what was found in many Clusters.
type List struct {
	metav1.TypeMeta `json:",inline"`
	Time            metav1.Time `json:"time"`
	// Passed is true when there are Items, all of them passed, and there are no Errors.
	Passed bool     `json:"passed"`
	Items  []Report `json:"items"`
	// Skipped have nothing to check, and Errors couldn't be checked.
	Skipped []Unchecked `json:"skipped"`
	Errors  []Unchecked `json:"errors"`
}

// Unchecked is a Cluster that has no Report, and why.
type Unchecked struct {
	Namespace string `json:"namespace"`
	Cluster   string `json:"cluster"`
	Message   string `json:"message"`
}

// NothingToCheckError means that the gates select nothing in a Cluster. Among many Clusters, that is no failure.
type NothingToCheckError string

func (e NothingToCheckError) Error() string { return string(e) }

// NewList returns an empty List.
func NewList(now time.Time) List {
	return List{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "CheckReportList"},
		Time:     metav1.NewTime(now), Items: []Report{}, Skipped: []Unchecked{}, Errors: []Unchecked{},
	}
}

// Conclude sets Passed once the List is complete.
func (l *List) Conclude() {
	l.Passed = len(l.Items) > 0 && len(l.Errors) == 0 && !slices.ContainsFunc(l.Items, func(r Report) bool { return !r.Passed })
}

// Worst returns the first of the worst outcomes, but for steps that only audit, and how many of the Machines don't pass.
func (r Report) Worst() (worst Outcome, notPassing, machines int) {
	worst.Result = Passes
	for _, o := range r.Owners {
		for _, m := range o.Machines {
			if machines++; o.ResultOf(m).HoldsRollout() {
				notPassing++
			}
			for i, outcome := range m.Steps {
				if !o.Steps[i].Audits && worst.Result.Worse(outcome.Result) != worst.Result {
					worst = outcome
				}
			}
		}
	}
	return worst, notPassing, machines
}
