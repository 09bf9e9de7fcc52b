package cmd_test

import (
	"context"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/plugin/internal/report"
)

func frozen(spec *v1alpha1.RolloutGateSpec) {
	spec.Windows.Deny = []v1alpha1.Freeze{{From: ago(time.Hour), Until: ago(-36 * time.Hour), Reason: "spring sale"}}
}

// pausedFor dates the pause of the last owner, or before there is one, of the Cluster. Others wrote before and after it.
func (b *clusterBuilder) pausedFor(d time.Duration) *clusterBuilder {
	var object client.Object = b.cluster
	if b.owner != nil {
		object = b.owner
	}
	wrote := func(manager, annotation string, age time.Duration) metav1.ManagedFieldsEntry {
		return metav1.ManagedFieldsEntry{
			Manager: manager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: clusterv1.GroupVersion.String(), Time: new(ago(age)),
			FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(`{"f:metadata": {"f:annotations": {".": {}, "f:` + annotation + `": {}}}}`),
		}
	}
	object.SetManagedFields([]metav1.ManagedFieldsEntry{wrote("a", "team", 2*d), wrote("b", v1alpha1.PausedAnnotation, d), wrote("c", "note", 0)})
	return b
}

func TestAPauseShowsItsOwnAge(t *testing.T) {
	w := served(t, cluster("prod").paused("audit").pausedFor(72*time.Hour).gate().
		controlPlane(1).old("a").
		workers("md", 1).paused("incident").pausedFor(20*time.Second).old("a").replacement("b", passing))
	w.run("status prod").wantSaid(t, 0, "Paused with its Cluster: audit (set 3d ago)", "Workers prod-md Paused 20s")
}

// A field manager has one time for all that it wrote, so a later accept would make the pause look new.
func TestAPauseHasAFieldManagerOfItsOwn(t *testing.T) {
	w := served(t, held())
	var managers []string
	w.admin = interceptor.NewClient(w.admin, interceptor.Funcs{
		Patch: func(ctx context.Context, c client.WithWatch, o client.Object, patch client.Patch, options ...client.PatchOption) error {
			managers = append(managers, new(client.PatchOptions).ApplyOptions(options).FieldManager)
			return c.Patch(ctx, o, patch, options...)
		},
	})
	w.run("pause prod prod-md")
	w.run("accept prod-md-c --step daemons --reason meant")
	same(t, "field managers other than the connection's", []string{"rollout-gate-pause", ""}, managers)
}

func TestStatusQuotesClusterAPIWhereThatWaits(t *testing.T) {
	says := func(name, message string) []metav1.Condition {
		return []metav1.Condition{{Type: name, Message: message}}
	}
	workers := func(message string) *clusterBuilder {
		b := cluster("prod").gate().workers("md", 1).old("a").replacement("")
		b.newSet.Status.Conditions = says(clusterv1.ScalingUpCondition, message)
		return b
	}
	controlPlane := func(b *clusterBuilder, name, message string) *clusterBuilder {
		b.owner.(*controlplanev1.KubeadmControlPlane).Status.Conditions = says(name, message)
		return b
	}
	const noTemplate = "Scaling up would be blocked because DevMachineTemplate does not exist"
	for name, c := range map[string]struct {
		given *clusterBuilder
		want  string
	}{
		"preflight checks": {
			workers("Scaling up from 0 to 1 replicas is blocked because:\n* KubeadmControlPlane fleet/prod-cp is upgrading\n* DevMachineTemplate does not exist"),
			"MachineSet prod-md-new: Scaling up from 0 to 1 replicas is blocked because: KubeadmControlPlane fleet/prod-cp is upgrading; DevMachineTemplate does not exist.",
		},
		"scaling that goes on": {workers("Scaling up from 0 to 1 replicas"), ""},
		"etcd": {
			controlPlane(cluster("prod").gate().controlPlane(1).old("a").replacement("b"), clusterv1.ScalingDownCondition,
				"Scaling down from 2 to 1 replicas is blocked because:\n* waiting for etcd cluster to become healthy"),
			"KubeadmControlPlane prod-cp: Scaling down from 2 to 1 replicas is blocked because: waiting for etcd cluster to become healthy.",
		},
		"no template in a rollout": {
			controlPlane(cluster("prod").gate().controlPlane(1).old("a").replacement(""), clusterv1.ScalingUpCondition, noTemplate),
			"KubeadmControlPlane prod-cp: " + noTemplate + ".",
		},
		"no template at rest": {controlPlane(cluster("prod").gate().controlPlane(1).old("a"), clusterv1.ScalingUpCondition, noTemplate), ""},
	} {
		var want []report.Notice
		if c.want != "" {
			want = []report.Notice{{Reason: "ClusterAPIWaits", Message: "Cluster API itself waits. It says of " + c.want}}
		}
		same(t, name, want, served(t, c.given).report("status prod").Clusters[0].Notices)
	}
}

