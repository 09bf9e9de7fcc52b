package report

import (
	"cmp"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// WithResting adds the Clusters of an overview whose Machines weren't read. They get what
// a table's rows need from their records, and so the result is for a table alone.
func WithResting(r Report, resting []*inventory.Cluster) Report {
	added := Build(Input{Fleet: inventory.Fleet{Clusters: resting, Installed: true}, Now: r.Time.Time}).Clusters
	for i, c := range added {
		for j := range c.Owners {
			o := &c.Owners[j]
			o.Generation, o.Serving, o.Replaced = resting[i].Owners[j].Record.Status.Generation, o.Replicas, o.Replicas
		}
	}
	r.Clusters = slices.SortedFunc(slices.Values(slices.Concat(r.Clusters, added)), func(a, b Cluster) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return r
}
