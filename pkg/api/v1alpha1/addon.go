package v1alpha1

// Addon is manifests that each Kubernetes version needs its own copy of.
type Addon struct {
	// name identifies the add-on within its Cluster, whichever gate lists it.
	// +required
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:XValidation:rule="self.matches('^[a-z0-9]([-a-z0-9]*[a-z0-9])?$')",message="must be lower-case letters, digits and hyphens, and begin and end with a letter or a digit"
	Name string `json:"name"`

	// configMaps contain the manifests, in which ${NAME} stands for a variable.
	// +required
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=8
	ConfigMaps []AddonConfigMap `json:"configMaps"`

	// values are variables for every version.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Values map[string]AddonValue `json:"values,omitempty"`

	// versions are variables for some versions only. They come before values.
	// +optional
	// +listType=map
	// +listMapKey=version
	// +kubebuilder:validation:MaxItems=64
	Versions []AddonVersion `json:"versions,omitempty"`
}

// AddonConfigMap names manifests in a ConfigMap of the gate's own namespace.
type AddonConfigMap struct {
	// name is the ConfigMap's name.
	// +required
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Name string `json:"name"`

	// keys are the entries to read. Omitted, all are read.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=253
	Keys []string `json:"keys,omitempty"`
}

// AddonVersion is an add-on's variables for a Kubernetes version.
type AddonVersion struct {
	// version is a minor version such as v1.34, a patch version such as v1.34.2, or a build such as
	// v1.34.2+vendor.1. Where several match, the value of the most exact one is used.
	// +required
	// +kubebuilder:validation:MaxLength=256
	// +kubebuilder:validation:XValidation:rule="self.matches('^v[0-9]+[.][0-9]+([.][0-9]+([-+][-+.0-9A-Za-z]+)?)?$')",message="must be a Kubernetes version that begins with v, such as v1.34, v1.34.2 or v1.34.2+vendor.1"
	Version string `json:"version"`

	// values are the variables.
	// +required
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=32
	Values map[string]AddonValue `json:"values"`
}

// AddonValue is the text that takes a variable's place in a manifest.
//
// +kubebuilder:validation:MaxLength=1024
type AddonValue string

// Keys on the objects that add-ons make in a workload cluster.
const (
	// AddonLabel is the add-on's name. An object that loses it is never changed or removed again.
	AddonLabel = "rollout-gate.io/addon"
	// AddonVersionLabel is on an object that belongs to one version. Its value is that of NodeVersionLabel.
	AddonVersionLabel = "rollout-gate.io/addon-version"
	// AddonBaseNameAnnotation is such an object's name without the version: kube-proxy for kube-proxy-v1-34-0.
	AddonBaseNameAnnotation = "rollout-gate.io/addon-base-name"
	// AddonObjectAnnotation names the object that the server made, which tells it from a copy.
	AddonObjectAnnotation = "rollout-gate.io/addon-object"
	// AddonDigestAnnotation tells which manifest was applied.
	AddonDigestAnnotation = "rollout-gate.io/addon-digest"
)
