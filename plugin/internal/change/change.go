// Package change tells what a running rollout changes, and shows no value that may be secret.
package change

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Change is what an owner asks for now, against the Machines that its rollout replaces. It is part of the JSON of status.
type Change struct {
	Version         string             `json:"version,omitempty"`
	PreviousVersion string             `json:"previousVersion,omitempty"`
	Templates       v1alpha1.Templates `json:"templates,omitzero"`
	// PreviousTemplates is empty for a control plane whose history and InfraMachines don't tell.
	PreviousTemplates v1alpha1.Templates `json:"previousTemplates,omitzero"`
	// Fields are what else differs, in the owner and between the templates. Only Read fills them.
	Fields []Field `json:"fields,omitempty"`
	// NotCompared says why Fields may be incomplete.
	NotCompared string `json:"notCompared,omitempty"`
}

// Originals are the Machines that were there before the running rollout and are still there, oldest first.
// It returns none if the rollout replaces none of them, as after a rollback.
func Originals(r gate.Rollout) []model.Machine {
	originals := slices.DeleteFunc(slices.Clone(r.Owner.Machines), func(m model.Machine) bool { return m.Role != v1alpha1.RoleIncumbent || r.Leaving(m) })
	if !slices.ContainsFunc(originals, func(m model.Machine) bool { return m.Outdated }) {
		return nil
	}
	return originals
}

// replaced are the originals, or else the newest outdated Machine.
func replaced(r gate.Rollout) []model.Machine {
	if originals := Originals(r); len(originals) > 0 {
		return originals
	}
	if newest, ok := r.Owner.NewestOutdated(); ok {
		return []model.Machine{newest}
	}
	return nil
}

// Of names the old and the new version and templates, and reads nothing. It is nil if no Machine is outdated.
func Of(r gate.Rollout) *Change {
	machines := replaced(r)
	if len(machines) == 0 {
		return nil
	}
	old := machines[0]
	c := &Change{Version: r.Owner.Change.Version, PreviousVersion: old.Version, Templates: r.Owner.Change.Templates, PreviousTemplates: r.Owner.Set(old.Set).Templates}
	for _, past := range r.Record.Status.History {
		switch old.Generation {
		case past.PreviousGeneration:
			c.PreviousTemplates = cmp.Or(c.PreviousTemplates, past.PreviousTemplates)
		case past.Generation:
			c.PreviousTemplates = cmp.Or(c.PreviousTemplates, past.Templates)
		}
	}
	return c
}

// ReadAll is Read for each owner of some Clusters, by the owner's UID.
func ReadAll(ctx context.Context, live client.Client, clusters []*inventory.Cluster, now time.Time) map[types.UID]*Change {
	changes := map[types.UID]*Change{}
	for _, cluster := range clusters {
		for i, r := range cluster.Assess(now) {
			changes[r.Owner.UID] = Read(ctx, live, cluster.Owners[i].Objects, r, now)
		}
	}
	return changes
}

// Read is Of with the fields that differ. What can't be read is left out, and NotCompared says why.
func Read(ctx context.Context, live client.Client, objects owner.Objects, r gate.Rollout, now time.Time) *Change {
	c := Of(r)
	restorer, ok := objects.Adapter.(owner.Restorer)
	if c == nil || !ok {
		return c
	}
	old, err := restorer.Restore(ctx, live, objects, Objects(objects, replaced(r)), now)
	if err == nil {
		c.PreviousTemplates = old.Template.Names()
		c.Fields, err = OfSpecs(old.Object, objects.Object(), old.InlineConfig)
	}
	if err != nil {
		c.NotCompared = whyUnread(err)
		return c
	}
	c.Fields = slices.DeleteFunc(c.Fields, Field.isNamed)

	compare := func(in Place, from, to clusterv1.ContractVersionedObjectReference) {
		if from == to || !from.IsDefined() || !to.IsDefined() {
			return
		}
		a, err := ReadTemplate(ctx, live, r.Owner.Cluster.Namespace, from)
		var b map[string]any
		if err == nil {
			b, err = ReadTemplate(ctx, live, r.Owner.Cluster.Namespace, to)
		}
		if err != nil {
			c.NotCompared = cmp.Or(c.NotCompared, whyUnread(err))
			return
		}
		c.Fields = append(c.Fields, ofTemplates(in, a, b)...)
	}
	compare(InInfrastructure, old.Template.Infrastructure, objects.Template().Infrastructure)
	compare(InBootstrap, old.Template.Bootstrap, objects.Template().Bootstrap)
	return c
}

// isNamed is true for an owner's version and its references to templates, for which a Change has fields of its own.
func (f Field) isNamed() bool {
	return !f.Hidden && (f.Keys[len(f.Keys)-1] == "version" || slices.Contains(f.Keys, "infrastructureRef") || slices.Contains(f.Keys, "configRef"))
}

// Objects returns the objects of some of an owner's Machines.
func Objects(objects owner.Objects, machines []model.Machine) []*clusterv1.Machine {
	byName := objects.MachinesByName()
	found := make([]*clusterv1.Machine, len(machines))
	for i, m := range machines {
		found[i] = byName[m.Name]
	}
	return found
}

// ErrGone means that a template doesn't exist, or is being deleted.
var ErrGone = errors.New("is gone")

// ReadTemplate returns a template's spec.template. Cluster API's own reader would need the right to read CRDs.
func ReadTemplate(ctx context.Context, live client.Client, namespace string, ref clusterv1.ContractVersionedObjectReference) (map[string]any, error) {
	template := &unstructured.Unstructured{}
	mapping, err := live.RESTMapper().RESTMapping(ref.GroupKind())
	if err == nil {
		template.SetGroupVersionKind(mapping.GroupVersionKind)
		err = live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, template)
	}
	switch {
	case apierrors.IsNotFound(err) || err == nil && template.GetDeletionTimestamp() != nil:
		return nil, fmt.Errorf("%s %s %w", ref.Kind, ref.Name, ErrGone)
	case err != nil:
		return nil, fmt.Errorf("reading %s %s: %w", ref.Kind, ref.Name, err)
	}
	content, _, err := unstructured.NestedMap(template.Object, "spec", "template")
	return content, err
}

func whyUnread(err error) string {
	if apierrors.IsForbidden(err) {
		return "you may not read the providers' objects"
	}
	return err.Error()
}
