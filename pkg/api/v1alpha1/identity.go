package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RolloutIdentity tells an owner's running rollout from its others. A further change or a rollback
// is another rollout, also if it returns to an earlier generation.
type RolloutIdentity struct {
	// number is higher than that of each earlier rollout of the owner.
	// +required
	// +kubebuilder:validation:Minimum=1
	Number int64 `json:"number"`
	// generation is the one that it rolls towards. It is unset until that has a Machine.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Generation int64 `json:"generation,omitempty"`
	// previousGeneration is the newest one that it replaces.
	// +optional
	// +kubebuilder:validation:Minimum=1
	PreviousGeneration int64 `json:"previousGeneration,omitempty"`
	// causes are what made previousGeneration outdated.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=8
	Causes []RolloutCause `json:"causes,omitempty"`
	// canaries has an entry for each step with oncePer: Rollout that a Machine has reached.
	// +optional
	// +listType=map
	// +listMapKey=step
	Canaries []Canary `json:"canaries,omitempty"`
}

// Canary is the Machine that does a step for its whole rollout.
type Canary struct {
	// step names the step as phase/gate/name/kind.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=400
	Step string `json:"step"`
	// machine is the Machine's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Machine string `json:"machine"`
	// doneTime is when the step passed. It is unset until then.
	// +optional
	DoneTime *metav1.Time `json:"doneTime,omitempty"`
}

// MaxUsedAcceptances is how many entries MachineRolloutSpec.UsedAcceptances can have.
const MaxUsedAcceptances = 128

// UsedAcceptance ties an acceptance to the rollout in which it counted, so that it counts in no other.
type UsedAcceptance struct {
	Acceptance `json:",inline"`
	// generation is the one that the acceptance names.
	// +required
	// +kubebuilder:validation:Minimum=1
	Generation int64 `json:"generation"`
	// rollout is the rollout's number. It is unset for a rollout that had none.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Rollout int64 `json:"rollout,omitempty"`
}

// RolloutApprovedAnnotationPrefix and any name make an annotation on an owner that approves a step with oncePer: Rollout.
// Its value is "<step> in rollout <number>", or that and ": <reason>".
const RolloutApprovedAnnotationPrefix = "rollout-approved.rollout-gate.io/"
