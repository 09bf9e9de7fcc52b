package property_test

import (
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// snapshot is a Cluster as someone has read it, each kind at a time of its own. Its lists are by owner.
type snapshot struct {
	records  []record
	machines [][]machine
	specs    []spec
	gates    []v1alpha1.RolloutGate
	// infra is true if the InfraMachines of unlabelled Machines were read too.
	infra bool
}

type spec struct {
	model.Owner
	setVersions map[string]int
	setLabels   map[string]v1alpha1.InOutage
}

func (s *snapshot) readRecords(w *world) {
	s.records = nil
	for _, o := range w.owners {
		s.records = append(s.records, o.record)
	}
}

func (s *snapshot) readMachines(w *world) {
	s.machines = make([][]machine, len(w.owners))
	for i, o := range w.owners {
		s.machines[i] = make([]machine, len(o.machines))
		for j, m := range o.machines {
			s.machines[i][j] = *m
		}
	}
}

func (s *snapshot) readSpecs(w *world) {
	s.specs, s.gates = nil, w.gates
	for _, o := range w.owners {
		read := spec{setVersions: map[string]int{}, setLabels: map[string]v1alpha1.InOutage{}, Owner: model.Owner{
			Cluster: model.Cluster{Namespace: "fleet", Name: "prod"}, Kind: v1alpha1.KindMachineDeployment, Traits: model.DeploymentTraits, Name: o.name,
			Replicas: o.replicas, MaxSurge: o.surge, MaxUnavailable: o.unavailable, OnDelete: o.onDelete,
		}}
		if o.controlPlane {
			read.Traits = model.KubeadmTraits
			read.Kind, read.Source, read.Revision, read.Observed = v1alpha1.KindKubeadmControlPlane, sourceOf(o.template), o.revision, o.reconciled == o.revision
		}
		if o.paused {
			read.Pause = &model.Pause{}
		}
		for _, set := range o.sets {
			read.Sets = append(read.Sets, model.Set{Name: set.name, Replicas: set.replicas, Outdated: set.template != o.template})
			read.setVersions[set.name], read.setLabels[set.name] = set.version, set.inOutage
		}
		s.specs = append(s.specs, read)
	}
}

func sourceOf(template int) string { return fmt.Sprint("template ", template) }

// readLive reads in the order of inventory.Get.
func (w *world) readLive(a *actor) (s snapshot) {
	s.readRecords(w)
	a.pause()
	s.readMachines(w)
	a.pause()
	s.readSpecs(w)
	return s
}

// readWithoutMachines reads in the order of inventory.GetWithoutMachines.
func (w *world) readWithoutMachines(a *actor) (s snapshot) {
	s.readRecords(w)
	a.pause()
	s.readSpecs(w)
	s.machines = make([][]machine, len(w.owners))
	return s
}

// assess also reports whether it left out a Machine whose MachineSet it didn't see.
func (w *world) assess(s snapshot) (rollouts []gate.Rollout, orphans bool) {
	subjects := make([]gate.Subject, len(s.specs))
	for i, spec := range s.specs {
		owner := spec.Owner
		owner.Machines = make([]model.Machine, 0, len(s.machines[i]))
		for j := range s.machines[i] {
			m := s.machines[i][j].Machine
			if m.Unlabelled = m.Generation == 0; m.Unlabelled && s.infra {
				m.Generation = s.machines[i][j].infraGeneration
			}
			if !owner.ControlPlane {
				set := owner.Set(m.Set)
				if m.Outdated = set.Outdated; set.Name == "" {
					orphans = true
					continue
				}
			}
			owner.Machines = append(owner.Machines, m)
		}
		subjects[i] = gate.Subject{Owner: owner, Record: s.records[i].MachineRollout}
	}
	return gate.Assess(subjects, s.gates, w.now), orphans
}

func (s snapshot) machine(owner int, name string) *machine {
	return &s.machines[owner][slices.IndexFunc(s.machines[owner], func(m machine) bool { return m.Name == name })]
}

// storeSpec and storeStatus are those of package inventory: no write if nothing changes, or else a compare-and-swap.
func (w *world) storeSpec(a *actor, o *owner, read *record, spec v1alpha1.MachineRolloutSpec) bool {
	want := *read
	want.Spec = spec
	return same(&read.Spec, &spec) || w.swap(a, o, read, want)
}

func (w *world) storeStatus(a *actor, o *owner, read *record, status v1alpha1.MachineRolloutStatus) bool {
	want := *read
	want.Status = status
	return same(&read.Status, &status) || w.swap(a, o, read, want)
}

// same tries the quicker comparison first.
func same[T any](a, b *T) bool { return reflect.DeepEqual(a, b) || equality.Semantic.DeepEqual(a, b) }

func (w *world) swap(a *actor, o *owner, read *record, want record) bool {
	if a.pause(); o.record.version != read.version {
		return false
	}
	want.version++
	o.record, *read = want, want
	w.recordWrites++
	w.oracle.recorded(o)
	return true
}
