package workers

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/core/reconcilers/machinedeployment/mdutil"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/owner"
)

// Restore takes from the originals' MachineSet the fields that mdutil.MachineTemplateUpToDate compares.
// The others are changed in place, and stay as they are.
func (d deployment) Restore(_ context.Context, _ client.Client, from owner.Objects, originals []*clusterv1.Machine, now time.Time) (owner.Restoration, error) {
	set := from.Set(setOf(from, originals[0]))
	if set == nil {
		return owner.Restoration{}, fmt.Errorf("the MachineSet of Machine %s is gone", originals[0].Name)
	}
	md, old := d.md.DeepCopy(), set.Spec.Template.Spec.DeepCopy()
	spec := &md.Spec.Template.Spec
	spec.Version, spec.InfrastructureRef, spec.Bootstrap, spec.FailureDomain = old.Version, old.InfrastructureRef, old.Bootstrap, old.FailureDomain
	if after := &md.Spec.Rollout.After; !after.After(now) && set.CreationTimestamp.Before(after) {
		*after = metav1.Time{}
	}

	restored := owner.Restoration{Object: md, Template: templateOf(*spec)}
	switch current, _, _, _ := mdutil.FindNewAndOldMachineSets(md, slices.Clone(from.Sets), metav1.NewTime(now)); {
	case slices.ContainsFunc(originals, func(m *clusterv1.Machine) bool { return setOf(from, m) != set.Name }):
		restored.Obstacle = owner.MixedOriginals
	case set.DeletionTimestamp != nil:
		restored.Obstacle = fmt.Sprintf("its old MachineSet %s is being deleted", set.Name)
	case current != nil && current != set:
		restored.Obstacle = fmt.Sprintf("MachineSet %s has the same template as the old MachineSet %s, and Cluster API would keep the one with more replicas", current.Name, set.Name)
	}
	return restored, nil
}
