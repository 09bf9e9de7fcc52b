// Package undo plans how an owner gets back what its running rollout replaces. It writes nothing.
package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
	"github.com/rollout-gate/rollout-gate/plugin/internal/applier"
	"github.com/rollout-gate/rollout-gate/plugin/internal/change"
)

// Plan takes one owner back. With no Fields and no Obstacle, the owner already has its old spec.
type Plan struct {
	owner.Restoration
	// Name is the owner's, with its kind.
	Name string
	// Present is the owner as it was read, and Fields lead from that to the Restoration's Object.
	Present client.Object
	Fields  []change.Field
	// Kept is how many original Machines are left to keep.
	Kept int
	// Applier is what would overwrite the Fields, or nil.
	Applier *applier.Applier
	// TemplateGone is true if the only Obstacle is an old template that was deleted. The Applier would make that again.
	TemplateGone bool
	// InTemplates lead from the new templates to the old ones. They are read only for a topology, whose templates' names tell nothing.
	InTemplates []change.Field
}

// MayWork reports whether a rollout can be undone, as far as that is known with no further read.
func MayWork(r gate.Rollout) bool {
	originals := change.Originals(r)
	onlyExpired := !slices.ContainsFunc(originals, func(m model.Machine) bool { return m.Outdated && m.ExpiredSince == nil })
	return !onlyExpired && obstacle(r, originals) == ""
}

// obstacle says why a rollout can't be undone, whatever its templates are.
func obstacle(r gate.Rollout, originals []model.Machine) string {
	old := originals[0]
	from, _ := version.ParseGeneric(r.Owner.Change.Version)
	to, _ := version.ParseGeneric(old.Version)
	switch {
	case r.Owner.Deleting:
		return "it is being deleted"
	case r.Owner.ControlPlane && from != nil && to != nil && to.Minor() < from.Minor():
		return fmt.Sprintf("a control plane can't go back a minor version, from %s to %s: the newer one may have changed what etcd stores", r.Owner.Change.Version, old.Version)
	case r.Owner.Set(old.Set).Skewed && len(originals) < r.Owner.Replicas:
		return fmt.Sprintf("only %d of its %d Machines still have %s, and Cluster API makes no more of those under this control plane's version", len(originals), r.Owner.Replicas, old.Version)
	default:
		return ""
	}
}

// For plans to undo the rollout of an owner that is in one.
func For(ctx context.Context, live client.Client, objects owner.Objects, r gate.Rollout, now time.Time) (Plan, error) {
	originals := change.Originals(r)
	p := Plan{Name: wording.Owner(r.Owner.Kind, r.Owner.Name), Present: objects.Object(), Kept: len(originals)}
	restorer, restores := objects.Adapter.(owner.Restorer)
	switch {
	case !restores:
		p.Obstacle = "rollout-gate doesn't know how to take its kind back"
	case len(originals) > 0:
		p.Obstacle = obstacle(r, originals)
	case slices.ContainsFunc(r.Owner.Machines, func(m model.Machine) bool { return m.Role == v1alpha1.RoleIncumbent && !m.Outdated }):
		return p, nil
	default:
		p.Obstacle = "none of the Machines from before the rollout is left"
	}
	if p.Obstacle != "" {
		return p, nil
	}

	var err error
	if p.Restoration, err = restorer.Restore(ctx, live, objects, change.Objects(objects, originals), now); err != nil {
		return p, err
	}
	if p.Fields, err = change.OfSpecs(p.Present, p.Object, p.InlineConfig); err != nil {
		return p, err
	}
	p.Applier = applier.Of(objects.Cluster, p.Present, objects.GroupVersionKind().GroupVersion().String(), p.Fields)
	if p.Applier != nil && p.Applier.Tool == applier.Topology {
		for _, f := range change.Read(ctx, live, objects, r, now).Fields {
			if f.From, f.To = f.To, f.From; f.In != change.InOwner {
				p.InTemplates = append(p.InTemplates, f)
			}
		}
	}
	if old := originals[0]; r.Owner.Set(old.Set).Skewed {
		p.Warnings = append(p.Warnings, fmt.Sprintf("under this control plane's version, Cluster API makes no new Machine of %s, so it can't repair or grow the pool.", old.Version))
	}
	if r.Owner.CAPIPaused {
		p.Warnings = append(p.Warnings, "this takes effect when Cluster API's own pause is lifted.")
	}
	for _, template := range []clusterv1.ContractVersionedObjectReference{p.Template.Infrastructure, p.Template.Bootstrap} {
		if !template.IsDefined() || template == objects.Template().Infrastructure || template == objects.Template().Bootstrap {
			continue
		}
		if _, err := change.ReadTemplate(ctx, live, p.Present.GetNamespace(), template); errors.Is(err, change.ErrGone) {
			p.TemplateGone = p.TemplateGone || p.Obstacle == ""
			p.Obstacle = cmp.Or(p.Obstacle, "its old "+err.Error()+p.howToBringBack())
		} else if err != nil {
			return p, err
		}
	}
	return p, nil
}

func (p Plan) howToBringBack() string {
	if p.Applier != nil {
		return "; revert the change in " + p.Applier.Source
	}
	return "; create it again first"
}
