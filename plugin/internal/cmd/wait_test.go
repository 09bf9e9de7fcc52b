package cmd_test

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const rolledOut = "cluster/prod is rolled out\n"

func resting() *clusterBuilder {
	return cluster("prod").workers("md", 1).old("a").controlPlane(1).old("a")
}

func (b *clusterBuilder) kcp(change func(*controlplanev1.KubeadmControlPlane)) *clusterBuilder {
	change(b.owner.(*controlplanev1.KubeadmControlPlane))
	return b
}

func (b *clusterBuilder) md(change func(*clusterv1.MachineDeployment)) *clusterBuilder {
	change(b.owner.(*clusterv1.MachineDeployment))
	return b
}

// reconciled gives the Cluster a topology at metadata.generation 2, and a class whose control plane is made from "cp-v2".
func (b *clusterBuilder) reconciled(observed int64, status metav1.ConditionStatus, reason, message string, edits ...func(*clusterv1.ClusterClass)) *clusterBuilder {
	class := &clusterv1.ClusterClass{ObjectMeta: b.meta("std", time.Hour)}
	class.Spec.ControlPlane.TemplateRef.Name = "cp-v2"
	for _, edit := range edits {
		edit(class)
	}
	return b.with(class).kcp(func(kcp *controlplanev1.KubeadmControlPlane) {
		kcp.Spec.MachineTemplate.Spec.InfrastructureRef = clusterv1.ContractVersionedObjectReference{APIGroup: infraMachine.Group, Kind: infraMachine.Kind, Name: "image"}
	}).edit(func(c *clusterv1.Cluster) {
		c.Generation, c.Status.ObservedGeneration = 2, 2
		c.Spec.Topology = clusterv1.Topology{ClassRef: clusterv1.ClusterClassRef{Name: class.Name}, Version: oldVersion}
		c.Status.Conditions = []metav1.Condition{{Type: clusterv1.ClusterTopologyReconciledCondition, ObservedGeneration: observed, Status: status, Reason: reason, Message: message}}
	})
}

func (b *clusterBuilder) requested(sent *metav1.Time) *clusterBuilder {
	return b.gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.BeforeUpgrade = []v1alpha1.Step{{Name: "board", Approval: &v1alpha1.ApprovalStep{}}}
	}).record(func(r *v1alpha1.MachineRollout) {
		r.Spec.Upgrade = &v1alpha1.UpgradeRequest{Version: newVersion, From: oldVersion, RequestedAt: ago(time.Minute), SentAt: sent}
	})
}

// pastDeadline has been held for four minutes, of which one is allowed. Its control plane is at metadata.generation 2.
func pastDeadline(observed int64) *clusterBuilder {
	return cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) { spec.ProgressDeadline = &metav1.Duration{Duration: time.Minute} }).
		controlPlane(1).old("a").replacement("b", crashing).deletionDenied("a").
		kcp(func(kcp *controlplanev1.KubeadmControlPlane) {
			kcp.Generation = 2
			kcp.Status.Conditions = []metav1.Condition{{Type: clusterv1.RollingOutCondition, Status: metav1.ConditionTrue, ObservedGeneration: observed}}
		})
}

func aged(age time.Duration) machineOption {
	return func(m *clusterv1.Machine) { m.CreationTimestamp = ago(age) }
}

func neverPassed(m *clusterv1.Machine) { m.Labels[v1alpha1.UnprovenLabel] = "true" }

// judged is the status of a control plane whose one Machine matches its spec.
func judged(kcp *controlplanev1.KubeadmControlPlane) {
	kcp.Status.UpToDateReplicas = new(int32(1))
	kcp.Status.Deprecated = &controlplanev1.KubeadmControlPlaneDeprecatedStatus{V1Beta1: &controlplanev1.KubeadmControlPlaneV1Beta1DeprecatedStatus{}}
	kcp.Status.Deprecated.V1Beta1.UpdatedReplicas = 1 //nolint:staticcheck // wait reads it.
}

// unjudged is its status once the spec has changed, and a reconcile has ended before it wrote the Machine's condition.
func unjudged(kcp *controlplanev1.KubeadmControlPlane) {
	judged(kcp)
	kcp.Status.Deprecated.V1Beta1 = &controlplanev1.KubeadmControlPlaneV1Beta1DeprecatedStatus{}
}

