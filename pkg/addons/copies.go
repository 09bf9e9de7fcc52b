package addons

import (
	"fmt"
	"slices"
)

// Copy is one add-on for one version. It is applied whole or not at all.
type Copy struct {
	Addon, Version string
	// Counts is as in Listed. InUse is false for a version that is only requested.
	Counts, InUse bool
	Objects       []*Object
	// Err says why it isn't applied.
	Err error
}

// Changes reports whether applying the copy would write anything.
func (c *Copy) Changes() bool {
	return slices.ContainsFunc(c.Objects, func(o *Object) bool { return o.Change != None })
}

// rank says which of two copies keeps an object that both want: the one that counts, then the one in use.
func (c *Copy) rank() int {
	rank := 0
	if c.Counts {
		rank += 2
	}
	if c.InUse {
		rank++
	}
	return rank
}

// Copies are all of a Cluster's, by add-on and then by version.
type Copies []*Copy

// RefuseRivals gives an error to a copy that would overwrite another's object. If both rank the same, both get one.
func (cs Copies) RefuseRivals() {
	type claim struct {
		by     *Copy
		digest string
	}
	claims := map[Ref][]claim{}
	for _, c := range cs {
		for _, object := range c.Objects {
			claims[object.Ref()] = append(claims[object.Ref()], claim{c, object.digest()})
		}
	}
	for _, c := range cs {
		for _, object := range c.Objects {
			for _, other := range claims[object.Ref()] {
				switch {
				case c.Err != nil || other.by.rank() < c.rank():
				case other.by.Addon != c.Addon:
					c.Err = fmt.Errorf("%s is also in add-on %s", object.Ref(), other.by.Addon)
				case other.digest != object.digest():
					c.Err = fmt.Errorf("%s would differ from that of %s: put ${KUBERNETES_VERSION_NAME} in its name", object.Ref(), other.by.Version)
				}
			}
		}
	}
}

// Admit returns the copies to apply, once each has been rendered and tried in a dry run.
func (cs Copies) Admit(roster Roster) Copies {
	refused := slices.DeleteFunc(slices.Clone(cs), func(c *Copy) bool { return c.Err == nil || !c.InUse })
	for _, c := range cs {
		for _, object := range c.Objects {
			// A refused version's Pods still use this shared object, so it must not change.
			user := slices.IndexFunc(refused, func(r *Copy) bool { return roster.has(object.Ref(), r.Addon, r.Version) })
			if c.Err == nil && object.Change == Update && user >= 0 {
				c.Err = fmt.Errorf("%s can't change, because %s uses it and can't be applied: %w", object.Ref(), refused[user].Version, refused[user].Err)
			}
		}
	}
	// A request gets all its add-ons or none. A version in use gets each that can be applied: its Nodes need kube-proxy even if CoreDNS fails.
	return slices.DeleteFunc(slices.Clone(cs), func(c *Copy) bool {
		return c.Err != nil || !c.InUse && cs.Failure(c.Version) != nil
	})
}

// Failure returns the first copy of a version that counts and isn't applied, or nil.
func (cs Copies) Failure(version string) *Copy {
	for _, c := range cs {
		if c.Version == version && c.Counts && c.Err != nil {
			return c
		}
	}
	return nil
}
