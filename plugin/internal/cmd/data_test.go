package cmd_test

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

func (w *world) report(line string) (r report.Report) {
	w.t.Helper()
	got := w.run(line + " -o json")
	if got.Code != 0 || got.Stderr != "" {
		w.t.Fatalf("%s: %+v", line, got)
	}
	w.must(json.Unmarshal([]byte(got.Stdout), &r))
	return r
}

// Scripts rely on this document. A change to the file may add to it, and nothing else.
func TestStatusKeepsItsJSONContract(t *testing.T) {
	w := served(t, cluster("prod").gate().controlPlane(1).old("a").replacement("b", crashing).deletionDenied("a").foreign("spot-1", "MachinePool", "spot"))
	want, err := os.ReadFile("testdata/status.json")
	w.must(err)
	wantYAML, err := yaml.JSONToYAML(want)
	w.must(err)

	for line, want := range map[string][]byte{"status prod -o json": want, "status -A -o json": want, "status prod -o yaml": wantYAML} {
		if diff := cmp.Diff(result{Stdout: string(want)}, w.run(line)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", line, diff)
		}
	}
	if got := w.run("status -n empty -o json").Stdout; !strings.Contains(got, `"clusters": []`) {
		t.Errorf("with no Cluster, jq can't loop over\n%s", got)
	}
}

func TestStatusNoticesWhatTheNumbersHide(t *testing.T) {
	topology := func(c *clusterv1.Cluster) {
		c.Spec.Topology.ClassRef.Name, c.Spec.Topology.Version = "class", newVersion
	}
	for name, c := range map[string]struct {
		given  *clusterBuilder
		faults []fault
		want   []report.Notice
	}{
		"nothing": {given: held()},
		"no gate": {given: cluster("prod").controlPlane(1).old("a"), want: []report.Notice{
			{Reason: "NoGate", Message: `No gate selects this Cluster, so no rollout is held. To gate it, create a RolloutGate in namespace fleet with "clusterName: prod".`},
		}},
		"a gate for the control plane only": {
			given: cluster("prod").gate(func(s *v1alpha1.RolloutGateSpec) {
				s.Targets = &v1alpha1.Targets{ControlPlane: &v1alpha1.ControlPlaneTarget{}}
			}).controlPlane(1).old("a").workers("md", 1).old("a"),
			want: []report.Notice{{Reason: "NoGate", Message: "No gate selects prod-md, so no rollout is held there."}},
		},
		"an invalid gate": {
			given: cluster("prod").controlPlane(1).old("a").with(&v1alpha1.RolloutGate{
				ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "odd"},
				Spec:       v1alpha1.RolloutGateSpec{ClusterName: "prod"},
				Status:     v1alpha1.RolloutGateStatus{Conditions: []metav1.Condition{{Type: "Ready", Reason: "Invalid", Message: "bad time zone"}}},
			}),
			want: []report.Notice{{Reason: "InvalidGate", Message: "Gate odd is invalid: bad time zone."}},
		},
		"other owners": {
			given: cluster("prod").foreign("spot-1", "MachinePool", "spot").foreign("spot-2", "MachinePool", "spot").edit(func(c *clusterv1.Cluster) {
				c.Spec.ControlPlaneRef = clusterv1.ContractVersionedObjectReference{APIGroup: "controlplane.cluster.x-k8s.io", Kind: "AWSManagedControlPlane", Name: "eks"}
			}),
			want: []report.Notice{{Reason: "LeftAlone", Message: "Left alone, neither labelled nor guarded: 2 Machines of MachinePool spot, AWSManagedControlPlane eks."}},
		},
		"a control plane upgrades": {given: cluster("prod").gate().controlPlane(1).upgrading().old("a").replacement("b"), want: []report.Notice{
			{Reason: "VersionUpgrade", Message: "While the control plane upgrades, Cluster API creates and remediates no workers. This lasts as long as the rollout is held."},
		}},
		"a topology's workers upgrade": {given: cluster("prod").edit(topology).gate().workers("md", 1).old("a").replacement("b"), want: []report.Notice{
			{Reason: "VersionUpgrade", Message: "While the topology upgrades, Cluster API creates and remediates no Machines in pools that still wait for the new version. " +
				"The topology's version can't be changed until the upgrade ends. This lasts as long as the rollout is held."},
		}},
		"a topology is upgraded": {given: cluster("prod").edit(topology).gate().workers("md", 1).replacement("b")},
		"an in-place update": {given: cluster("prod").gate().controlPlane(1).old("a", annotated(clusterv1.UpdateInProgressAnnotation, "")), want: []report.Notice{
			{Reason: "InPlaceUpdate", Message: "Cluster API is updating prod-cp-a in place. That deletes nothing, so no gate can hold it."},
		}},
		"Cluster API's pause": {given: held().edit(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }), want: []report.Notice{
			{Reason: "ClusterAPIPaused", Message: `Cluster API's own pause is set for prod-cp, prod-md, so nothing rolls there and the server starts no action. "resume" doesn't lift it.`},
		}},
		"a Cluster that is deleting": {
			given: held().edit(func(c *clusterv1.Cluster) {
				c.DeletionTimestamp, c.Finalizers = new(ago(0)), []string{clusterv1.ClusterFinalizer}
			}),
			want: []report.Notice{{Reason: "ClusterDeleting", Message: "The Cluster is being deleted, so no gate holds its Machines."}},
		},
		"InfraMachines that can't be read": {given: rolling().gate(), faults: []fault{forbid("get", "DevMachine")}, want: []report.Notice{
			{Reason: "Unlabelled", Message: "Generation and group are estimates for 5 Machines with no label yet."},
			{Reason: "GenerationsUncertain", Message: "The generations of unlabelled Machines may be wrong: reading what Machine prod-cp-a was made from: " +
				`devmachines.infrastructure.cluster.x-k8s.io "prod-cp-a" is forbidden: User "ada" cannot get it.`},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w := served(t, c.given)
			w.faults = c.faults
			same(t, "notices", c.want, w.report("status prod").Clusters[0].Notices)
		})
	}
}

