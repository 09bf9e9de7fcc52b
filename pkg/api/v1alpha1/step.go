package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Step is one check. It has a name and exactly one kind.
//
// +kubebuilder:validation:ExactlyOneOf=daemonSets;pods;csi;resources;node;removeTaints;soak;approval;cel;workloads;loadBalancer;kubeletConfig;job;http;prometheus
type Step struct {
	// name identifies the step in verdicts and commands. It is unique within the gate.
	// +required
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and hyphens, and begin and end with a letter or a digit"
	Name string `json:"name"`

	// mode Audit makes this step report without holding anything. Omitted, it is the gate's mode.
	// +optional
	Mode Mode `json:"mode,omitempty"`

	// validFor is how long a step that acts stays done. Omitted, it is done once per Machine or upgrade.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration in h, m, s or ms, such as 90s or 1h30m, with at most 5 digits in each number; a day is 24h"
	ValidFor *metav1.Duration `json:"validFor,omitempty"`

	// oncePer Rollout makes an afterCreate step that acts run for one replacement, the canary. The others wait until
	// it is done, and a Machine that is created outside a rollout skips it. Omitted, it is Machine.
	// +optional
	OncePer OncePer `json:"oncePer,omitempty"`

	// daemonSets passes when each DaemonSet that should run on the Node has a Ready Pod there.
	// +optional
	DaemonSets *DaemonSetsStep `json:"daemonSets,omitempty"`

	// pods passes when enough Ready Pods match a selector.
	// +optional
	Pods *PodsStep `json:"pods,omitempty"`

	// csi passes when CSI drivers are registered on the Node.
	// +optional
	CSI *CSIStep `json:"csi,omitempty"`

	// resources passes when the Node has resources allocatable.
	// +optional
	Resources *ResourcesStep `json:"resources,omitempty"`

	// node passes when the Node has conditions, labels and annotations, and lacks taints.
	// +optional
	Node *NodeStep `json:"node,omitempty"`

	// removeTaints lifts taints from the Node.
	// +optional
	RemoveTaints *RemoveTaintsStep `json:"removeTaints,omitempty"`

	// soak passes when the steps before it have passed without a break for a time.
	// +optional
	Soak *SoakStep `json:"soak,omitempty"`

	// approval passes when a person or a tool has approved the Machine, or the version.
	// +optional
	Approval *ApprovalStep `json:"approval,omitempty"`

	// cel passes when an expression over the Machine, its Node and its Cluster, or over an upgrade, is true.
	// +optional
	CEL *CELStep `json:"cel,omitempty"`

	// workloads passes when the workloads on the Node can bear its drain.
	// +optional
	Workloads *WorkloadsStep `json:"workloads,omitempty"`

	// loadBalancer passes when the cloud's load balancers have been reconciled since the Node became eligible.
	// +optional
	LoadBalancer *LoadBalancerStep `json:"loadBalancer,omitempty"`

	// kubeletConfig passes when the kubelet's live configuration has some fields.
	// +optional
	KubeletConfig *KubeletConfigStep `json:"kubeletConfig,omitempty"`

	// job runs a Job in the workload cluster, and passes when it has completed.
	// +optional
	Job *JobStep `json:"job,omitempty"`

	// http passes when an endpoint says so: a GET looks, and a POST acts.
	// +optional
	HTTP *HTTPStep `json:"http,omitempty"`

	// prometheus passes when the result of a query meets a condition.
	// +optional
	Prometheus *PrometheusStep `json:"prometheus,omitempty"`
}

// OncePer is how often a step that acts is done.
//
// +kubebuilder:validation:Enum=Machine;Rollout
type OncePer string

const (
	// OncePerMachine means that each Machine does the step.
	OncePerMachine OncePer = "Machine"
	// OncePerRollout means that one replacement does the step for its whole rollout.
	OncePerRollout OncePer = "Rollout"
)

// NamespacedName names an object of a workload cluster as namespace/name.
// ---
// Each list of them checks that form itself: a rule costs too much in a list with no MaxItems.
//
// +kubebuilder:validation:MaxLength=317
type NamespacedName string

// StepDetail is the step that a verdict is about.
type StepDetail struct {
	// name is the step's name, as gate/step where that is ambiguous.
	// +required
	// +kubebuilder:validation:MaxLength=317
	Name string `json:"name"`
	// auditReason is StepFailed, StepWaiting or StepUnknown. It is set only for a step that audits.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	AuditReason string `json:"auditReason,omitempty"`
	// until is when the step will pass if nothing changes. It is set while only a soak or stableFor is left to wait for.
	// +optional
	Until *metav1.Time `json:"until,omitempty"`
	// canary is the other Machine that does the step for the whole rollout, if that is what the step waits for.
	// +optional
	// +kubebuilder:validation:MaxLength=253
	Canary string `json:"canary,omitempty"`
	// differences are the first of the differences from the baseline that keep the step from passing.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=10
	Differences []Difference `json:"differences,omitempty"`
	// pod is the Pod that makes the step fail, if one does.
	// +optional
	Pod *PodDetail `json:"pod,omitempty"`
	// job is the step's Job in the workload cluster, as namespace/name.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	Job string `json:"job,omitempty"`
}

// PodDetail says why a Pod of a workload cluster doesn't work. It stays the same through a crash loop.
type PodDetail struct {
	// name is the Pod's namespace/name. It is unset for a DaemonSet's failed Pod, which is replaced again and again.
	// +optional
	// +kubebuilder:validation:MaxLength=317
	Name string `json:"name,omitempty"`
	// container is the one that has crashed or can't start.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Container string `json:"container,omitempty"`
	// exitCode is that of the container's last run.
	// +optional
	ExitCode *int32 `json:"exitCode,omitempty"`
	// message is the kubelet's reason for that exit, such as OOMKilled. With no exitCode, it is why the
	// scheduler or the kubelet doesn't run the Pod.
	// +optional
	// +kubebuilder:validation:MaxLength=400
	Message string `json:"message,omitempty"`
}

// MaxStepDifferences is how many differences a StepDetail lists.
const MaxStepDifferences = 10

// Keys that steps use.
const (
	// StepsAnnotation on a Machine is the server's memory of its steps, and on a MachineRollout of an upgrade's. Its format is private.
	StepsAnnotation = "rollout-gate.io/steps"
	// VerdictStepAnnotation on a Machine is the step that its RolloutGatePassed condition is about, as a StepDetail in JSON.
	VerdictStepAnnotation = "rollout-gate.io/verdict-step"
	// ApprovedAnnotationPrefix and the name of an approval step, with . for /, make the annotation
	// that approves a Machine. Its value is the reason. On a Cluster it approves one version, and its value
	// is "<version>" or "<version>: <reason>".
	ApprovedAnnotationPrefix = "approved.rollout-gate.io/"
	// WaitingLabelPrefix and the name of a step make the label that a Node carries while that step
	// waits for an outside agent. Its value is afterCreate or beforeDelete.
	WaitingLabelPrefix = "waiting.rollout-gate.io/"
	// CredentialsLabel must be "true" on a Secret for a step to read it.
	CredentialsLabel = "rollout-gate.io/credentials"
)
