package v1alpha1

// DefaultSteps says whether a gate has the default steps.
//
// +kubebuilder:validation:Enum=Enabled;Disabled
type DefaultSteps string

const (
	// DefaultStepsEnabled asks of new Nodes what works on the old ones.
	DefaultStepsEnabled DefaultSteps = "Enabled"
	// DefaultStepsDisabled leaves only the steps that the gate lists.
	DefaultStepsDisabled DefaultSteps = "Disabled"
)

// DefaultStep is the name of a step that a gate has without listing it.
//
// +kubebuilder:validation:Enum=default-daemons;default-static-pods;default-csi;default-resources;default-devices;default-node;default-workloads
type DefaultStep string

// The default steps, in the order in which they run.
const (
	// DefaultDaemons asks for the DaemonSets that work on the old Nodes.
	DefaultDaemons DefaultStep = "default-daemons"
	// DefaultStaticPods asks for the static Pods that work on the old Nodes.
	DefaultStaticPods DefaultStep = "default-static-pods"
	// DefaultCSI asks for the CSI drivers of the old Nodes.
	DefaultCSI DefaultStep = "default-csi"
	// DefaultResources asks for some of each extended resource of the old Nodes.
	DefaultResources DefaultStep = "default-resources"
	// DefaultDevices asks for devices from the DRA drivers of the old Nodes.
	DefaultDevices DefaultStep = "default-devices"
	// DefaultNode asks for the conditions of the old Nodes, and for no cordon or taint that they lack.
	DefaultNode DefaultStep = "default-node"
	// DefaultWorkloads asks that the applications of the old Nodes work on the new ones, and that evicted Pods come up.
	DefaultWorkloads DefaultStep = "default-workloads"
)

// Difference names one way in which a new Node may differ from the baseline, as KIND/NAME. The kinds are
// daemonset, static-pod and workload, each with namespace/name, and csi, resource, dra, taint and condition.
//
// +kubebuilder:validation:MaxLength=330
type Difference string

// DifferenceKind is the part of a Difference before its first slash.
type DifferenceKind string

// The kinds of Difference.
const (
	DifferenceDaemonSet DifferenceKind = "daemonset"
	DifferenceStaticPod DifferenceKind = "static-pod"
	DifferenceCSI       DifferenceKind = "csi"
	DifferenceResource  DifferenceKind = "resource"
	DifferenceDRA       DifferenceKind = "dra"
	DifferenceTaint     DifferenceKind = "taint"
	DifferenceCondition DifferenceKind = "condition"
	DifferenceWorkload  DifferenceKind = "workload"
)

// Named returns the Difference of this kind with a name.
func (k DifferenceKind) Named(name string) Difference { return Difference(string(k) + "/" + name) }

// AcceptedAnnotationPrefix and any name make an annotation on an owner that accepts something for one rollout.
// Its value is "<what> in generation <number>: <reason>", where <what> is a difference, such as
// taint/example.com/gpu, or machine/<machine>/<step> for one Machine despite one step.
const AcceptedAnnotationPrefix = "accepted.rollout-gate.io/"

// MaxWorkloads is how many revisions of workloads a baseline can have.
const MaxWorkloads = 4000

// OldNodes is the baseline: what most of an owner's proven incumbents have. It grows for as long as they remain.
type OldNodes struct {
	// generations are those of the incumbents that it was inferred from.
	// +optional
	// +listType=set
	Generations []int64 `json:"generations,omitempty"`
	// nodes is the most old Nodes that were compared at one time.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Nodes int32 `json:"nodes,omitempty"`
	// daemonSets had a Pod that worked.
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	DaemonSets []NamespacedName `json:"daemonSets,omitempty"`
	// staticPods worked. Each is named without the Node's name at its end.
	// +optional
	// +listType=set
	// +kubebuilder:validation:items:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$`
	StaticPods []NamespacedName `json:"staticPods,omitempty"`
	// csiDrivers were registered.
	// +optional
	// +listType=set
	CSIDrivers []string `json:"csiDrivers,omitempty"`
	// resources are the extended resources that were allocatable.
	// +optional
	// +listType=set
	Resources []string `json:"resources,omitempty"`
	// draDrivers published devices for the Node.
	// +optional
	// +listType=set
	DRADrivers []string `json:"draDrivers,omitempty"`
	// taints are the NoSchedule and NoExecute taints that a new Node may have too, as key:effect.
	// +optional
	// +listType=set
	Taints []string `json:"taints,omitempty"`
	// conditions are the statuses of Node conditions, as type=status.
	// +optional
	// +listType=set
	Conditions []string `json:"conditions,omitempty"`
	// liveConditions are the types of condition that had a recent heartbeat. A new Node must report them.
	// +optional
	// +listType=set
	LiveConditions []string `json:"liveConditions,omitempty"`
	// minority counts the Nodes that had something which most did not have. It keeps that out of
	// the baseline when those Nodes are the last ones left.
	// +optional
	// +mapType=atomic
	Minority map[string]int32 `json:"minority,omitempty"`
	// workloads has the revisions of workloads that worked on an old Node, and how many of
	// their Pods worked in the whole cluster.
	// +optional
	// +mapType=atomic
	// +kubebuilder:validation:MaxProperties=4000
	Workloads map[string]int32 `json:"workloads,omitempty"`
}
