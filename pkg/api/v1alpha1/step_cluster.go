package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// WorkloadsStep holds a deletion while the drain of the Node would hurt.
type WorkloadsStep struct {
	// blockingPods holds the deletion while a Pod on the Node has these labels.
	// +optional
	BlockingPods *metav1.LabelSelector `json:"blockingPods,omitempty"`
	// barePods says whether to wait for Pods that have no controller. The default is Ignore.
	// +optional
	BarePods WaitPolicy `json:"barePods,omitempty"`
	// runningJobs says whether to wait for the Pods of Jobs to end. The default is Ignore.
	// +optional
	RunningJobs WaitPolicy `json:"runningJobs,omitempty"`
	// stuckWorkloads says whether to wait for what waiting won't fix: a workload with no replica
	// elsewhere, a PodDisruptionBudget that can never allow a disruption, and a workload that is
	// broken for another reason than the rollout. The default is Ignore.
	// +optional
	StuckWorkloads WaitPolicy `json:"stuckWorkloads,omitempty"`
	// brokenAfter is how long a Pod must have been unready to count as broken for another reason.
	// That takes a Pod that was unready before the rollout, or is on a Node from before it. The default is 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration in h, m, s or ms, such as 90s or 1h30m, with at most 5 digits in each number; a day is 24h"
	BrokenAfter *metav1.Duration `json:"brokenAfter,omitempty"`
	// except leaves out Deployments, StatefulSets and PodDisruptionBudgets, as namespace/name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be namespace/name in lower case, such as kube-system/kube-proxy"
	Except []NamespacedName `json:"except,omitempty"`
}

// WaitPolicy says whether something holds a deletion.
//
// +kubebuilder:validation:Enum=Wait;Ignore
type WaitPolicy string

const (
	// WaitPolicyWait holds the deletion.
	WaitPolicyWait WaitPolicy = "Wait"
	// WaitPolicyIgnore leaves it to the drain.
	WaitPolicyIgnore WaitPolicy = "Ignore"
)

// LoadBalancerStep says which Services of type LoadBalancer must have been reconciled since the
// Node became eligible. With neither names nor selector, they are all that have an address.
type LoadBalancerStep struct {
	// names lists Services as namespace/name. A Service that doesn't exist is ignored.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be namespace/name in lower case, such as kube-system/kube-proxy"
	Names []NamespacedName `json:"names,omitempty"`
	// selector adds the Services of any namespace whose labels match, if they have an address.
	// +optional
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// except leaves Services out, as namespace/name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?/[a-z0-9]([-.a-z0-9]*[a-z0-9])?$')",message="must be namespace/name in lower case, such as kube-system/kube-proxy"
	Except []NamespacedName `json:"except,omitempty"`
	// maxSilence is how long to wait for a controller that records neither success nor failure. After that the step
	// passes while the cloud controller manager is seen to run. The default is 5m.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]{1,5}([.][0-9]+)?(ms|s|m|h)){1,4}$')",message="must be a duration in h, m, s or ms, such as 90s or 1h30m, with at most 5 digits in each number; a day is 24h"
	MaxSilence *metav1.Duration `json:"maxSilence,omitempty"`
}

// KubeletConfigStep says what the kubelet's live configuration must have.
type KubeletConfigStep struct {
	// fields is part of a KubeletConfiguration, such as {maxPods: 200}. It may take up to 8 KiB as JSON.
	// +required
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Fields runtime.RawExtension `json:"fields"`
}

// JobStep runs a Job in the workload cluster, once per Machine or upgrade.
type JobStep struct {
	// namespace is where the Job is made. It must exist. The default is kube-system.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and hyphens, and begin and end with a letter or a digit"
	Namespace string `json:"namespace,omitempty"`
	// runOn is Node for the Machine's Node, whatever its taints, or AnyNode, the default.
	// +optional
	RunOn JobPlace `json:"runOn,omitempty"`
	// spec is the spec of a batch/v1 Job. It may take up to 16 KiB as JSON.
	// +required
	// +kubebuilder:validation:Type=object
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec runtime.RawExtension `json:"spec"`
}

// JobPlace is where a job step's Pods run.
//
// +kubebuilder:validation:Enum=Node;AnyNode
type JobPlace string

const (
	// JobPlaceNode binds them to the Machine's Node.
	JobPlaceNode JobPlace = "Node"
	// JobPlaceAnyNode leaves the choice to the scheduler.
	JobPlaceAnyNode JobPlace = "AnyNode"
)

// Labels of the Job that a job step makes, and of its Pods.
const (
	// JobMachineLabel is the Machine's name, shortened with a hash if it doesn't fit.
	JobMachineLabel = "rollout-gate.io/machine"
	// JobStepLabel is the step's name.
	JobStepLabel = "rollout-gate.io/step"
)
