package v1alpha1

// Addon is manifests that each Kubernetes version needs its own copy of.
type Addon struct {
	// name identifies the add-on within the gate.
	// +required
	Name string `json:"name"`
}
