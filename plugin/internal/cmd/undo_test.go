package cmd_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

var infraTemplate = infraMachine.GroupVersion().WithKind("DevMachineTemplate")

func image(name string) clusterv1.ContractVersionedObjectReference {
	return clusterv1.ContractVersionedObjectReference{APIGroup: infraTemplate.Group, Kind: infraTemplate.Kind, Name: name}
}

// newImage is the story in which both owners go from the template ubuntu-1 to ubuntu-2, at the same version, and are held.
func newImage() *clusterBuilder {
	return cluster("prod").gate().controlPlane(2).old("a b").replacement("c", crashing).workers("md", 2).old("a b").replacement("c", crashing).forNewImage()
}

// forNewImage makes a new template, and not a new version, the cause of the rollouts so far.
func (b *clusterBuilder) forNewImage() *clusterBuilder {
	for _, object := range b.objects {
		switch o := object.(type) {
		case *controlplanev1.KubeadmControlPlane:
			o.Spec.MachineTemplate.Spec.InfrastructureRef = image("ubuntu-2")
		case *clusterv1.MachineDeployment:
			o.Spec.Template.Spec.Version, o.Spec.Template.Spec.InfrastructureRef = oldVersion, image("ubuntu-2")
		case *clusterv1.Machine:
			o.Spec.Version = oldVersion
			infra := &unstructured.Unstructured{}
			infra.SetGroupVersionKind(infraMachine)
			infra.SetNamespace(o.Namespace)
			infra.SetName(o.Name)
			infra.SetAnnotations(map[string]string{
				clusterv1.TemplateClonedFromNameAnnotation:      "ubuntu-" + o.Labels[v1alpha1.GenerationLabel],
				clusterv1.TemplateClonedFromGroupKindAnnotation: infraTemplate.GroupKind().String(),
			})
			b.with(infra)
		}
	}
	if b.newSet != nil {
		b.newSet.Spec.Template.Spec.Version = oldVersion
		b.oldSet.Spec.Template.Spec.InfrastructureRef, b.newSet.Spec.Template.Spec.InfrastructureRef = image("ubuntu-1"), image("ubuntu-2")
	}
	return b.with(ubuntu("1"), ubuntu("2"))
}

func ubuntu(number string) *unstructured.Unstructured {
	spec := map[string]any{"ami": map[string]any{"id": "ami-" + number}, "userData": "hunter" + number}
	template := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": map[string]any{"spec": spec}}}}
	template.SetGroupVersionKind(infraTemplate)
	template.SetNamespace("fleet")
	template.SetName("ubuntu-" + number)
	return template
}

func (w *world) wantImages(controlPlane, workers string) {
	w.t.Helper()
	same(w.t, "templates", []string{controlPlane, workers}, []string{
		get(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}).Spec.MachineTemplate.Spec.InfrastructureRef.Name,
		get(w, "prod-md", &clusterv1.MachineDeployment{}).Spec.Template.Spec.InfrastructureRef.Name,
	})
}

func TestStatusSaysWhatChanged(t *testing.T) {
	w := served(t, newImage())
	const names = "Infrastructure template: ubuntu-1 → ubuntu-2 "
	const lines = names + "Changed: spec.ami.id: ami-1 → ami-2 Changed: spec.userData (values not shown) "
	w.wantRun("status prod", 0, lines+"Workers", lines+"Fix the new Nodes", "To take the changes back: kubectl rollout-gate undo prod -n fleet")
	w.wantRun("status prod -o json", 0, `"templates": { "infrastructure": "ubuntu-2" }, "previousTemplates": { "infrastructure": "ubuntu-1" }`,
		`{ "in": "InfrastructureTemplate", "path": "spec.userData", "hidden": true }`)
	w.wantRun("history prod md/prod-md", 0, "infrastructure template ubuntu-1 → ubuntu-2")
	w.wantRun("history prod md/prod-md -o json", 0, `"previousTemplates": { "infrastructure": "ubuntu-1" }`)

	w.must(w.admin.Delete(t.Context(), ubuntu("1")))
	w.wantRun("status prod", 0, names+"Not compared: DevMachineTemplate ubuntu-1 is gone")

	w.faults = []fault{forbid("get", "DevMachine"), forbid("get", "DevMachineTemplate")}
	w.wantRun("status prod", 0, names+"Not compared: you may not read the providers' objects Fix")

	w.faults = []fault{func(_ *world, r request) error {
		if r.kind.Group == infraMachine.Group {
			t.Errorf("the status of a fleet reads %+v", r)
		}
		return nil
	}}
	w.wantRun("status -A -o json", 0, `"previousTemplates": { "infrastructure": "ubuntu-1" }`)
}

