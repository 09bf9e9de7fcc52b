package v1alpha1

// Placement says which placement group each generation gets.
type Placement struct {
	// controlPlane places the generations of the KubeadmControlPlane.
	// +optional
	ControlPlane *PlacementRule `json:"controlPlane,omitempty"`
	// workers places the generations of each MachineDeployment, and of each MachineSet that has none.
	// +optional
	Workers *PlacementRule `json:"workers,omitempty"`
}

// PlacementRule says how an owner's generations get their groups. A generation keeps the group that it has.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.groups) && has(self.nameTemplate))",message="set at most one of groups and nameTemplate"
type PlacementRule struct {
	// groups are existing groups. A new generation gets the first in which no Machine of the
	// Cluster lives, or with none free the emptiest.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=63
	Groups []string `json:"groups,omitempty"`

	// nameTemplate names a group for each generation, from the placeholders .cluster.namespace, .cluster.name,
	// .owner.name and .generation, each in double braces. With neither this nor groups, the name is
	// <namespace>-<owner>-<generation>, with --md or --ms after the owner if another owner has its name.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	NameTemplate string `json:"nameTemplate,omitempty"`

	// mode is Hint, the default, which only labels, or Apply, which also writes the group into each
	// new InfraMachine's own field if that is unset.
	// +optional
	Mode PlacementMode `json:"mode,omitempty"`

	// field is the path of that string field, such as spec.placement.name, for a kind of InfraMachine
	// that isn't built in. It is always under spec, so the leading "spec." may be left out.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Field string `json:"field,omitempty"`
}

// PlacementMode says how a group reaches the infrastructure provider.
//
// +kubebuilder:validation:Enum=Hint;Apply
type PlacementMode string

const (
	// PlacementHint only labels, for other tooling to act on.
	PlacementHint PlacementMode = "Hint"
	// PlacementApply also writes the InfraMachine's own field.
	PlacementApply PlacementMode = "Apply"
)

// Keys on a Machine and its InfraMachine, beside GenerationLabel and PlacementGroupLabel.
const (
	// PlacementLabel has the PlacementOutcome.
	PlacementLabel = "rollout-gate.io/placement"
	// PlacementErrorAnnotation goes with PlacementMissed: it is why the field couldn't be written.
	// Without it, the InfraMachine was created while the webhook didn't answer.
	PlacementErrorAnnotation = "rollout-gate.io/placement-error"
)

// PlacementOutcome is what became of an InfraMachine's own placement field.
type PlacementOutcome string

const (
	// PlacementHinted means that the field wasn't to be written: the group is only in the label.
	PlacementHinted PlacementOutcome = "hinted"
	// PlacementApplied means that the field has the group.
	PlacementApplied PlacementOutcome = "applied"
	// PlacementKept means that the field was to be written, but the machine template had chosen another group.
	PlacementKept PlacementOutcome = "kept"
	// PlacementMissed means that the field was to be written, and wasn't.
	PlacementMissed PlacementOutcome = "missed"
	// PlacementAdopted is on a Machine that arrived at work, by a move or a restore, with no outcome.
	// It turns into PlacementHinted when its InfraMachine is labelled.
	PlacementAdopted PlacementOutcome = "adopted"
)

// Reasons of ReadyCondition that go with False.
const (
	// PlacementImpossibleReason says that the group can't be written into an owner's InfraMachines.
	PlacementImpossibleReason = "PlacementImpossible"
	// PlacementOverruledReason says that another gate's placement decides for an owner, and differs.
	PlacementOverruledReason = "PlacementOverruled"
)
