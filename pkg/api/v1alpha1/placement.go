package v1alpha1

// Placement says which placement group each generation gets.
type Placement struct{}