func TestStatusSaysOnWhichSideOfTheControlPlaneTheOldWorkersAre(t *testing.T) {
	for version, side := range map[string]string{"v1.35.0": "ahead of", "v1.28.0": "behind"} {
		b := cluster("prod").gate().controlPlane(1).old("a").workers("md", 1).old("a").replacement("b")
		b.oldSet.Spec.Template.Spec.Version = version
		served(t, b).run("status prod").wantSaid(t, 0, "The old workers' version is "+side+" the control plane's")
	}
}

func TestStatusShowsARefusedURLAsAFault(t *testing.T) {
	b := cluster("prod").controlPlane(1).old("a").with(&v1alpha1.RolloutGate{
		ObjectMeta: metav1.ObjectMeta{Namespace: "fleet", Name: "calls"},
		Spec:       v1alpha1.RolloutGateSpec{ClusterName: "prod"},
		Status:     v1alpha1.RolloutGateStatus{Conditions: []metav1.Condition{{Type: "Ready", Reason: "URLNotAllowed", Message: "https://a.test isn't allowed"}}},
	})
	served(t, b).run("status prod").wantSaid(t, 0, "Problem: Gate calls has a step that can't pass: https://a.test isn't allowed. Add an --allow-url")
}

func TestCheckSaysWhatItCannotTry(t *testing.T) {
	b, _ := checked(t)
	w := newWorld(t, b)
	const controlPlane = "clusterName: prod, targets: {controlPlane: {}}, "
	job := func(namespace string) string {
		return "[{name: smoke, job: {namespace: " + namespace + ", spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}]"
	}
	for spec, c := range map[string]struct {
		code int
		want string
	}{
		"afterCreate: " + job("kube-system"):                                            {0, "no step that was run would hold a rollout (1 Machine checked). Not tested: ! Steps that act: smoke (job)."},
		"afterCreate: " + job("smoke-tests"):                                            {2, "✗ smoke on prod-cp-a: the workload cluster has no namespace smoke-tests for its Job"},
		"beforeUpgrade: " + job("smoke-tests"):                                          {0, "! beforeUpgrade steps: smoke (the workload cluster has no namespace smoke-tests for its Job)."},
		"addons: [{name: cni, configMaps: [{name: c}]}], placement: {controlPlane: {}}": {0, "! Add-ons: cni. ! The placement of gate: g."},
		`windows: {allow: [{days: [Sat], start: "22:00", end: "04:00"}]}`:               {0, "Outside its windows: the next window opens Sat 2027-03-06 22:00 UTC"},
		`windows: {deny: [{weekly: {days: [Fri], start: "15:00", end: "00:00"}}]}`:      {0, "Windows: open until Fri 2027-03-05 15:00 UTC; the next window opens Sat 2027-03-06 00:00 UTC"},
	} {
		w.checkInput(gateText("g", controlPlane+spec)).wantSaid(t, c.code, c.want)
	}
}
