package gate_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// noon is on a Wednesday.
var noon = time.Date(2027, 1, 6, 12, 0, 0, 0, time.UTC)

// story is an owner, its record and its gates. Generation n's workers are in MachineSet "set-n".
type story struct {
	gate.Subject
	gates     []v1alpha1.RolloutGate
	neighbour *story
	now       time.Time
}

type trait func(*model.Machine)

func controlPlane(replicas int) *story {
	return newStory(v1alpha1.KindKubeadmControlPlane, model.KubeadmTraits, "cp", replicas)
}

func workers(replicas int) *story {
	return newStory(v1alpha1.KindMachineDeployment, model.DeploymentTraits, "md", replicas)
}

func newStory(kind v1alpha1.OwnerKind, traits model.Traits, name string, replicas int) *story {
	s := &story{now: noon}
	s.Owner = model.Owner{Cluster: model.Cluster{Namespace: "fleet", Name: "prod"}, Kind: kind, Traits: traits, Name: name, Replicas: replicas, MaxSurge: 1}
	s.Record.Status.Drains = &v1alpha1.Drains{NoWorkloads: true, Verdict: v1alpha1.StepsVerdict{Status: metav1.ConditionTrue, Reason: v1alpha1.PassedReason}}
	return s.gate("prod", func(*v1alpha1.RolloutGateSpec) {})
}

// gate adds a gate, or edits the one of that name.
func (s *story) gate(name string, edit func(*v1alpha1.RolloutGateSpec)) *story {
	i := slices.IndexFunc(s.gates, func(g v1alpha1.RolloutGate) bool { return g.Name == name })
	if i < 0 {
		i, s.gates = len(s.gates), append(s.gates, v1alpha1.RolloutGate{
			ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: name},
			Spec:       v1alpha1.RolloutGateSpec{ClusterName: "prod"},
		})
	}
	edit(&s.gates[i].Spec)
	return s
}

func (s *story) ungated() *story { s.gates = nil; return s }

func (s *story) with(edit func(*model.Owner)) *story { edit(&s.Owner); return s }

func (s *story) noSurge() *story {
	return s.with(func(o *model.Owner) { o.MaxSurge, o.MaxUnavailable = 0, 1 })
}

func (s *story) paused() *story {
	return s.with(func(o *model.Owner) { o.Pause = &model.Pause{Reason: "incident"} })
}

func (s *story) after(d time.Duration) *story { s.now = s.now.Add(d); return s }

// old adds outdated incumbents of generation 1.
func (s *story) old(names ...string) *story {
	for _, name := range names {
		s.add(name, 1, v1alpha1.RoleIncumbent, outdated, served)
	}
	return s
}

// current adds incumbents of generation 1 that are up to date.
func (s *story) current(names ...string) *story {
	for _, name := range names {
		s.add(name, 1, v1alpha1.RoleIncumbent, served)
	}
	return s
}

func (s *story) replacement(name string, traits ...trait) *story {
	return s.add(name, 2, v1alpha1.RoleReplacement, traits...)
}

func (s *story) add(name string, generation int64, role v1alpha1.Role, traits ...trait) *story {
	m := model.Machine{Name: name, UID: types.UID(name), Generation: generation, Role: role, MemberHealthy: true}
	for _, t := range traits {
		t(&m)
	}
	if !s.Owner.ControlPlane {
		m.Set = setOf(generation)
		if s.Owner.Set(m.Set).Name == "" {
			s.Owner.Sets = append(s.Owner.Sets, model.Set{Name: m.Set, Outdated: m.Outdated})
		}
		s.scaled(generation, s.Owner.Set(m.Set).Replicas+1)
	}
	s.Owner.Machines = append(s.Owner.Machines, m)
	return s
}

func setOf(generation int64) string { return "set-" + string(rune('0'+generation)) }

func (s *story) scaled(generation int64, replicas int) *story {
	s.Owner.Sets[slices.IndexFunc(s.Owner.Sets, func(set model.Set) bool { return set.Name == setOf(generation) })].Replicas = replicas
	return s
}

func (s *story) but(name string, traits ...trait) *story {
	for _, t := range traits {
		t(&s.Owner.Machines[slices.IndexFunc(s.Owner.Machines, func(m model.Machine) bool { return m.Name == name })])
	}
	return s
}

