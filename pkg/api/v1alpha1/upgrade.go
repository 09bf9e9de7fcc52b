package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Annotations that people set about an upgrade. Each names one version, so one that is left behind does nothing later.
const (
	// PrepareVersionAnnotation on a Cluster requests the version in its value, with no refused write.
	PrepareVersionAnnotation = "rollout-gate.io/prepare-version"
	// OverrideVersionAnnotation lets one version be written whatever the gates say, also while the server is down.
	// Its value is "<version>: <reason>". It goes on the object that has the version: a Cluster with a
	// topology, or else its KubeadmControlPlane.
	OverrideVersionAnnotation = "rollout-gate.io/override-version"
)

// UpgradeRequest is a Kubernetes version that was asked for.
type UpgradeRequest struct {
	// version is the version that was asked for.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version"`
	// from is the version that was specified then.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	From string `json:"from"`
	// requestedAt is when it was first asked for.
	// +required
	RequestedAt metav1.Time `json:"requestedAt"`
	// requestedBy is the user whose write made the request. It is empty if prepare-version did.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	RequestedBy string `json:"requestedBy,omitempty"`
	// sentAt is when a write last asked for it, to within an hour. Without prepare-version, the request lapses a day later.
	// +optional
	SentAt *metav1.Time `json:"sentAt,omitempty"`
	// writtenAt is when the version was seen written. Only steps that audit still run then.
	// +optional
	WrittenAt *metav1.Time `json:"writtenAt,omitempty"`
	// change is the rollout-gate.io/change that the last denied write would have given the Cluster, if it would have changed it.
	// The waves judge the version under that name. It is empty if the write would have removed the name.
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Change *string `json:"change,omitempty"`
	// turn is where the version stands in the waves. It is unset unless a FleetGate's wave has the Cluster.
	// +optional
	Turn *UpgradeTurn `json:"turn,omitempty"`
}

// UpgradeStatus is how the add-ons stand, and the steps of an UpgradeRequest.
type UpgradeStatus struct {
	// request is what was found for spec.upgrade.
	// +optional
	Request *UpgradeCheck `json:"request,omitempty"`
	// addonProblems are the versions, running or requested, whose add-ons aren't all applied.
	// +optional
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MaxItems=32
	AddonProblems []AddonProblem `json:"addonProblems,omitempty"`
}

// UpgradeCheck is what the add-ons and the beforeUpgrade steps came to for one request.
type UpgradeCheck struct {
	// version is that of the request.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version"`
	// observed is a digest of the request and the gates that were checked. With any others, this check says nothing.
	// +required
	// +kubebuilder:validation:MaxLength=64
	Observed string `json:"observed"`
	// checkedAt is when the result last changed, or was confirmed for a write. An old pass is confirmed before it is trusted.
	// +required
	CheckedAt metav1.Time `json:"checkedAt"`
	// verdict is True when the add-ons are applied and every enforced step passes.
	// +required
	Verdict StepsVerdict `json:"verdict"`
	// steps are those that were reached, in order.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	Steps []StepStatus `json:"steps,omitempty"`
}

// StepStatus is what one step found.
type StepStatus struct {
	// name is the step's name, as gate/step where that is ambiguous.
	// +required
	// +kubebuilder:validation:MaxLength=294
	Name string `json:"name"`
	// status is True when the step passes, and Unknown when it can't be checked.
	// +required
	// +kubebuilder:validation:Enum=True;False;Unknown
	Status metav1.ConditionStatus `json:"status"`
	// reason is Passed, StepFailed, StepWaiting or StepUnknown.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Reason string `json:"reason,omitempty"`
	// message is why it doesn't pass.
	// +optional
	// +kubebuilder:validation:MaxLength=400
	Message string `json:"message,omitempty"`
}

// AddonProblem is why a version's add-ons aren't all applied.
type AddonProblem struct {
	// version is the Kubernetes version.
	// +required
	// +kubebuilder:validation:MaxLength=256
	Version string `json:"version"`
	// message is "<add-on>: <why>".
	// +required
	// +kubebuilder:validation:MaxLength=1024
	Message string `json:"message"`
}

// AddonFailedReason goes with False in the verdict of an UpgradeCheck: an add-on isn't applied.
const AddonFailedReason = "AddonFailed"

// UpgradesUnguardedReason goes with a gate's Ready condition being False: it has beforeUpgrade steps or
// add-ons for a Cluster that has no topology and no KubeadmControlPlane, so no version change is held there.
const UpgradesUnguardedReason = "UpgradesUnguarded"
