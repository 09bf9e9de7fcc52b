// Package check runs the steps that only read on a Cluster's current Nodes. Its Report's JSON form is a public
// contract: fields and the values of enums may be added, and none is ever renamed or removed.
package check

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

// Report is what some gates say of one Cluster's Machines.
type Report struct {
	metav1.TypeMeta `json:",inline"`
	Time            metav1.Time `json:"time"`
	Namespace       string      `json:"namespace"`
	Cluster         string      `json:"cluster"`
	Source          Source      `json:"source"`
	Gates           []string    `json:"gates"`
	// Passed is true when every step that was run passes for every Machine, but for steps that only audit.
	Passed bool `json:"passed"`
	// Owners are those that the gates select: the control plane first, then the workers by name.
	Owners []Owner `json:"owners"`
	// Notes say which gates and owners were left out, and what else there is to know.
	Notes []string `json:"notes"`
	// NotTested has a sentence for each part of the gates that Passed says nothing about.
	NotTested []string `json:"notTested"`
}

// Source is where the gates came from.
type Source string

const (
	// FromFiles means that the user gave them.
	FromFiles Source = "Files"
	// Stored means that they are in the management cluster.
	Stored Source = "Stored"
	// Default is a gate that names only the Cluster.
	Default Source = "Default"
)

// Owner is one owner's Machines against its steps.
type Owner struct {
	Kind v1alpha1.OwnerKind `json:"kind"`
	Name string             `json:"name"`
	// Steps are in the order in which the server runs them.
	Steps []Step `json:"steps"`
	// Baseline is nil if no step compares with the old Nodes, or if they can't be read.
	Baseline *report.Baseline `json:"likeOldNodes,omitempty"`
	// Windows is nil if its gates have none.
	Windows  *Windows  `json:"windows,omitempty"`
	Machines []Machine `json:"machines"`
}

// Windows is how the time that an owner's windows share stands now. It doesn't count towards Passed.
type Windows struct {
	Open bool `json:"open"`
	// Changes is when they next open or close. It is nil if they never do.
	Changes *metav1.Time `json:"changes,omitempty"`
	Message string       `json:"message"`
}

// Step is one of an owner's steps.
type Step struct {
	Name  string      `json:"name"`
	Phase steps.Phase `json:"phase"`
	// Kind is the field of the gate that says what it does, such as daemonSets.
	Kind string `json:"kind"`
	Acts bool   `json:"acts"`
	// Audits is true when the step itself has mode Audit, and so would hold nothing under an enforcing gate.
	Audits bool `json:"audits"`
	// Default is true for a step that the gates have without listing it.
	Default bool `json:"default,omitempty"`
}

// Machine is what the steps say of one Machine.
type Machine struct {
	Name string `json:"name"`
	Node string `json:"node,omitempty"`
	// Steps has an entry for each of its owner's, in the same order.
	Steps []Outcome `json:"steps"`
}

// Outcome is what one step says of one Machine.
type Outcome struct {
	Name   string `json:"name"`
	Result Result `json:"result"`
	// Message says why, unless the step passes.
	Message string `json:"message,omitempty"`
	// Differences are those from the baseline that keep the step from passing, as except and accept take them.
	Differences []v1alpha1.Difference `json:"differences,omitempty"`
}

// Result sums up an Outcome.
type Result string

const (
	// Passes means that the step passes now. Programs read this value, so it keeps its spelling.
	Passes Result = "Holds"
	// Fails means that something is wrong.
	Fails Result = "Fails"
	// Waits means that the step doesn't pass yet, and nothing is known to be wrong.
	Waits Result = "Waits"
	// Unknown means that it can't be checked. Not knowing is not passing.
	Unknown Result = "Unknown"
	// NotRun is for a step that acts, and for a Machine that is being deleted.
	NotRun Result = "NotRun"
)

// HoldsRollout reports whether a gate would hold a rollout for this result.
func (r Result) HoldsRollout() bool { return r == Fails || r == Waits || r == Unknown }

var bestFirst = []Result{NotRun, Passes, Waits, Unknown, Fails}

// Worse returns the result that a person most needs to see.
func (r Result) Worse(other Result) Result {
	if slices.Index(bestFirst, other) > slices.Index(bestFirst, r) {
		return other
	}
	return r
}

// ResultOf is a Machine's worst result, but for steps that only audit.
func (o Owner) ResultOf(m Machine) Result {
	worst := NotRun
	for i, outcome := range m.Steps {
		if !o.Steps[i].Audits {
			worst = worst.Worse(outcome.Result)
		}
	}
	return worst
}

// waitsForAction reports whether a step that doesn't pass comes after an action, which the server would have run first.
func (o Owner) waitsForAction() bool {
	for i, step := range o.Steps {
		afterAction := !step.Acts && slices.ContainsFunc(o.Steps[:i], func(s Step) bool { return s.Acts && s.Phase == step.Phase })
		if afterAction && slices.ContainsFunc(o.Machines, func(m Machine) bool { return m.Steps[i].Result == Fails || m.Steps[i].Result == Waits }) {
			return true
		}
	}
	return false
}
