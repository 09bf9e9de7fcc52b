package inventory

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/placement"
	"github.com/rollout-gate/rollout-gate/pkg/policy"
)

// ReadInfraMachine reads a Machine's InfraMachine, and reports whether there is one. One that can
// never be read, or that belongs to another Machine, is returned as having nothing. The client must be uncached.
func ReadInfraMachine(ctx context.Context, c client.Client, machine *clusterv1.Machine, rule placement.Rule) (model.InfraMachine, bool, error) {
	object, err := infraMachineOf(c, machine)
	if err == nil {
		err = c.Get(ctx, client.ObjectKeyFromObject(object), object)
	}
	switch {
	case apierrors.IsNotFound(err):
		return model.InfraMachine{}, false, nil
	case IsUnreadable(err):
		return model.InfraMachine{}, true, nil
	case err != nil:
		return model.InfraMachine{}, false, fmt.Errorf("reading the InfraMachine of %s: %w", machine.Name, err)
	}
	if ref := metav1.GetControllerOfNoCopy(object); ref != nil && ref.Kind == "Machine" && ref.Name != machine.Name {
		return model.InfraMachine{}, true, nil
	}

	infra := model.InfraMachine{
		Ours:       true,
		Generation: model.GenerationOf(object),
		Group:      object.GetLabels()[v1alpha1.PlacementGroupLabel],
		Placement:  model.PlacementOf(object),
	}
	if field, ok := rule.Field(object.GroupVersionKind().GroupKind()); ok {
		infra.Chosen, infra.LivesIn = field.Read(object)
	}
	return infra, true, nil
}

// LabelInfraMachine adds labels to a Machine's InfraMachine, unless that is gone.
func LabelInfraMachine(ctx context.Context, c client.Client, machine *clusterv1.Machine, add map[string]string) error {
	before, err := infraMachineOf(c, machine)
	if err != nil {
		return err
	}
	after := before.DeepCopy()
	after.SetLabels(add)
	if err := client.IgnoreNotFound(c.Patch(ctx, after, client.MergeFrom(before))); err != nil {
		return fmt.Errorf("labelling the InfraMachine of %s: %w", machine.Name, err)
	}
	return nil
}

// infraMachineOf returns an object with only its kind and name set.
func infraMachineOf(c client.Client, machine *clusterv1.Machine) (*unstructured.Unstructured, error) {
	ref := machine.Spec.InfrastructureRef
	mapping, err := c.RESTMapper().RESTMapping(ref.GroupKind())
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(mapping.GroupVersionKind)
	object.SetNamespace(machine.Namespace)
	object.SetName(ref.Name)
	return object, nil
}

// ReadInfraMachines fills the owners' InfraMachines for the wanted Machines. After an error, they have what could be read.
func (c *Cluster) ReadInfraMachines(ctx context.Context, live client.Client, wanted func(*clusterv1.Machine) bool) error {
	for i := range c.Owners {
		if err := c.Owners[i].readInfraMachines(ctx, live, c.ruleOf(c.Owners[i]), wanted); err != nil {
			return err
		}
	}
	return nil
}

// ReadChosenGroups finds the groups that machine templates chose, which aren't free whatever the labels
// say. It reads one InfraMachine for each generation that we didn't place, and only if a gate lists groups.
func (c *Cluster) ReadChosenGroups(ctx context.Context, live client.Client) error {
	var pooled []placement.Rule
	for _, o := range c.Owners {
		if rule := c.ruleOf(o); rule.Pooled() {
			pooled = append(pooled, rule)
		}
	}
	if len(pooled) == 0 {
		return nil
	}
	type batch struct {
		generation int64
		controller string
	}
	for i := range c.Owners {
		o := &c.Owners[i]
		// An owner with no field of its own may share the groups, and then the kind too.
		rule, known := ruleThatKnows(o.Read(time.Now()).InfraKind, append([]placement.Rule{c.ruleOf(*o)}, pooled...))
		seen := map[batch]bool{}
		err := o.readInfraMachines(ctx, live, rule, func(m *clusterv1.Machine) bool {
			_, controller := ControllerOf(m)
			key := batch{model.GenerationOf(m), controller}
			if !known || seen[key] || model.PlacementOf(m).Outcome == v1alpha1.PlacementApplied {
				return false
			}
			seen[key] = m.DeletionTimestamp == nil // Its InfraMachine may be gone.
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func ruleThatKnows(kind schema.GroupKind, rules []placement.Rule) (placement.Rule, bool) {
	for _, rule := range rules {
		if _, ok := rule.Field(kind); ok {
			return rule, true
		}
	}
	return placement.Rule{}, false
}

func (c *Cluster) ruleOf(o Owner) placement.Rule {
	o.Machines = nil // The rule doesn't depend on them.
	owner := o.Read(time.Now())
	return placement.For(owner, policy.For(owner, c.Gates))
}

func (o *Owner) readInfraMachines(ctx context.Context, c client.Client, rule placement.Rule, wanted func(*clusterv1.Machine) bool) error {
	for _, machine := range o.Machines {
		if _, read := o.InfraMachines[machine.Name]; !wanted(machine) || read {
			continue
		}
		infra, found, err := ReadInfraMachine(ctx, c, machine, rule)
		if err != nil {
			return err
		}
		if found {
			if o.InfraMachines == nil {
				o.InfraMachines = map[string]model.InfraMachine{}
			}
			o.InfraMachines[machine.Name] = infra
		}
	}
	return nil
}

// ReadUnlabelled reads what it takes to give a generation and a group to the Machines that lack them.
func (c *Cluster) ReadUnlabelled(ctx context.Context, live client.Client) error {
	unlabelled := func(m *clusterv1.Machine) bool { return !model.Labelled(m) }
	if !c.HasMachine(unlabelled) {
		return nil
	}
	// This reads with the fields of other owners' rules too, so it comes first.
	if err := c.ReadChosenGroups(ctx, live); err != nil {
		return err
	}
	return c.ReadInfraMachines(ctx, live, unlabelled)
}

// HasMachine reports whether a Machine of one of the owners matches.
func (c *Cluster) HasMachine(match func(*clusterv1.Machine) bool) bool {
	return slices.ContainsFunc(c.Owners, func(o Owner) bool { return slices.ContainsFunc(o.Machines, match) })
}

// ReadSchema reads what the API server accepts of a kind, at a version or else at the preferred one. The client must be uncached.
func ReadSchema(ctx context.Context, c client.Client, kind schema.GroupKind, version ...string) (placement.Schema, error) {
	mapping, err := c.RESTMapper().RESTMapping(kind, version...)
	if err != nil {
		return placement.Schema{}, err
	}
	crd := &unstructured.Unstructured{}
	crd.SetGroupVersionKind(schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"})
	if err := c.Get(ctx, client.ObjectKey{Name: mapping.Resource.GroupResource().String()}, crd); err != nil {
		return placement.Schema{}, err
	}
	return placement.SchemaOf(crd, mapping.Resource.Version)
}