func TestUndo(t *testing.T) {
	const both = `
md/prod-md undone§
  spec.template.spec.infrastructureRef.name: ubuntu-2 → ubuntu-1
  It keeps 2 old Machines.
machine/prod-cp-c marked to go first§
kcp/prod-cp undone§
  spec.machineTemplate.spec.infrastructureRef.name: ubuntu-2 → ubuntu-1
  It keeps 2 old Machines.
`
	unchanged := func(w *world) { w.wantImages("ubuntu-2", "ubuntu-2") }
	runCases(t, map[string]testCase{
		"a Cluster": {
			given: given(newImage()), run: "undo prod --reason bad_image", stdout: strings.ReplaceAll(both, "§", "") + "To wait until the rollback is done:\n  kubectl rollout-gate wait prod -n fleet\n",
			writes: []string{"patch MachineDeployment prod-md", "create Event", "patch Machine prod-cp-c", "patch KubeadmControlPlane prod-cp", "create Event"},
			events: []string{
				"KubeadmControlPlane/prod-cp RolloutUndone: Restored spec.machineTemplate.spec.infrastructureRef.name by ada: bad image",
				"MachineDeployment/prod-md RolloutUndone: Restored spec.template.spec.infrastructureRef.name by ada: bad image",
			},
			then: func(w *world) {
				w.wantImages("ubuntu-1", "ubuntu-1")
				w.wantRun("undo prod", 0, "md/prod-md already has", "kcp/prod-cp already has")
			},
		},
		"a dry run":        {given: given(newImage()), run: "undo prod --dry-run", stdout: strings.ReplaceAll(both, "§", " (dry run)"), then: unchanged},
		"a server dry run": {given: given(newImage()), run: "undo prod --dry-run=server", stdout: strings.ReplaceAll(both, "§", " (server dry run)"), then: unchanged},
		"no rollout":       {given: given(cluster("prod").workers("md", 1).old("a")), run: "undo prod", err: "there is nothing to undo: cluster/prod is in no rollout"},
		"a minor version": {
			given: given(cluster("prod").gate().controlPlane(1).upgrading().old("a").replacement("b", crashing)), run: "undo prod --force",
			err: "kcp/prod-cp can't be undone: a control plane can't go back a minor version, from v1.34.0 to v1.33.2: " +
				"the newer one may have changed what etcd stores. Nothing was changed",
			then: func(w *world) {
				if screen := w.run("status prod").Stdout; strings.Contains(screen, "undo") {
					t.Errorf("status advises what is refused:\n%s", screen)
				}
			},
		},
		"one owner is refused by the API server": {
			given: given(newImage()), faults: []fault{forbid("patch", "KubeadmControlPlane")}, run: "undo prod", then: unchanged,
			err: `no permission: kubeadmcontrolplanes.controlplane.cluster.x-k8s.io "prod-cp" is forbidden: User "ada" cannot patch it`,
		},
	})
}

