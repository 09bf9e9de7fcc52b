package addonsync

import (
	"cmp"
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/util/sets"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/addons"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

var errPaused = errors.New("nothing is applied while Cluster API is paused")

// pass is one look at a Cluster's add-ons, with the writes that follow from it.
type pass struct {
	inputs     inputs
	cluster    *clusterv1.Cluster
	management client.Reader
	workload   *workload

	// configMaps has the resourceVersion of each that was asked for, or "" if it wasn't read.
	configMaps map[string]string
	copies     addons.Copies
	// chains has, for each version that a topology reaches through others, the versions on the way.
	chains map[string][]string
	// chainsErr says why they aren't known.
	chainsErr error
	// applied are the copies that were written.
	applied   addons.Copies
	removed   []addons.Ref
	removeErr error
}

// run renders every copy, tries it in a dry run, applies those that may be applied, and removes what no version needs.
func (p *pass) run(ctx context.Context) {
	err := p.workload.readRoster(ctx)
	p.render(ctx, p.followChains(ctx))
	p.copies.RefuseRivals()
	if err != nil {
		failAll(p.copies, err)
		return
	}
	for _, c := range p.copies {
		c.Err = p.try(ctx, c)
	}
	if p.inputs.paused {
		return
	}

	// The roster is written first, so that a crash can't leave an object that it doesn't list.
	admitted := p.copies.Admit(p.workload.roster)
	if err := p.workload.writeRoster(ctx, p.workload.roster.With(admitted)); err != nil {
		failAll(admitted, err)
		return
	}
	for _, c := range admitted {
		if !c.Changes() {
			continue
		}
		c.Err = p.workload.apply(ctx, c)
		if c.Err == nil {
			p.applied = append(p.applied, c)
		}
	}
	if p.chainsErr != nil {
		return // A version on the way may need an object that looks unused.
	}
	p.removeErr = p.prune(ctx)
}

// followChains adds the versions that a topology passes on its way to one that is several minor versions ahead.
func (p *pass) followChains(ctx context.Context) addons.Versions {
	versions := p.inputs.versions
	if len(versions.Distant()) == 0 {
		return versions
	}
	class := &clusterv1.ClusterClass{}
	if err := p.management.Get(ctx, p.cluster.GetClassKey(), class); err != nil {
		p.chainsErr = unread(ctx, err, "ClusterClass", p.cluster.GetClassKey())
	}
	versions, p.chains = versions.Chains(class)
	return versions
}

// try returns why a copy can't be applied, or nil.
func (p *pass) try(ctx context.Context, c *addons.Copy) error {
	if c.Err != nil {
		return c.Err
	}
	if err := p.workload.try(ctx, c); err != nil {
		return err
	}
	if p.inputs.paused && c.Changes() {
		return errPaused
	}
	return nil
}

// failAll gives an error to each copy that has none yet.
func failAll(copies addons.Copies, err error) {
	for _, c := range copies {
		c.Err = cmp.Or(c.Err, err)
	}
}

func (p *pass) render(ctx context.Context, versions addons.Versions) {
	renderer := addons.Renderer{Cluster: p.cluster, Namespaced: p.workload.namespaced}
	for _, addon := range p.inputs.addons {
		manifests, err := p.manifests(ctx, addon)
		for _, version := range versions.All() {
			c := &addons.Copy{Addon: addon.Name, Version: version, Counts: addon.Counts, InUse: versions.InUse.Has(version), Err: err}
			if err == nil {
				c.Objects, c.Err = renderer.Render(addon.Addon, manifests, version)
			}
			p.copies = append(p.copies, c)
		}
	}
}

// prune removes the objects that no version needs, and then takes them off the roster.
func (p *pass) prune(ctx context.Context) error {
	kept, obsolete := p.workload.roster.Prune(p.copies)
	if equality.Semantic.DeepEqual(kept, p.workload.roster) {
		return nil
	}
	if sure, err := p.knowsAllVersions(ctx); !sure {
		return err
	}
	var errs []error
	for _, ref := range obsolete {
		deleted, err := p.workload.remove(ctx, ref)
		errs = append(errs, err)
		if deleted {
			p.removed = append(p.removed, ref)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	return p.workload.writeRoster(ctx, kept)
}

// knowsAllVersions reads the Cluster from the API server. A cache may show that a request has ended before it shows
// the new version, and then that version's add-ons would look unused.
func (p *pass) knowsAllVersions(ctx context.Context) (bool, error) {
	if p.inputs.versions.Partial {
		return false, nil
	}
	key := client.ObjectKeyFromObject(p.cluster)
	fleet, err := inventory.Get(ctx, p.management, key)
	if err != nil {
		return false, unread(ctx, err, "Cluster", key)
	}
	live := fleet.Clusters[0]
	return !annotations.IsPaused(live.Cluster, live) && sets.New(p.inputs.versions.All()...).IsSuperset(addons.VersionsOf(live, nil, nil).InUse), nil
}
