package cmd_test

import (
	"fmt"
	"sync/atomic"
	"testing"

	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// counted is a Cluster at rest, whose owners have the status that Cluster API would give them.
func counted(namespace, name string) *clusterBuilder {
	one := new(int32(1))
	return clusterIn(namespace, name).gate().
		controlPlane(1).old("a").kcp(func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Status.Replicas, kcp.Status.ReadyReplicas, kcp.Status.UpToDateReplicas = one, one, one
	}).workers("md", 1).old("a").md(func(md *clusterv1.MachineDeployment) {
		md.Status.Replicas, md.Status.ReadyReplicas, md.Status.UpToDateReplicas = one, one, one
	})
}

// wantTableAsIfAllWereRead compares the table with that of --watch, which has every Machine.
func wantTableAsIfAllWereRead(w *world, machineLists int32) {
	w.t.Helper()
	f := w.follow("status -A -o wide --watch")
	f.until("NAMESPACE")
	want := f.interrupt()

	var lists atomic.Int32
	w.faults = []fault{func(_ *world, r request) error {
		if r.verb == "list" && r.kind.Kind == "Machine" {
			lists.Add(1)
		}
		return nil
	}}
	if got := w.run("status -A -o wide"); got != want || lists.Load() != machineLists {
		w.t.Errorf("after %d lists of Machines, got\n%+v\nwant after %d\n%+v", lists.Load(), got, machineLists, want)
	}
}

func TestTheTableReadsMachinesOnlyWhereARecordIsInDoubt(t *testing.T) {
	type kcp = controlplanev1.KubeadmControlPlane
	t.Run("at rest", func(t *testing.T) {
		wantTableAsIfAllWereRead(served(t, counted("fleet", "prod").foreign("m", "MachinePool", "spot")), 2)
	})
	// The server sees none of these.
	for name, change := range map[string]func(*world){
		"a Node fails": func(w *world) {
			w.editMachine("prod-cp-a", notReady)
			rewrite(w, "prod-cp", &kcp{}, func(k *kcp) { k.Status.ReadyReplicas = new(int32(0)) })
		},
		"a template changes": func(w *world) {
			rewrite(w, "prod-md", &clusterv1.MachineDeployment{}, func(md *clusterv1.MachineDeployment) { md.Spec.Template.Spec.Version = newVersion })
		},
		"a whole rollout goes by": func(w *world) {
			rewrite(w, "prod-cp", &kcp{}, func(k *kcp) { k.Spec.Version = newVersion })
			w.editMachine("prod-cp-a", func(m *clusterv1.Machine) { m.Labels[v1alpha1.GenerationLabel] = "2" })
		},
		"a Machine isn't labelled": func(w *world) {
			w.editMachine("prod-md-a", func(m *clusterv1.Machine) { delete(m.Labels, v1alpha1.GenerationLabel) })
		},
		"the gate goes": func(w *world) { w.must(w.admin.Delete(w.t.Context(), get(w, "prod", &v1alpha1.RolloutGate{}))) },
		"the record goes": func(w *world) {
			w.must(w.admin.Delete(w.t.Context(), recordOf(v1alpha1.KindMachineDeployment, "prod-md")))
		},
	} {
		t.Run(name, func(t *testing.T) {
			all := given(counted("fleet", "dev"), counted("fleet", "prod"), counted("lab", "prod"))
			w := newWorld(t, all...)
			for _, b := range all {
				w.serve(b)
			}
			change(w)
			wantTableAsIfAllWereRead(w, 3)
		})
	}
	t.Run("many in doubt share lists", func(t *testing.T) {
		var all []*clusterBuilder
		for i := range 70 {
			all = append(all, clusterIn(fmt.Sprint("ns", i%3), fmt.Sprint("c", i)).controlPlane(1).old("a"))
		}
		wantTableAsIfAllWereRead(newWorld(t, all...), 4)
	})
}