func TestUndoGoesBackToTheOriginalsAfterASecondChange(t *testing.T) {
	w := served(t, newImage())
	rewrite(w, "prod-md", &clusterv1.MachineDeployment{}, func(md *clusterv1.MachineDeployment) {
		md.Spec.Template.Spec.InfrastructureRef, md.Spec.Template.Spec.FailureDomain = image("ubuntu-3"), "b"
		md.Spec.Rollout.After, md.Spec.Template.Spec.MinReadySeconds = ago(time.Minute), new(int32(5))
	})
	rewrite(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}, func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Spec.Version, kcp.Spec.Rollout.After = "v1.33.5", ago(-time.Hour)
	})
	got := w.run("undo prod")
	w.wantImages("ubuntu-1", "ubuntu-1")
	w.wantVersions(oldVersion, oldVersion)
	md, kcp := get(w, "prod-md", &clusterv1.MachineDeployment{}).Spec, get(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}).Spec
	if !md.Rollout.After.IsZero() || md.Template.Spec.FailureDomain != "" || md.Template.Spec.MinReadySeconds == nil || kcp.Rollout.After.IsZero() {
		t.Errorf("want only what outdates the originals taken back, got %+v", got)
	}
}

func TestUndoRefusesWhatWouldNotKeepTheOriginals(t *testing.T) {
	for want, prepare := range map[string]func(*world){
		"md/prod-md can't be undone: its old DevMachineTemplate ubuntu-1 is gone; create it again first": func(w *world) {
			w.must(w.admin.Delete(t.Context(), ubuntu("1")))
		},
		"none of the Machines from before the rollout is left. Nothing was changed. To undo only kcp/prod-cp: kubectl rollout-gate undo prod kcp/prod-cp -n fleet": func(w *world) {
			for _, name := range []string{"prod-md-a", "prod-md-b"} {
				w.must(w.admin.Delete(t.Context(), get(w, name, &clusterv1.Machine{})))
			}
		},
		"Cluster API would keep the one with more replicas": func(w *world) {
			rewrite(w, "prod-md", &clusterv1.MachineDeployment{}, func(md *clusterv1.MachineDeployment) {
				md.Spec.Template.Spec.InfrastructureRef, md.Spec.Rollout.After = image("ubuntu-1"), ago(2*time.Hour)
			})
			rewrite(w, "prod-md-new", &clusterv1.MachineSet{}, func(set *clusterv1.MachineSet) {
				set.Spec.Template.Spec.InfrastructureRef, set.Spec.Replicas = image("ubuntu-1"), new(int32(3))
			})
		},
		"its old version v1.33.9 is ahead of the control plane's": func(w *world) {
			rewrite(w, "prod-md-old", &clusterv1.MachineSet{}, func(set *clusterv1.MachineSet) { set.Spec.Template.Spec.Version = "v1.33.9" })
			rewrite(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}, func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Spec.Version = oldVersion })
		},
		"kcp/prod-cp can't be undone: its old Machines weren't all made alike": func(w *world) {
			w.editMachine("prod-cp-b", func(m *clusterv1.Machine) { m.Spec.Version = "v1.33.1" })
		},
		"the certificates of prod-cp-a expire soon": func(w *world) {
			rewrite(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}, func(kcp *controlplanev1.KubeadmControlPlane) {
				kcp.Spec.MachineTemplate.Spec.InfrastructureRef = image("ubuntu-1")
			})
			w.editMachine("prod-cp-a", func(m *clusterv1.Machine) {
				condition(m, clusterv1.MachineUpToDateCondition, metav1.ConditionFalse, clusterv1.MachineNotUpToDateReason, "* Certificates will expire soon")
			})
		},
	} {
		w := served(t, newImage())
		prepare(w)
		w.wantRun("undo prod --force", 1, want)
		same(t, "writes", nil, w.writes)
	}
}

