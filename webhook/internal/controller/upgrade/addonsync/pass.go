package addonsync

import (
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
	inputs
	cluster    *clusterv1.Cluster
	management client.Reader
	sources    *sources
	workload   *workload
}

// result is what a pass found and did.
type result struct {
	copies addons.Copies
	// chains has, for each version that a topology reaches through others, those others.
	chains map[string][]string
	// chainsErr says why they aren't known.
	chainsErr error
	// applied are the copies that were written.
	applied   addons.Copies
	removed   []addons.Ref
	removeErr error
}

func (p *pass) run(ctx context.Context) (r result) {
	versions := p.versions
	if len(versions.Distant()) > 0 {
		class := &clusterv1.ClusterClass{}
		if err := p.management.Get(ctx, p.cluster.GetClassKey(), class); err != nil {
			r.chainsErr = unread(ctx, err, "ClusterClass", p.cluster.GetClassKey())
		}
		versions, r.chains = versions.Chains(class)
	}
	stored, rosterErr := p.workload.readRoster(ctx)
	r.copies = p.render(ctx, versions)
	r.copies.RefuseRivals()
	for _, c := range r.copies {
		if c.Err == nil {
			c.Err = rosterErr
		}
		if c.Err == nil {
			c.Err = p.workload.try(ctx, c)
		}
		if c.Err == nil && p.paused && c.Changes() {
			c.Err = errPaused
		}
	}
	if p.paused || rosterErr != nil {
		return r
	}

	admitted := r.copies.Admit(stored.roster)
	rosterErr = p.workload.writeRoster(ctx, stored, stored.roster.With(admitted))
	for _, c := range admitted {
		if c.Err = rosterErr; c.Err != nil || !c.Changes() {
			continue
		}
		if c.Err = p.workload.apply(ctx, c); c.Err == nil {
			r.applied = append(r.applied, c)
		}
	}
	if rosterErr == nil && r.chainsErr == nil {
		r.removed, r.removeErr = p.prune(ctx, stored, r.copies)
	}
	return r
}

func (p *pass) render(ctx context.Context, versions addons.Versions) (copies addons.Copies) {
	renderer := addons.Renderer{Cluster: p.cluster, Namespaced: p.workload.namespaced}
	for _, addon := range p.addons {
		manifests, err := p.sources.manifests(ctx, addon)
		for _, version := range versions.All() {
			c := &addons.Copy{Addon: addon.Name, Version: version, Counts: addon.Counts, InUse: versions.InUse.Has(version), Err: err}
			if err == nil {
				c.Objects, c.Err = renderer.Render(addon.Addon, manifests, version)
			}
			copies = append(copies, c)
		}
	}
	return copies
}

// prune removes the objects that no version needs, and only then forgets them.
func (p *pass) prune(ctx context.Context, stored *storedRoster, copies addons.Copies) (removed []addons.Ref, err error) {
	kept, obsolete := stored.roster.Prune(copies)
	if equality.Semantic.DeepEqual(kept, stored.roster) {
		return nil, nil
	}
	if sure, err := p.knowsAllVersions(ctx); !sure {
		return nil, err
	}
	var errs []error
	for _, ref := range obsolete {
		deleted, err := p.workload.remove(ctx, ref)
		if errs = append(errs, err); deleted {
			removed = append(removed, ref)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return removed, err
	}
	return removed, p.workload.writeRoster(ctx, stored, kept)
}

// knowsAllVersions reads the Cluster again with no cache, which may show a request's end before the version that ended it.
func (p *pass) knowsAllVersions(ctx context.Context) (bool, error) {
	if p.versions.Partial {
		return false, nil
	}
	key := client.ObjectKeyFromObject(p.cluster)
	fleet, err := inventory.Get(ctx, p.management, key)
	if err != nil {
		return false, unread(ctx, err, "Cluster", key)
	}
	live := fleet.Clusters[0]
	return !annotations.IsPaused(live.Cluster, live) && sets.New(p.versions.All()...).IsSuperset(addons.VersionsOf(live, nil, nil).InUse), nil
}