// uninstalled leaves of a record what uninstall does.
func uninstalled(r *v1alpha1.MachineRollout) {
	r.Status = v1alpha1.MachineRolloutStatus{Generation: r.Status.Generation, History: r.Status.History}
}

func TestWaitEndsWhenNothingIsLeft(t *testing.T) {
	runCases(t, map[string]testCase{
		"with no gate":                       {given: given(resting()), run: "wait prod", stdout: rolledOut},
		"with counts that agree":             {given: given(resting().kcp(judged)), run: "wait prod", stdout: rolledOut},
		"with nothing installed":             {given: given(resting()), unserved: true, faults: []fault{notInstalled}, run: "wait prod", stdout: rolledOut},
		"with a topology":                    {given: given(resting().reconciled(2, "True", "", "")), run: "wait prod", stdout: rolledOut},
		"an old Machine may fail":            {given: given(cluster("prod").gate().controlPlane(1).old("a", crashing)), run: "wait prod", stdout: rolledOut},
		"an audit holds nothing":             {given: given(cluster("prod").gate(audit).controlPlane(1).old("a", crashing, neverPassed)), run: "wait prod", stdout: rolledOut},
		"nor does a gate after an uninstall": {given: given(cluster("prod").gate().controlPlane(1).old("a", aged(time.Hour)).record(uninstalled)), run: "wait prod --timeout 1m", stdout: rolledOut},
		"tomorrow's rollout.after": {
			given: given(resting().kcp(func(kcp *controlplanev1.KubeadmControlPlane) { kcp.Spec.Rollout.After = ago(-24 * time.Hour) })), run: "wait prod", stdout: rolledOut,
		},
		"a version that is only prepared": {
			given: given(cluster("prod").controlPlane(1).old("a", passing).requested(nil).edit(func(c *clusterv1.Cluster) {
				c.Annotations = map[string]string{v1alpha1.PrepareVersionAnnotation: newVersion}
			})), run: "wait prod", stdout: rolledOut,
		},
		"a deferred upgrade": {
			given: given(resting().reconciled(2, "False", "MachineDeploymentsUpgradeDeferred", "Cluster is upgrading\n  * md deferred")), run: "wait prod",
			stdout: rolledOut, stderr: "Warning: Cluster is upgrading; md deferred. This command doesn't wait for that.\n",
		},
		"a pool that is left alone": {
			given: given(resting().foreign("m", "MachinePool", "spot")), run: "wait prod",
			stdout: rolledOut, stderr: "Warning: Left alone, neither labelled nor guarded: 1 Machine of MachinePool spot. This command\ndoesn't wait for them.\n",
		},
		"a class that may not be read": {
			given: given(resting().reconciled(2, "True", "", "")), faults: []fault{forbid("get", "ClusterClass")}, run: "wait prod", stdout: rolledOut, stderr: `
Warning: a change that was just made to the ClusterClass may be missed: reading ClusterClass std:
clusterclasss.cluster.x-k8s.io "std" is forbidden: User "ada" cannot get it
`},
		"no such Cluster":    {given: given(resting()), run: "wait prd", err: `no Cluster "prd" in namespace fleet, which has prod`},
		"no name":            {run: "wait", err: "name a Cluster, or select many with -l, --all or -A; see 'kubectl rollout-gate wait --help'"},
		"a negative timeout": {run: "wait prod --timeout=-1s", err: "--timeout can't be negative; see 'kubectl rollout-gate wait --help'"},
		"no right to watch": {
			given: given(resting()), faults: []fault{forbid("watch", "Machine")}, run: "wait prod",
			err: `no permission: machines.cluster.x-k8s.io is forbidden: User "ada" cannot watch it`,
		},
		"a Cluster that is deleting": {
			given: given(resting().edit(func(c *clusterv1.Cluster) { c.DeletionTimestamp, c.Finalizers = new(ago(0)), []string{"x"} })), unserved: true, run: "wait prod",
			err: "the Cluster fleet/prod is being deleted",
		},
	})
}

