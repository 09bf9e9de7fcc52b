package cmd_test

import (
	"fmt"
	"maps"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func generations(want ...string) func(*world) {
	return func(w *world) {
		var machines clusterv1.MachineList
		w.must(w.admin.List(w.t.Context(), &machines))
		var got []string
		for _, m := range machines.Items {
			got = append(got, m.Name+"="+m.Labels[v1alpha1.GenerationLabel])
		}
		same(w.t, "generations", want, got)
	}
}

func patches(machines ...string) []string {
	var writes []string
	for _, name := range machines {
		writes = append(writes, "patch Machine "+name)
	}
	return writes
}

func pool() *clusterBuilder {
	return cluster("prod").withoutLabels().workers("md", 1).old("a").replacement("b")
}

func clonedFrom(machine, template string) *unstructured.Unstructured {
	infra := &unstructured.Unstructured{}
	infra.SetGroupVersionKind(infraMachine)
	infra.SetNamespace("fleet")
	infra.SetName(machine)
	infra.SetAnnotations(map[string]string{clusterv1.TemplateClonedFromNameAnnotation: template})
	return infra
}

func TestLabelWithNothingInstalled(t *testing.T) {
	const both = "machine/prod-md-a labelled generation 1%[1]s\nmachine/prod-md-b labelled generation 2%[1]s\n2 Machines labelled, 0 unchanged%[1]s.\n"
	cases := map[string]testCase{
		"in the middle of a rollout, and again": {given: given(rolling()), run: "label prod", stdout: `
machine/prod-cp-a labelled generation 1
machine/prod-cp-b labelled generation 2
machine/prod-md-a labelled generation 1
machine/prod-md-b labelled generation 1
machine/prod-md-c labelled generation 2
5 Machines labelled, 0 unchanged.
`, writes: patches("prod-cp-a", "prod-cp-b", "prod-md-a", "prod-md-b", "prod-md-c"), then: func(w *world) {
			want := map[string]string{
				"cluster.x-k8s.io/cluster-name":                         "prod",
				"rollout-gate.io/generation":                            "2",
				"rollout-gate.io/placement-group":                       "fleet-prod-md-2",
				"rollout-gate.node.cluster.x-k8s.io/generation":         "2",
				"rollout-gate.node.cluster.x-k8s.io/kubernetes-version": "v1.34.0",
			}
			if got := get(w, "prod-md-c", &clusterv1.Machine{}).Labels; !maps.Equal(got, want) {
				w.t.Errorf("the labels are %v, want %v", got, want)
			}
			w.writes = nil
			if got := w.run("label prod"); got != (result{Stdout: "Nothing to change: 5 Machines already labelled.\n"}) || w.writes != nil {
				w.t.Errorf("the second run gave %+v and wrote %v", got, w.writes)
			}
		}},
		"outdated control-plane Machines of two templates": {
			given: given(cluster("prod").withoutLabels().controlPlane(3).old("a b").replacement("c").with(clonedFrom("prod-cp-a", "v1"), clonedFrom("prod-cp-b", "v2"))),
			run:   "label", stdout: `
machine/prod-cp-a labelled generation 1
machine/prod-cp-b labelled generation 2
machine/prod-cp-c labelled generation 3
3 Machines labelled, 0 unchanged.
`, writes: []string{"patch Machine prod-cp-a", "patch Machine prod-cp-b", "patch Machine prod-cp-c", "patch DevMachine prod-cp-a", "patch DevMachine prod-cp-b"}},
		"no guess where the templates can't be read": {
			given: given(rolling()), faults: []fault{forbid("get", "DevMachine")}, run: "label prod",
			err: `no permission: devmachines.infrastructure.cluster.x-k8s.io "prod-cp-a" is forbidden: User "ada" cannot get it`,
		},
		"nor where their provider is gone": {
			given: given(cluster("prod").withoutLabels().controlPlane(1).old("a", func(m *clusterv1.Machine) { m.Spec.InfrastructureRef.Kind = "GoneMachine" }).replacement("")),
			run:   "label prod", err: `reading what Machine prod-cp-a was made from: no matches for infrastructure.cluster.x-k8s.io/, Resource=GoneMachine`,
		},
		"a generation that is set stays": {
			given: given(cluster("prod").withoutLabels().workers("md", 1).old("a", func(m *clusterv1.Machine) {
				m.Labels[v1alpha1.GenerationLabel] = "7"
			}).replacement("b")),
			run: "label prod", stdout: "machine/prod-md-a labelled generation 7\nmachine/prod-md-b labelled generation 8\n2 Machines labelled, 0 unchanged.\n",
			writes: patches("prod-md-a", "prod-md-b"),
		},
		"every namespace, and other owners": {
			given: given(cluster("prod").workers("md", 1).old("a").foreign("spot-1", "MachinePool", "spot"), clusterIn("team", "edge").withoutLabels().controlPlane(1).old("a")),
			run:   "label -A", stdout: "team machine/edge-cp-a labelled generation 1\n1 Machine labelled, 1 unchanged.\n",
			stderr: "Warning: Cluster fleet/prod: Left alone, neither labelled nor guarded: 1 Machine of MachinePool\nspot.\n",
			writes: patches("edge-cp-a"),
		},
		"a bare dry run sends nothing": {given: given(pool()), faults: []fault{forbid("patch", "Machine")}, run: "label prod --dry-run", stdout: fmt.Sprintf(both, " (dry run)")},
		"a server dry run":             {given: given(pool()), run: "label prod --dry-run=server", stdout: fmt.Sprintf(both, " (server dry run)"), then: generations("prod-md-a=", "prod-md-b=")},
		"a server dry run is checked": {
			given: given(pool()), faults: []fault{forbid("patch", "Machine")}, run: "label prod --dry-run=server",
			err: `no permission: machines.cluster.x-k8s.io "prod-md-a" is forbidden: User "ada" cannot patch it`,
		},
		"a Machine changes meanwhile": {
			given: given(pool()), run: "label prod", stdout: fmt.Sprintf(both, ""), writes: patches("prod-md-a", "prod-md-b"),
			faults: []fault{beforePatchOf("prod-md-a", func(w *world) { w.editMachine("prod-md-a", notReady) })},
		},
		"someone numbers a Machine meanwhile": {
			given: given(pool()), run: "label prod", writes: patches("prod-md-a", "prod-md-b"),
			faults: []fault{beforePatchOf("prod-md-a", func(w *world) {
				w.editMachine("prod-md-a", func(m *clusterv1.Machine) { m.Labels[v1alpha1.GenerationLabel] = "4" })
			})},
			stdout: "machine/prod-md-a labelled generation 4\nmachine/prod-md-b labelled generation 5\n2 Machines labelled, 0 unchanged.\n",
		},
		"a Machine goes meanwhile": {
			given: given(pool()), run: "label prod", writes: patches("prod-md-b"),
			faults: []fault{beforePatchOf("prod-md-a", func(w *world) {
				w.must(w.admin.Delete(w.t.Context(), get(w, "prod-md-a", &clusterv1.Machine{})))
			})},
			stdout: "machine/prod-md-b labelled generation 2\n1 Machine labelled, 1 unchanged.\n",
		},
		"older generations go first, so a run that is cut short can be repeated": {
			given: given(cluster("prod").withoutLabels().workers("md", 1).old("a", func(m *clusterv1.Machine) { m.CreationTimestamp = metav1.NewTime(now) }).replacement("b")),
			run:   "label prod", stdout: fmt.Sprintf(both, ""), writes: patches("prod-md-a", "prod-md-b"),
		},
		"no Machine": {given: given(cluster("prod")), run: "label", stdout: "Nothing to change: there is no Machine to label.\n"},
		"no Cluster": {run: "label -A", stderr: "No Clusters found.\n"},
	}
	for name, c := range cases {
		c.unserved, c.faults = true, append(c.faults, notInstalled)
		cases[name] = c
	}
	runCases(t, cases)
}

func TestLabelBesideTheServer(t *testing.T) {
	// The server last saw only the old MachineSet, and has given out numbers up to 4.
	stale := func() *clusterBuilder {
		return pool().record(func(r *v1alpha1.MachineRollout) {
			r.Spec.LastGeneration, r.Spec.Generations = 4, []v1alpha1.Generation{{Number: 3, Source: "prod-md-old"}}
		})
	}
	record := recordOf(v1alpha1.KindMachineDeployment, "prod-md").Name
	recorded := func(last int64) func(*world) {
		return func(w *world) {
			if got := get(w, record, &v1alpha1.MachineRollout{}).Spec.LastGeneration; got != last {
				w.t.Errorf("the record's lastGeneration is %d, want %d", got, last)
			}
		}
	}
	labelled := func(a, b int) string {
		return fmt.Sprintf("machine/prod-md-a labelled generation %d\nmachine/prod-md-b labelled generation %d\n2 Machines labelled, 0 unchanged.\n", a, b)
	}
	runCases(t, map[string]testCase{
		"a new number is recorded first": {
			given: given(stale()), run: "label prod", stdout: labelled(3, 5), then: recorded(5),
			writes: append([]string{"patch MachineRollout " + record}, patches("prod-md-a", "prod-md-b")...),
		},
		"the server takes that number first": {
			given: given(stale()), run: "label prod", stdout: labelled(3, 6), then: recorded(6),
			faults: []fault{beforePatchOf(record, func(w *world) {
				r := get(w, record, &v1alpha1.MachineRollout{})
				r.Spec.LastGeneration = 5
				w.must(w.admin.Update(w.t.Context(), r))
			})},
			writes: append([]string{"patch MachineRollout " + record}, patches("prod-md-a", "prod-md-b")...),
		},
		"no record yet": {
			given: given(pool()), unserved: true, run: "label prod", stdout: labelled(1, 2), then: recorded(2),
			writes: append([]string{"create MachineRollout " + record}, patches("prod-md-a", "prod-md-b")...),
		},
		"no record, and no right to make one": {
			given: given(pool()), unserved: true, faults: []fault{forbid("create", "MachineRollout")},
			run: "label prod", stdout: labelled(1, 2), writes: patches("prod-md-a", "prod-md-b"),
		},
		"no right to record a new number": {
			given: given(stale()), faults: []fault{forbid("patch", "MachineRollout")},
			run: "label prod", stdout: "machine/prod-md-a labelled generation 3\n", writes: patches("prod-md-a"),
			err: "left 1 Machine for the server to label: a new generation must be recorded first, and you may not patch MachineRollouts",
		},
		"a dry run records nothing": {
			given: given(stale()), run: "label prod --dry-run=server", then: recorded(4),
			stdout: "machine/prod-md-a labelled generation 3 (server dry run)\nmachine/prod-md-b labelled generation 5 (server dry run)\n2 Machines labelled, 0 unchanged (server dry run).\n",
		},
	})
}

func TestLabelGivesTheGatesGroups(t *testing.T) {
	placed := func(objects ...client.Object) *clusterBuilder {
		return pool().workers("gpu", 1).old("c").with(objects...).gate(func(spec *v1alpha1.RolloutGateSpec) {
			spec.Placement.Workers = &v1alpha1.PlacementRule{Groups: []string{"pg-a", "pg-b", "pg-c"}}
		})
	}
	groups := func(want ...string) func(*world) {
		return func(w *world) {
			var got []string
			for _, name := range []string{"prod-gpu-c", "prod-md-a", "prod-md-b"} {
				got = append(got, get(w, name, &clusterv1.Machine{}).Labels[v1alpha1.PlacementGroupLabel])
			}
			got = append(got, get(w, "prod-md-b", clonedFrom("", "")).GetLabels()[v1alpha1.PlacementGroupLabel])
			same(w.t, "the groups of the Machines and of the last InfraMachine", want, got)
		}
	}
	stamped := clonedFrom("prod-md-b", "v2")
	stamped.SetLabels(map[string]string{v1alpha1.GenerationLabel: "2", v1alpha1.PlacementGroupLabel: "pg-a"})
	labelled := func(a int) string {
		return fmt.Sprintf("machine/prod-md-a labelled generation %d\n", a)
	}
	const gpu, b, sum = "machine/prod-gpu-c labelled generation 1\n", "machine/prod-md-b labelled generation 2\n", "3 Machines labelled, 0 unchanged.\n"
	record := func(owner string) string {
		return "create MachineRollout " + recordOf(v1alpha1.KindMachineDeployment, owner).Name
	}
	writes := func(more ...string) []string {
		return append([]string{record("prod-gpu"), "patch Machine prod-gpu-c", record("prod-md")}, more...)
	}
	runCases(t, map[string]testCase{
		"a group for each generation of each owner": {
			given: given(placed(clonedFrom("prod-md-b", "v2"))), unserved: true, run: "label prod", stdout: gpu + labelled(1) + b + sum,
			writes: writes("patch Machine prod-md-a", "patch Machine prod-md-b", "patch DevMachine prod-md-b"), then: groups("pg-a", "pg-b", "pg-c", "pg-c"),
		},
		"a Machine agrees with its InfraMachine": {
			given: given(placed(stamped)), unserved: true, run: "label prod", stdout: gpu + b + labelled(3) + sum,
			writes: writes(patches("prod-md-b", "prod-md-a")...), then: groups("pg-b", "pg-c", "pg-a", "pg-a"),
		},
		"no right to label an InfraMachine": {
			given: given(placed(clonedFrom("prod-md-b", "v2"))), unserved: true, faults: []fault{forbid("patch", "DevMachine")},
			run: "label prod", stdout: gpu + labelled(1) + b + sum, stderr: `
Warning: left 1 InfraMachine unlabelled, since you may not patch that kind. A running server labels
InfraMachines itself. If no server runs, ask an administrator to run this command again.
`,
			writes: writes(patches("prod-md-a", "prod-md-b")...), then: groups("pg-a", "pg-b", "pg-c", ""),
		},
	})
}

func TestLabelCatchesUpOnTheInfraMachinesThatAnEarlierRunLeft(t *testing.T) {
	w := newWorld(t, pool().with(clonedFrom("prod-md-b", "v2")))
	w.faults = []fault{notInstalled, forbid("patch", "DevMachine")}
	w.wantRun("label prod", 0, "left 1 InfraMachine unlabelled")
	w.wantRun("label prod", 0, "left 1 InfraMachine unlabelled")

	w.faults, w.writes = []fault{notInstalled}, nil
	w.wantRun("label prod --dry-run", 0, "1 InfraMachine labelled, and no Machine changed (dry run).")
	w.wantRun("label prod", 0, "1 InfraMachine labelled, and no Machine changed.")
	w.wantRun("label prod", 0, "Nothing to change")
	same(t, "writes", []string{"patch DevMachine prod-md-b"}, w.writes)
	machine, infra := get(w, "prod-md-b", &clusterv1.Machine{}).Labels, get(w, "prod-md-b", clonedFrom("", "")).GetLabels()
	for _, key := range []string{v1alpha1.GenerationLabel, v1alpha1.PlacementGroupLabel} {
		if infra[key] != machine[key] {
			t.Errorf("the InfraMachine's %s is %q, and its Machine's %q", key, infra[key], machine[key])
		}
	}
}
