package addons

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Roster lists the objects that were applied to a workload cluster. It is stored there, and written
// before the objects are. So no object is forgotten after a crash, a move or an edit of its manifest.
type Roster []Entry

// Entry is one object of a Roster.
type Entry struct {
	Ref   `json:",inline"`
	Addon string `json:"addon"`
	// Versions are those that it was applied for.
	Versions []string `json:"versions"`
	// Shared is true if its name has no version in it.
	Shared bool `json:"shared,omitempty"`
}

func (r Roster) index(ref Ref) int {
	return slices.IndexFunc(r, func(e Entry) bool { return e.Ref == ref })
}

func (r Roster) has(ref Ref, addon, version string) bool {
	i := r.index(ref)
	return i >= 0 && r[i].Addon == addon && slices.Contains(r[i].Versions, version)
}

// With returns the roster with the objects of some copies.
func (r Roster) With(copies Copies) Roster {
	r = slices.Clone(r)
	for _, c := range copies {
		for _, object := range c.Objects {
			i := r.index(object.Ref())
			if i < 0 {
				i, r = len(r), append(r, Entry{Ref: object.Ref()})
			}
			r[i].Addon, r[i].Shared = c.Addon, object.shared()
			if !slices.Contains(r[i].Versions, c.Version) {
				r[i].Versions = slices.Concat(r[i].Versions, []string{c.Version})
			}
		}
	}
	return r
}

// Prune splits the roster into what stays and what is to be removed, given all of a Cluster's copies.
// An object stays while a version that it was applied for is needed, even if its manifest no longer has it.
func (r Roster) Prune(copies Copies) (kept Roster, obsolete []Ref) {
	for _, entry := range r {
		own := slices.DeleteFunc(slices.Clone(copies), func(c *Copy) bool { return c.Addon != entry.Addon })
		needing := slices.DeleteFunc(slices.Clone(entry.Versions), func(version string) bool {
			return !slices.ContainsFunc(own, func(c *Copy) bool { return c.Version == version })
		})
		switch {
		case len(own) == 0:
			// No gate lists the add-on any more. Its objects stay: deleting a gate must not delete a cluster's DNS.
			kept = append(kept, entry)
		case len(needing) > 0:
			entry.Versions = needing
			kept = append(kept, entry)
		case entry.Shared && slices.ContainsFunc(own, func(c *Copy) bool { return c.Err != nil }):
			// A version that can't be applied isn't on the roster yet, and may need this object.
			kept = append(kept, entry)
		case !containsOthers(entry.Ref):
			obsolete = append(obsolete, entry.Ref)
		}
	}
	return kept, obsolete
}

// containsOthers reports whether deleting an object would delete others, which needn't be ours.
func containsOthers(ref Ref) bool {
	return ref.IsNamespace() || ref.GroupKind() == schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
}