// lastOne is a new Machine of an hour ago, with no old one left, under a gate with a soak of an hour.
func lastOne(options ...machineOption) *clusterBuilder {
	return cluster("prod").gate(func(spec *v1alpha1.RolloutGateSpec) {
		spec.AfterCreate = append(spec.AfterCreate, v1alpha1.Step{Name: "settle", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: time.Hour}}})
	}).controlPlane(1).old("a", append([]machineOption{aged(time.Hour), neverPassed}, options...)...)
}

func TestWaitDoesNotMistakeTheOldStateForTheEnd(t *testing.T) {
	type kcp = controlplanev1.KubeadmControlPlane
	const unseen = "waiting for Cluster API to see the change"
	workers := func() *clusterBuilder { return cluster("prod").workers("md", 1).old("a") }
	for name, c := range map[string]struct {
		given *clusterBuilder
		want  string
	}{
		"the Cluster has changed":               {resting().edit(func(c *clusterv1.Cluster) { c.Generation = 2 }), "cluster/prod: " + unseen},
		"the control plane has":                 {resting().kcp(func(k *kcp) { k.Generation = 2 }), "kcp/prod-cp: " + unseen},
		"it has judged no Machine":              {resting().upgrading(), "kcp/prod-cp: " + unseen},
		"nor for a new template":                {resting().kcp(unjudged), "kcp/prod-cp: " + unseen},
		"its rollout.after has come":            {resting().kcp(func(k *kcp) { k.Spec.Rollout.After = ago(time.Second) }), "to act on rollout.after"},
		"or has by another clock":               {workers().md(func(md *clusterv1.MachineDeployment) { md.Spec.Rollout.After = ago(-5 * time.Second) }), "to act on rollout.after"},
		"a template has changed":                {workers().md(func(md *clusterv1.MachineDeployment) { md.Spec.Template.Spec.Version = newVersion }), "md/prod-md: Progressing, 1 outdated"},
		"the topology has changed":              {resting().reconciled(1, "True", "", ""), "cluster/prod: " + unseen},
		"workers are queued":                    {resting().reconciled(2, "False", "ClusterUpgrading", "Cluster is upgrading\n  * md pending"), "waiting for the topology: Cluster is upgrading; md pending"},
		"the class has changed":                 {resting().reconciled(2, "True", "", "", func(c *clusterv1.ClusterClass) { c.Generation = 2 }), "a change to ClusterClass std"},
		"its template isn't handed on":          {resting().reconciled(2, "True", "", "").kcp(func(k *kcp) { k.Annotations = map[string]string{clusterv1.TemplateClonedFromNameAnnotation: "cp-v1"} }), "apply template cp-v2"},
		"a version was refused":                 {resting().requested(new(ago(time.Minute))), "a version change was denied and is still pending: v1.34.0 waits for"},
		"there is no control plane yet":         {workers().edit(func(c *clusterv1.Cluster) { c.Spec.ControlPlaneRef = resting().cluster.Spec.ControlPlaneRef }), "prod-cp to be created"},
		"the last new one isn't made":           {cluster("prod").controlPlane(3).old("a b"), "from 2 to 3"},
		"it has no Node":                        {cluster("prod").controlPlane(1).old("a", nodeless), "prod-cp-a (it has no Node yet)"},
		"it has no verdict":                     {cluster("prod").gate().controlPlane(1).old("a", aged(time.Minute)), "prod-cp-a (its steps have yet to run)"},
		"its gate has only now come to it":      {cluster("prod").gate().controlPlane(1).old("a", aged(time.Hour)), "prod-cp-a (its steps have yet to run)"},
		"it has never passed":                   {cluster("prod").gate().controlPlane(1).old("a", aged(time.Minute), crashing, neverPassed), "prod-cp-a (daemons: "},
		"it soaks past the deadline":            {lastOne(waitingFor(time.Minute, "settle: soaking")), "prod-cp-a (settle: soaking)"},
		"it has just done so":                   {lastOne(waiting("inspect: needs approval")), "prod-cp-a (inspect: "},
		"it has restarted, and must stay Ready": {lastOne(aged(3*time.Hour), waitingFor(time.Minute, "daemons: restarted")), "prod-cp-a (daemons: "},
		"the last old one is going":             {cluster("prod").controlPlane(1).old("a", deleting).old("b"), "prod-cp-a (it is being deleted)"},
		"a Machine isn't judged": {cluster("prod").controlPlane(1).old("a", func(m *clusterv1.Machine) {
			meta.RemoveStatusCondition(&m.Status.Conditions, clusterv1.MachineUpToDateCondition)
		}), "hasn't reported it as up to date yet"},
		"its Node is out of sight": {cluster("prod").controlPlane(1).old("a", func(m *clusterv1.Machine) {
			condition(m, clusterv1.MachineNodeReadyCondition, metav1.ConditionUnknown, clusterv1.MachineNodeConnectionDownReason, "")
		}), "can't see its Node"},
		"a stall was just fixed":       {pastDeadline(1), "kcp/prod-cp: Stalled"},
		"or fixed in the topology":     {pastDeadline(2).reconciled(1, "True", "", ""), "kcp/prod-cp: Stalled"},
		"or the server has yet to see": {pastDeadline(2).record(func(r *v1alpha1.MachineRollout) { r.Status.Generation = 1 }), "kcp/prod-cp: Held"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := served(t, c.given).follow("wait prod")
			f.until(c.want)
			if got := f.interrupt(); got.Code != 130 || got.Stderr != "error: interrupted\n" {
				t.Errorf("it should have gone on: %+v", got)
			}
		})
	}
}