func TestUndoOfAPoolsVersionNeedsItsOldMachinesOnceTheControlPlaneIsAhead(t *testing.T) {
	behind := func(originals string) *world {
		b := cluster("prod").gate().controlPlane(0)
		b.owner.(*controlplanev1.KubeadmControlPlane).Spec.Version = newVersion
		join := clusterv1.ContractVersionedObjectReference{APIGroup: "bootstrap.cluster.x-k8s.io", Kind: "KubeadmConfigTemplate", Name: "join"}
		b.workers("md", 2).owner.(*clusterv1.MachineDeployment).Spec.Template.Spec.Bootstrap.ConfigRef = join
		b.oldSet.Spec.Template.Spec.Bootstrap.ConfigRef = join
		return served(t, b.old(originals).replacement("x", crashing))
	}
	behind("a").wantRun("undo prod", 1, "only 1 of its 2 Machines still have v1.33.2")
	behind("a b").wantRun("undo prod", 0, "spec.template.spec.version: v1.34.0 → v1.33.2", "it can't repair or grow the pool")
}

func TestUndoLeavesATopologysOwnerAloneUnlessForced(t *testing.T) {
	b := newImage().edit(func(c *clusterv1.Cluster) {
		c.Spec.Topology.ClassRef.Name, c.Spec.Topology.Version = "aws", oldVersion
	})
	b.owner.GetLabels()[clusterv1.ClusterTopologyOwnedLabel] = ""
	w := served(t, b)
	w.wantRun("undo prod", 1, "Revert this in spec.topology of Cluster prod, or in ClusterClass fleet/aws:", "ubuntu-2 → ubuntu-1", "spec.ami.id: ami-2 → ami-1", "give --force")
	same(t, "writes", nil, w.writes)
	w.wantRun("undo prod md/prod-md --force", 0, "md/prod-md undone", "the Cluster's topology will overwrite md/prod-md again")
	w.wantImages("ubuntu-2", "ubuntu-1")
}

func TestUndoSaysWhatToRevertWhereTheOldTemplateWasPruned(t *testing.T) {
	b := newImage().edit(func(c *clusterv1.Cluster) {
		c.Spec.Topology.ClassRef.Name, c.Spec.Topology.Version = "aws", oldVersion
	})
	b.owner.GetLabels()[clusterv1.ClusterTopologyOwnedLabel] = ""
	w := served(t, b)
	w.must(w.admin.Delete(t.Context(), ubuntu("1")))
	w.wantRun("undo prod md/prod-md", 1, "Revert this in", "ubuntu-2 → ubuntu-1", "ubuntu-1 is gone")
}

func TestUndoThatFailsLeavesNoMachineChosen(t *testing.T) {
	w := served(t, newImage())
	w.faults = []fault{beforePatchOf("prod-cp", func(w *world) {
		rewrite(w, "prod-cp", &controlplanev1.KubeadmControlPlane{}, func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Generation++ })
	})}
	w.wantRun("undo prod kcp/prod-cp", 1, "machine/prod-cp-c marked to go first", "someone else has just changed it")
	if metav1.HasAnnotation(get(w, "prod-cp-c", &clusterv1.Machine{}).ObjectMeta, clusterv1.DeleteMachineAnnotation) {
		t.Error("the new Machine is still annotated delete-machine")
	}
}

func TestUndoOverwritesNoChangeThatCameMeanwhile(t *testing.T) {
	meanwhile := func(change func(*clusterv1.MachineDeployment)) *world {
		w := served(t, newImage())
		w.faults = []fault{beforePatchOf("prod-md", func(w *world) { rewrite(w, "prod-md", &clusterv1.MachineDeployment{}, change) })}
		return w
	}
	w := meanwhile(func(md *clusterv1.MachineDeployment) {
		md.Generation, md.Spec.Template.Spec.InfrastructureRef = md.Generation+1, image("fixed")
	})
	w.wantRun("undo prod md/prod-md", 1, "someone else has just changed it")
	w.wantImages("ubuntu-2", "fixed")

	w = meanwhile(func(md *clusterv1.MachineDeployment) { md.Status.Replicas = new(int32(3)) })
	w.wantRun("undo prod md/prod-md", 0, "md/prod-md undone")
	w.wantImages("ubuntu-2", "ubuntu-1")
}
