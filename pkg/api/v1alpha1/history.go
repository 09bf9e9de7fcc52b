package v1alpha1

// RecentRollout is a rollout that runs or has ended.
type RecentRollout struct{}
