package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// The limits of a MachineRollout's history, as its schema has them.
const (
	MaxRecentRollouts       = 10
	MaxHolds                = 16
	MaxOverrides            = 20
	MaxAcceptances          = 32
	MaxHoldStepLength       = 317
	MaxOverrideReasonLength = 200
)

// RecentRollout is a rollout towards one generation. A further change before it ends starts another.
type RecentRollout struct {
	// number is the one that it had in spec.rollout. It is unset for a rollout that had none.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Number int64 `json:"number,omitempty"`
	// generation is the one that it rolls out. It is unset until that has a Machine.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Generation int64 `json:"generation,omitempty"`
	// previousGeneration is the newest one that it replaces.
	// +optional
	// +kubebuilder:validation:Minimum=1
	PreviousGeneration int64 `json:"previousGeneration,omitempty"`
	// version is the Kubernetes version that it rolls out.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version,omitempty"`
	// previousVersion is the Kubernetes version of previousGeneration.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	PreviousVersion string `json:"previousVersion,omitempty"`
	// templates are those that it rolls out.
	// +optional
	Templates Templates `json:"templates,omitzero"`
	// previousTemplates are those of previousGeneration, as far as the server could read them.
	// +optional
	PreviousTemplates Templates `json:"previousTemplates,omitzero"`
	// causes are what made previousGeneration outdated.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	Causes []RolloutCause `json:"causes,omitempty"`

	// outcome is how it ended, or Running.
	// +required
	Outcome RolloutOutcome `json:"outcome"`
	// startTime is when the server saw it begin.
	// +required
	StartTime metav1.Time `json:"startTime"`
	// endTime is when the server saw it end.
	// +optional
	EndTime *metav1.Time `json:"endTime,omitempty"`

	// holds lists what held the rollout, and for how long. Once the list is full, further causes are added to its last entry.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Holds []Hold `json:"holds,omitempty"`
	// overrides are the first Machines that were exempted from its gates.
	// +optional
	// +listType=map
	// +listMapKey=machine
	// +kubebuilder:validation:MaxItems=20
	Overrides []Override `json:"overrides,omitempty"`
	// accepted are the first differences and Machines that were accepted for it.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Accepted []Acceptance `json:"accepted,omitempty"`
	// audit is what the gates and steps that only audit would have done about it. It is unset if there were none.
	// +optional
	Audit *AuditFinding `json:"audit,omitempty"`
}

// Templates names what Machines are cloned from.
type Templates struct {
	// infrastructure is the name of the infrastructure provider's machine template.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Infrastructure string `json:"infrastructure,omitempty"`
	// bootstrap is the name of the bootstrap template. A control plane has none.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Bootstrap string `json:"bootstrap,omitempty"`
}

// RolloutCause is why Cluster API replaces Machines.
//
// +kubebuilder:validation:Enum=Version;Infrastructure;Bootstrap;FailureDomain;RolloutAfter;Certificates;Rollback;Other
type RolloutCause string

const (
	// RolloutCauseVersion is another Kubernetes version.
	RolloutCauseVersion RolloutCause = "Version"
	// RolloutCauseInfrastructure is another infrastructure template.
	RolloutCauseInfrastructure RolloutCause = "Infrastructure"
	// RolloutCauseBootstrap is another kubeadm configuration or bootstrap template.
	RolloutCauseBootstrap RolloutCause = "Bootstrap"
	// RolloutCauseFailureDomain is another failure domain.
	RolloutCauseFailureDomain RolloutCause = "FailureDomain"
	// RolloutCauseRolloutAfter is a rollout.after that has come.
	RolloutCauseRolloutAfter RolloutCause = "RolloutAfter"
	// RolloutCauseCertificates means that certificates expire soon.
	RolloutCauseCertificates RolloutCause = "Certificates"
	// RolloutCauseRollback is a return to an earlier generation.
	RolloutCauseRollback RolloutCause = "Rollback"
	// RolloutCauseOther is any cause that rollout-gate can't name.
	RolloutCauseOther RolloutCause = "Other"
)

// RolloutOutcome is how a rollout ended.
//
// +kubebuilder:validation:Enum=Running;Completed;Superseded;RolledBack
type RolloutOutcome string

const (
	// OutcomeRunning means that it hasn't.
	OutcomeRunning RolloutOutcome = "Running"
	// OutcomeCompleted means that its last outdated Machine went.
	OutcomeCompleted RolloutOutcome = "Completed"
	// OutcomeSuperseded means that a further change, such as a fix, outdated its generation.
	OutcomeSuperseded RolloutOutcome = "Superseded"
	// OutcomeRolledBack means that its change was taken back.
	OutcomeRolledBack RolloutOutcome = "RolledBack"
)

// OtherHoldReason is the reason of the Hold that takes the causes for which a full list has no room.
const OtherHoldReason = "Other"

// Hold is all the time for which one thing held a rollout.
type Hold struct {
	// reason is one of the reasons of the Held condition, or Other.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason"`
	// step is the step that didn't pass, if it was one.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	Step string `json:"step,omitempty"`
	// seconds is the total of the periods that have ended.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Seconds int64 `json:"seconds,omitempty"`
	// since is when the current period began, if there is one. That period isn't included in seconds.
	// +optional
	Since *metav1.Time `json:"since,omitempty"`
}

// Override is a Machine that a person exempted from every gate.
type Override struct {
	// machine is the Machine's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Machine string `json:"machine"`
	// reason is the start of the person's reason.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	Reason string `json:"reason,omitempty"`
}

// Acceptance is a difference, or a Machine's failing step, that a person accepted for one rollout.
type Acceptance struct {
	// name is a difference, or machine/<machine>/<step>.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=600
	Name string `json:"name"`
	// reason is the start of the person's reason.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	Reason string `json:"reason,omitempty"`
}
