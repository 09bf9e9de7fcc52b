package generation_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/generation"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

// history plays an owner's life: Cluster API's part, the webhook's and the controller's.
type history struct {
	t      *testing.T
	owner  model.Owner
	record v1alpha1.MachineRolloutSpec
	now    time.Time
	// unseen is true while nothing of ours runs.
	unseen bool
}

func start(t *testing.T, traits model.Traits) *history {
	return (&history{t: t, owner: model.Owner{Traits: traits, Observed: true}, now: time.Unix(1e9, 0)}).change("A")
}

// change sets the owner's template.
func (h *history) change(template string) *history {
	h.edit(template)
	if h.owner.SetPerTemplate && h.owner.Set(template).Name == "" {
		h.owner.Sets = append(h.owner.Sets, model.Set{Name: template})
	}
	for i := range h.owner.Machines {
		m := &h.owner.Machines[i]
		m.Outdated = m.Build != template && h.owner.RollsOut()
	}
	return h.reconcile()
}

// edit changes the spec, and judges no Machine.
func (h *history) edit(source string) *history {
	if h.owner.Source = source; h.owner.ControlPlane {
		h.owner.Revision++
	}
	return h
}

// create makes a Machine, and checks its generation unless the webhook doesn't run.
func (h *history) create(name string, want int64) *history {
	h.t.Helper()
	h.now = h.now.Add(time.Minute)
	m := model.Machine{Name: name, Created: h.now, Build: h.owner.Source, Set: h.set(), Unlabelled: h.unseen}
	if !h.unseen {
		m.Generation = h.failToCreate(want)
	}
	h.owner.Machines = append(h.owner.Machines, m)
	return h.reconcile()
}

// failToCreate runs the webhook for a Machine that never comes to exist.
func (h *history) failToCreate(want int64) int64 {
	h.t.Helper()
	got, ledger := generation.Assign(h.owner, h.record).Add(h.set(), h.now)
	if got != want {
		h.t.Errorf("a new Machine got generation %d, want %d", got, want)
	}
	ledger.Store(&h.record)
	h.reconcile()
	return got
}

func (h *history) set() string {
	if h.owner.ControlPlane {
		return ""
	}
	return h.owner.Source
}

func (h *history) remove(names ...string) *history {
	h.owner.Machines = slices.DeleteFunc(h.owner.Machines, func(m model.Machine) bool { return slices.Contains(names, m.Name) })
	// A MachineDeployment deletes its old MachineSets once they are empty.
	h.owner.Sets = slices.DeleteFunc(h.owner.Sets, func(s model.Set) bool {
		return s.Name != h.owner.Source && !slices.ContainsFunc(h.owner.Machines, func(m model.Machine) bool { return m.Set == s.Name })
	})
	return h.reconcile()
}

func (h *history) expire(name string, expired bool) *history {
	h.now = h.now.Add(time.Minute)
	m := &h.owner.Machines[slices.IndexFunc(h.owner.Machines, func(m model.Machine) bool { return m.Name == name })]
	if m.Outdated, m.ExpiredSince = expired, nil; expired {
		m.ExpiredSince = new(h.now)
	}
	return h.reconcile()
}

// reconcile runs the controller until its own writes bring no more.
func (h *history) reconcile() *history {
	for range 3 {
		h.reconcileOnce()
	}
	return h
}

func (h *history) reconcileOnce() *history {
	if !h.unseen {
		ledger := generation.Assign(h.owner, h.record)
		ledger.Prune().Store(&h.record)
		h.owner.Machines = ledger.Machines()
		for i := range h.owner.Machines {
			h.owner.Machines[i].Unlabelled = false
		}
	}
	return h
}

func (h *history) down() *history { h.unseen = true; return h }

// backfill brings the server back, and checks the generations of the Machines, oldest first.
func (h *history) backfill(want ...int64) *history {
	h.t.Helper()
	h.unseen = false
	var got []int64
	for _, m := range h.reconcile().owner.Machines {
		got = append(got, m.Generation)
	}
	if !slices.Equal(got, want) {
		h.t.Errorf("generations %v, want %v", got, want)
	}
	return h
}