// changedTo makes one generation up to date and the others outdated.
func (s *story) changedTo(generation int64) *story {
	for i := range s.Owner.Machines {
		s.Owner.Machines[i].Outdated = s.Owner.Machines[i].Generation != generation
	}
	for i := range s.Owner.Sets {
		s.Owner.Sets[i].Outdated = s.Owner.Sets[i].Name != setOf(generation)
	}
	return s
}

// asked sends deletions through the webhook.
func (s *story) asked(names ...string) *story {
	for _, name := range names {
		r, m := s.machine(name)
		s.Record.Status = r.Note(m, r.Decide(m))
	}
	return s
}

// reviewed lets the controller store the rollout's identity and the status.
func (s *story) reviewed() gate.Review {
	r := s.assess()
	review, spec := r.Review(), r.Spec()
	s.Record.Spec.LastRollout, s.Record.Spec.Rollout, s.Record.Spec.UsedAcceptances = spec.LastRollout, spec.Rollout, spec.UsedAcceptances
	s.Record.Status = review.Status
	return review
}

func (s *story) assess() gate.Rollout {
	subjects := []gate.Subject{s.Subject}
	if s.neighbour != nil {
		subjects = append(subjects, s.neighbour.Subject)
	}
	return gate.Assess(subjects, s.gates, s.now)[0]
}

func (s *story) machine(name string) (gate.Rollout, model.Machine) {
	r := s.assess()
	m, ok := r.Machine(name)
	if !ok {
		panic("the story has no Machine " + name)
	}
	return r, m
}

func outdated(m *model.Machine) { m.Outdated = true }
func served(m *model.Machine)   { m.Served = true }
func deleting(m *model.Machine) { m.Deleting = true }
func chosen(m *model.Machine)   { m.Chosen = true }
func dead(m *model.Machine)     { m.Unhealthy = "its Node is not Ready" }
func starting(m *model.Machine) { m.Unhealthy = "it has no Node yet" }
func passing(m *model.Machine)  { m.Verdict, m.Served = model.Verdict{Result: model.Passed}, true }

func verdict(result model.Result, step string) trait {
	return func(m *model.Machine) {
		m.Verdict = model.Verdict{Result: result, Message: step + ": not Ready", Step: &v1alpha1.StepDetail{Name: step}}
	}
}

func failing(step string) trait { return verdict(model.Failed, step) }

func chosenByUs(at time.Time) trait {
	return func(m *model.Machine) { m.Chosen, m.JamClearedAt = true, &at }
}

func minServing(value string) func(*v1alpha1.RolloutGateSpec) {
	floor := ptr.To(intstr.Parse(value))
	return func(spec *v1alpha1.RolloutGateSpec) {
		spec.MinServing = v1alpha1.MinServing{ControlPlane: floor, Workers: floor}
	}
}

func audit(spec *v1alpha1.RolloutGateSpec) { spec.Mode = v1alpha1.ModeAudit }

func weekends(spec *v1alpha1.RolloutGateSpec) {
	spec.Windows.Allow = []v1alpha1.WeeklyWindow{{Days: []v1alpha1.Weekday{"Sat"}, Start: "22:00", End: "04:00"}}
}

func wantDenied(t *testing.T, s *story, name, why string) {
	t.Helper()
	if r, m := s.machine(name); r.Decide(m).Allowed() || !strings.Contains(r.Decide(m).Why, why) {
		t.Errorf("deleting %s: got %+v, want a denial that says %q", name, r.Decide(m), why)
	}
}

func wantAllowed(t *testing.T, s *story, name string, reason gate.Reason) {
	t.Helper()
	if r, m := s.machine(name); r.Decide(m).Reason != reason {
		t.Errorf("deleting %s: got %+v, want %s", name, r.Decide(m), reason)
	}
}

// bothOwners tells a story of a control plane and of workers.
func bothOwners(t *testing.T, tell func(t *testing.T, owner func(replicas int) *story)) {
	t.Helper()
	t.Run("control plane", func(t *testing.T) { tell(t, controlPlane) })
	t.Run("workers", func(t *testing.T) { tell(t, workers) })
}
