package v1alpha1

// Step is one check. It has a name and exactly one kind.
type Step struct {
	// name identifies the step in verdicts and commands.
	// +required
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// mode Audit makes this step report without holding anything. Omitted, it is the gate's mode.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// daemonSets holds when each DaemonSet that should run on the Node has a Ready Pod there.
	// +optional
	DaemonSets *DaemonSetsStep `json:"daemonSets,omitempty"`
}

// DaemonSetsStep says which DaemonSets must have a Ready Pod on the Node.
type DaemonSetsStep struct {
	// names lists DaemonSets as namespace/name. One that doesn't exist fails the step.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	Names []NamespacedName `json:"names,omitempty"`
}

// NamespacedName names an object of a workload cluster as namespace/name.
//
// +kubebuilder:validation:MaxLength=317
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
type NamespacedName string