func TestEveryKindOfOwner(t *testing.T) {
	for name, story := range map[string]func(*history){
		"scale-up":                      func(h *history) { h.create("a", 1).create("b", 1) },
		"a change":                      func(h *history) { h.create("a", 1).change("B").create("b", 2).create("c", 2) },
		"another change in mid-rollout": func(h *history) { h.create("a", 1).change("B").create("b", 2).change("C").create("c", 3) },
		"a change that made no Machine": func(h *history) { h.create("a", 1).change("B").change("C").create("b", 2) },
		"rollback while old ones live":  func(h *history) { h.create("a", 1).change("B").create("b", 2).change("A").create("c", 1) },
		"rollback after they have gone": func(h *history) { h.create("a", 1).change("B").create("b", 2).remove("a").change("A").create("c", 3) },
		"remediation of the only one":   func(h *history) { h.create("a", 1).change("B").create("b", 2).remove("b").create("c", 2) },
		"scale to zero and back":        func(h *history) { h.create("a", 1).remove("a").create("b", 1) },
		"a change at zero":              func(h *history) { h.create("a", 1).remove("a").change("B").create("b", 2) },
		"a number is never used again": func(h *history) {
			h.create("a", 1).change("B").create("b", 2).change("A").remove("b").change("C").create("c", 3)
		},
		"a failed create":          func(h *history) { h.create("a", 1).change("B").failToCreate(2); h.create("b", 2) },
		"Machines from before":     func(h *history) { h.down().create("a", 0).create("b", 0).backfill(1, 1).create("c", 1) },
		"installed in mid-rollout": func(h *history) { h.down().create("a", 0).change("B").create("b", 0).backfill(1, 2).create("c", 2) },
		"installed in mid-rollback": func(h *history) {
			h.down().create("a", 0).change("B").create("b", 0).change("A").create("c", 0).backfill(1, 2, 1)
		},
		"two changes while it was down": func(h *history) {
			h.create("a", 1).down().create("b", 0).change("B").create("c", 0).change("C").create("d", 0).backfill(1, 1, 2, 3)
		},
		"a restore that lost the record": func(h *history) {
			h.create("a", 1).change("B").create("b", 2).remove("a").record = v1alpha1.MachineRolloutSpec{}
			h.create("c", 2).change("C").create("d", 3)
		},
	} {
		for kind, traits := range map[string]model.Traits{"control plane": model.KubeadmTraits, "deployment": model.DeploymentTraits, "set": model.SetTraits} {
			t.Run(name+"/"+kind, func(t *testing.T) { story(start(t, traits)) })
		}
	}
}

func TestCertificateExpiry(t *testing.T) {
	for name, story := range map[string]func(*history){
		"with a surge": func(h *history) {
			h.expire("a", true).create("d", 2).remove("a").expire("b", true).create("e", 2)
		},
		"with maxSurge 0":           func(h *history) { h.expire("a", true).remove("a").create("d", 2) },
		"a scale-up between two":    func(h *history) { h.expire("a", true).create("d", 2).remove("a").create("e", 2) },
		"the new one is remediated": func(h *history) { h.expire("a", true).create("d", 2).remove("a").remove("d").create("e", 2) },
		"the new one expires too": func(h *history) {
			h.expire("a", true).create("d", 2).remove("a").expire("d", true).remove("d").create("e", 3)
		},
		"renewed before replacement": func(h *history) { h.expire("a", true).expire("a", false).create("d", 1) },
		"while the server is down":   func(h *history) { h.down().create("d", 0).expire("a", true).create("e", 0).backfill(1, 1, 1, 1, 2) },
	} {
		t.Run(name, func(t *testing.T) {
			story(start(t, model.KubeadmTraits).create("a", 1).create("b", 1).create("c", 1))
		})
	}
	t.Run("before the install", func(t *testing.T) {
		start(t, model.KubeadmTraits).down().create("a", 0).create("b", 0).expire("b", true).create("c", 0).backfill(1, 1, 2)
	})
}

func TestAnEditThatOutdatesNothingKeepsTheGeneration(t *testing.T) {
	start(t, model.KubeadmTraits).create("a", 1).edit("A with another timeout").reconcile().remove("a").create("b", 1)
}