func TestStatusTellsWhetherTheServerRuns(t *testing.T) {
	behind := func(r *v1alpha1.MachineRollout) { r.Status.Outdated = new(int32(0)) }
	justMade := func(m *clusterv1.Machine) { m.CreationTimestamp = ago(0) }
	for name, c := range map[string]struct {
		given    *clusterBuilder
		unserved bool
		faults   []fault
		state    report.ServerState
		evidence string
	}{
		"current records and no Deployment": {given: held(), state: "Up"},
		"an available Deployment":           {given: held().with(serverDeployment(1)), state: "Up"},
		"an unavailable Deployment":         {given: held().with(serverDeployment(0)), state: "Down", evidence: "has no available Pod"},
		"one in another namespace":          {given: held().with(serverIn("capi-addons", 0)...), state: "Down", evidence: "Deployment capi-addons/rollout-gate has no"},
		"one that may not be read":          {given: held().with(serverDeployment(0)), faults: []fault{forbid("get", "Deployment")}, state: "Up"},
		"no record":                         {given: held(), unserved: true, state: "Behind", evidence: "seems to be down: it has no record of prod-cp"},
		"no record from a running server":   {given: held().with(serverDeployment(1)), unserved: true, state: "Behind", evidence: "--watch-filter leaves Cluster fleet/prod out"},
		"no record during a move":           {given: held().edit(func(c *clusterv1.Cluster) { c.Spec.Paused = new(true) }), unserved: true, state: "Up"},
		"a record that is behind":           {given: held().record(behind), state: "Behind", evidence: "its record of prod-md is behind"},
		"one that is a moment behind":       {given: held().record(behind).replacement("d", justMade), state: "Up"},
		"a Machine left unlabelled":         {given: held().withoutLabels().replacement("d"), state: "Behind", evidence: "it hasn't labelled prod-md-d"},
		"one that is a moment old":          {given: held().withoutLabels().replacement("d", justMade), state: "Up"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, c.given)
			if !c.unserved {
				w.serve(c.given)
			}
			w.faults = c.faults
			if got := w.report("status prod").Server; got.State != c.state || !strings.Contains(got.Message, c.evidence) {
				t.Errorf("got %+v, want %s with %q", got, c.state, c.evidence)
			}
		})
	}
}
