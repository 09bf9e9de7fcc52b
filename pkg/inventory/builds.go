package inventory

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/validation"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// ReadBuilds fills the owner's Builds where labels and record leave a Machine's generation open.
// Otherwise it reads nothing. Give it an uncached client: it gets single objects of providers' kinds.
// After an error, Builds has what could be read.
func (o *Owner) ReadBuilds(ctx context.Context, live client.Client) error {
	builder, ok := o.Adapter.(owner.Builder)
	if !ok || !slices.ContainsFunc(o.Machines, o.needsBuild) {
		return nil
	}
	o.Builds = map[string]string{}
	var failure error
	for _, machine := range o.Machines {
		build, err := builder.ReadBuild(ctx, live, machine)
		if o.Builds[machine.Name] = build; err != nil && failure == nil {
			failure = fmt.Errorf("reading what Machine %s was made from: %w", machine.Name, err)
		}
	}
	return failure
}

// ReadPreviousTemplate reads what a control plane's newest outdated Machine was cloned from, unless the history has that.
// Give it an uncached client.
func (o *Owner) ReadPreviousTemplate(ctx context.Context, live client.Client, now time.Time) error {
	if !o.Traits().JudgesMachines {
		return nil
	}
	old, ok := o.Read(now).NewestOutdated()
	h := o.Recorded().Status.History
	if !ok || len(h) > 0 && h[0].Outcome == v1alpha1.OutcomeRunning && h[0].PreviousGeneration == old.Generation &&
		(h[0].PreviousTemplates.Infrastructure != "" || h[0].Generation != 0) { // An entry is final once its generation has a Machine.
		return nil
	}
	machine := o.Machine(old.Name)
	template, err := owner.ClonedFrom(ctx, live, machine.Namespace, machine.Spec.InfrastructureRef)
	if err != nil {
		return fmt.Errorf("reading the template of Machine %s: %w", machine.Name, err)
	}
	// An annotation may be longer than a name, and the record's schema would then refuse the whole status.
	o.ClonedFrom = map[string]string{old.Name: wording.Cut(template, validation.DNS1123SubdomainMaxLength)}
	return nil
}

// IsUnreadable reports whether reading a provider's object failed in a way that trying again won't fix.
func IsUnreadable(err error) bool { return owner.IsUnreadable(err) }

func (o *Owner) needsBuild(m *clusterv1.Machine) bool {
	number := model.GenerationOf(m)
	if o.Traits().JudgesMachines {
		return number == 0 && meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition)
	}
	return !slices.ContainsFunc(o.Recorded().Spec.Generations, func(g v1alpha1.Generation) bool { return g.Number == number })
}

// ReadSource returns the owner's Source if a Machine that it is creating is made from its present spec, and else nothing.
// Give it an uncached client.
func (o *Owner) ReadSource(ctx context.Context, live client.Client, machine *clusterv1.Machine) (string, error) {
	if reader, ok := o.Adapter.(owner.SourceReader); ok {
		return reader.ReadSource(ctx, live, machine)
	}
	return "", nil
}