func TestAFixNeverJoinsTheGenerationThatItAbandons(t *testing.T) {
	held := func() *history {
		return start(t, model.KubeadmTraits).create("a", 1).change("B").create("b", 2)
	}
	t.Run("its last Machine looks up to date as it goes", func(*testing.T) {
		h := held().change("C")
		h.owner.Machines[1].Deleting, h.owner.Machines[1].Outdated = true, false
		h.reconcile().remove("b").create("c", 3)
	})
	t.Run("its last Machine goes before it is judged", func(*testing.T) {
		h := held()
		h.owner.Observed = false
		h.edit("C").reconcile().remove("b").create("c", 3)
	})
	t.Run("the change falls between the reads of the Machines and of the spec", func(*testing.T) {
		held().edit("C").reconcileOnce().down().change("C").remove("b").backfill(1).create("c", 3)
	})
}

func TestAnEmptyGenerationTakesNoMachineThatMayBeOfAnotherSpec(t *testing.T) {
	emptied := func() *history {
		h := start(t, model.KubeadmTraits).create("a", 1).change("B").create("b", 2).remove("b")
		h.owner.Observed = false
		return h
	}
	t.Run("the spec has changed and changed back", func(*testing.T) { emptied().edit("C").edit("B").create("c", 3) })
	t.Run("the spec is as it was", func(*testing.T) { emptied().create("c", 2) })
	t.Run("its last Machine missed the webhook, and was never judged", func(*testing.T) {
		emptied().down().create("c", 0).backfill(1, 2).remove("c").create("d", 3)
	})
}

func TestLabels(t *testing.T) {
	owner := model.Owner{Cluster: model.Cluster{Namespace: "fleet"}, Name: "prod-cp"}
	want := map[string]string{
		"rollout-gate.io/generation":                            "12",
		"rollout-gate.io/placement-group":                       "fleet-prod-cp-12",
		"rollout-gate.node.cluster.x-k8s.io/generation":         "12",
		"rollout-gate.node.cluster.x-k8s.io/kubernetes-version": "v1.34.0_vendor.1",
	}
	if diff := cmp.Diff(want, generation.Labels(owner, model.Machine{Generation: 12, Version: "v1.34.0+vendor.1"})); diff != "" {
		t.Error(diff)
	}
	if got := generation.Labels(owner, model.Machine{Generation: 1, Group: "pg-a"}); got[v1alpha1.PlacementGroupLabel] != "pg-a" || len(got) != 3 {
		t.Errorf("got %v, want its own group and no version", got)
	}
}

func TestLongNamesFitALabelAndStayApart(t *testing.T) {
	seen := map[string]bool{}
	for _, name := range []string{strings.Repeat("a.", 60) + "x", strings.Repeat("a.", 60) + "y"} {
		for _, number := range []int64{1, 2, 1000} {
			owner := model.Owner{Cluster: model.Cluster{Namespace: "fleet"}, Name: name}
			labels := generation.Labels(owner, model.Machine{Generation: number, Version: "v1.34.0+" + name})
			for key, value := range labels {
				if errs := validation.IsValidLabelValue(value); len(errs) > 0 {
					t.Errorf("%s=%s: %v", key, value, errs)
				}
			}
			seen[labels[v1alpha1.PlacementGroupLabel]] = true
		}
	}
	if len(seen) != 6 {
		t.Errorf("6 generations share the groups %v", seen)
	}
}

func TestAMemberWhoseLabelCantBeWrittenKeepsItsNumber(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*history)
		next      int64
	}{
		"up to date": {func(*history) {}, 2},
		"outdated":   {func(h *history) { h.change("C") }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			h := start(t, model.KubeadmTraits).create("a", 1).down().change("B").create("b", 0)
			c.meanwhile(h)
			for range 5 {
				generation.Assign(h.owner, h.record).Prune().Store(&h.record)
			}
			h.backfill(1, 2).create("c", c.next)
			if i := slices.IndexFunc(h.record.Generations, func(g v1alpha1.Generation) bool { return len(g.Unlabelled) > 0 }); i >= 0 {
				t.Errorf("with every label written, the record still has %+v", h.record.Generations[i])
			}
		})
	}
}
