package v1alpha1

// UpgradeRequest is a Kubernetes version that was asked for.
type UpgradeRequest struct{}

// UpgradeStatus is how the steps of an UpgradeRequest stand.
type UpgradeStatus struct{}