func TestWaitTellsStalledFromTimedOut(t *testing.T) {
	for name, c := range map[string]struct {
		given *clusterBuilder
		run   string
		code  int
		err   string
	}{
		"stalled":                               {pastDeadline(2), "wait prod", 2, "error: kcp/prod-cp is stalled; see: kubectl rollout-gate status prod -n fleet\n"},
		"in another context":                    {pastDeadline(2), "wait prod --context lab", 2, "error: kcp/prod-cp is stalled; see: kubectl rollout-gate status prod -n fleet --context=lab\n"},
		"by its last new one":                   {cluster("prod").gate().controlPlane(1).old("a", aged(time.Hour), crashing, neverPassed), "wait prod", 2, "error: kcp/prod-cp is stalled"},
		"by one that waits long after its soak": {lastOne(aged(3*time.Hour), waiting("inspect: needs approval")), "wait prod", 2, "error: kcp/prod-cp is stalled"},
		"held":                                  {held(), "wait prod --timeout 300ms", 3, "error: timed out after 300ms"},
		"stalled, and let be so":                {pastDeadline(2), "wait prod --timeout 300ms --ignore-stalled", 3, "error: timed out after 300ms"},
	} {
		if got := served(t, c.given).run(c.run); got.Code != c.code || !strings.HasPrefix(got.Stderr, c.err) {
			t.Errorf("%s: got %+v, want %d and %q", name, got, c.code, c.err)
		}
	}
}

func TestWaitPrintsEachChangeOnce(t *testing.T) {
	w := served(t, cluster("prod").controlPlane(1).old("a").workers("md", 1).old("a").replacement("b"))
	f := w.follow("wait prod")
	f.until("Progressing")
	w.editMachine("prod-md-b", annotated("changes", "nothing"))
	rewrite(w, "prod-md-old", &clusterv1.MachineSet{}, func(set *clusterv1.MachineSet) { set.Spec.Replicas = new(int32(0)) })
	w.must(w.admin.Delete(t.Context(), get(w, "prod-md-a", &clusterv1.Machine{})))
	got := f.end()
	if got.Code != 0 || strings.Count(got.Stdout, "1 outdated") != 1 || !strings.HasSuffix(got.Stdout, "12:00:00  md/prod-md: rolled out\n"+rolledOut) || strings.Contains(got.Stdout, "kcp") {
		t.Errorf("got %+v", got)
	}
}

func TestWaitReadsAgainBeforeItEnds(t *testing.T) {
	w := served(t, resting())
	lists := 0
	w.faults = []fault{func(w *world, r request) error {
		// The first list fills the watch. The change comes while the second is on its way.
		if r.verb == "list" && r.kind.Kind == "Machine" {
			if lists++; lists == 2 {
				w.editMachine("prod-cp-a", notReady)
			}
		}
		return nil
	}}
	w.follow("wait prod").until("its Node is not Ready")
}
