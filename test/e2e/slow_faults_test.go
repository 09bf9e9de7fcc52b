//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/balancer"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// The faults would disturb other stories, and a lab is dear, so one Cluster goes through them all.
func TestSlowFaultsLoseNoMachineAndRepeatNoAction(t *testing.T) {
	t.Parallel()
	r := newRegistrar(t)
	s := installedLab(t, r.allowFlag()).begin(t, fixture.Workers("md", 1),
		fixture.Workers("people", 4, fixture.OnDelete(), fixture.Labels(map[string]string{"by-hand": "yes"})))
	o := newOrdeal(s, r, targeting(true, "!by-hand"))

	o.hold()
	o.suffer("the certificate is renewed", o.renewCertificate)
	o.suffer("the API server restarts", o.restartAPIServer)
	o.restartAPIServerDuringAPost()
	o.finish(1, 1)

	o.hold(o.refuseMembers())
	o.suffer("the workload cluster hangs", o.hangWorkloadCluster)
	o.suffer("the MachineRollouts are deleted", o.deleteMachineRollouts)
	o.release()
	o.finish(1, 1)

	replicas, service := o.runTwoReplicas()
	o.registrar.withhold()
	o.hold(func() { o.handOverDuringAPost(replicas) })
	o.suffer("the leader dies", func() { o.changeLeader(replicas) })
	o.release()
	o.finish(1, 1)

	o.deleteThroughBoth(replicas, service)
}

// refuseMembers has the API server refuse each new control-plane Machine once it is stamped. What it returns waits until
// that has happened a few times, and ends it. The rollout must have the next generation all the same.
func (o *ordeal) refuseMembers() (relent func()) {
	o.t.Helper()
	ctx, named := o.t.Context(), metav1.ObjectMeta{Name: "no-members"}
	policy := &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: named}
	o.must(yaml.UnmarshalStrict([]byte(`
matchConstraints: {resourceRules: [{operations: [CREATE], apiGroups: [cluster.x-k8s.io], apiVersions: ["*"], resources: [machines]}]}
validations: [{expression: "!('cluster.x-k8s.io/control-plane' in object.metadata.labels)", message: no members}]`), &policy.Spec))
	binding := &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named}
	binding.Spec.PolicyName, binding.Spec.ValidationActions = named.Name, []admissionv1.ValidationAction{admissionv1.Deny}
	o.must(errors.Join(o.client.Create(ctx, policy), o.client.Create(ctx, binding)))
	member := o.controlPlane().machines()[0]
	o.eventually("members are refused", func(ctx context.Context) error {
		twin := &clusterv1.Machine{ObjectMeta: metav1.ObjectMeta{Namespace: member.Namespace, Name: "twin", Labels: member.Labels}, Spec: member.Spec}
		err := o.client.Create(ctx, twin, client.DryRunAll)
		return equal(fmt.Sprint("that the policy answers, with ", err), strings.Contains(fmt.Sprint(err), "no members"), true)
	})

	tries := o.watchCreations(o.at.lab.Client, &bootstrapv1.KubeadmConfigList{}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
	return func() {
		o.t.Helper()
		o.eventually("the control plane has tried three times", func(context.Context) error { return equal("that it has", len(tries()) >= 3, true) })
		o.must(o.client.Delete(ctx, binding))
	}
}

func (o *ordeal) renewCertificate() {
	o.t.Helper()
	deliver, err := o.at.lab.RenewCertificate(o.t.Context())
	o.must(err)
	o.waitRefusal(o.originals[o.pool("md").Name][0].Name, "x509: ")
	o.must(deliver())
}

func (o *ordeal) restartAPIServer() {
	o.t.Helper()
	lacking, err := o.at.server.Forbidden()
	o.must(errors.Join(err, equal("what the server's role lacks", strings.Join(lacking, "\n"), "")))
	o.must(o.at.lab.Restart(o.t.Context(), "kube-apiserver"))
	// The server may log a refusal some time after it got it.
	o.consistently("nothing crashes", quietSpell, func(context.Context) error { return o.at.server.ForgetRefusals() })
}

// restartAPIServerDuringAPost releases the holds, and answers the next POST while its success can't be written down.
func (o *ordeal) restartAPIServerDuringAPost() {
	o.t.Helper()
	o.registrar.withhold()
	o.release()
	o.eventually("a POST is under way", func(context.Context) error { return equal("that one is", o.registrar.calling(), true) })
	o.must(o.at.lab.Hang("kube-apiserver", true))
	o.registrar.answer()
	o.eventually("it is answered", func(context.Context) error { return equal("that it waits", o.registrar.calling(), false) })
	o.restartAPIServer()
}

// hangWorkloadCluster stops the in-memory provider, which serves the workload cluster's API.
func (o *ordeal) hangWorkloadCluster() {
	o.t.Helper()
	cp := o.controlPlane()
	passing := cp.firstStepped(o.imageOf(cp))
	o.must(o.at.lab.Hang("devprovider", true))
	defer func() { o.must(o.at.lab.Hang("devprovider", false)) }()
	passing.waitShows("Unknown StepUnknown")
	o.waitRefusal(o.originals[cp.Name][0].Name, "the workload cluster is unreachable")
}

// deleteMachineRollouts loses the control plane's request too. That is paused meanwhile, to be as
// silent as it is between its retries after a long hold.
func (o *ordeal) deleteMachineRollouts() {
	o.t.Helper()
	cp := o.controlPlane()
	o.annotateObject(cp.Object(), clusterv1.PausedAnnotation, "true")
	o.waitCAPIPaused(true, &controlplanev1.KubeadmControlPlaneList{})
	touches := func() (all string) {
		for _, m := range cp.machines() {
			all += m.Annotations[v1alpha1.ReleasedAnnotation]
		}
		return all
	}
	before := touches()

	for _, each := range o.rolled() {
		deleted := each.machineRollout()
		o.must(o.client.Delete(o.t.Context(), deleted))
		o.eventually(each.Name+" has a new MachineRollout that counts on", func(ctx context.Context) error {
			record, err := each.Rollout(ctx)
			if err != nil {
				return err
			}
			return errors.Join(equal("that it is new", record.UID != deleted.UID, true), equal("the count", record.Spec.LastGeneration, int64(o.generation)))
		})
	}
	o.eventually("the control plane is woken to ask again", func(context.Context) error { return equal("that it is", touches() != before, true) })
	o.annotateObject(cp.Object(), clusterv1.PausedAnnotation, "")
}

// runTwoReplicas replaces the server by what the Deployment runs.
func (o *ordeal) runTwoReplicas() ([]*lab.Replica, *balancer.Balancer) {
	o.t.Helper()
	var replicas []*lab.Replica
	o.must(o.at.server.Stop())
	for _, name := range []string{"replica-1", "replica-2"} {
		replica, err := o.at.lab.AddReplica(o.t.Context(), name, "--leader-elect")
		o.must(err)
		o.t.Cleanup(func() { o.must(replica.Close()) })
		replicas = append(replicas, replica)
	}
	service, err := o.at.lab.Balance(o.t.Context(), replicas...)
	o.must(err)
	o.t.Cleanup(func() { o.must(service.Close()) })
	o.waitLeader(replicas...)
	return replicas, service
}

func (s *story) waitLeader(replicas ...*lab.Replica) (leader int) {
	s.t.Helper()
	s.eventually("a replica leads", func(ctx context.Context) error {
		leader = slices.IndexFunc(replicas, func(r *lab.Replica) bool { return r.Leads(ctx) == nil })
		return equal("that one does", leader >= 0, true)
	})
	return leader
}

// handOverDuringAPost stops the leader in good order, and lets the registrar answer only once that has begun.
func (o *ordeal) handOverDuringAPost(replicas []*lab.Replica) {
	o.t.Helper()
	o.eventually("a POST is under way", func(context.Context) error { return equal("that one is", o.registrar.calling(), true) })
	i := o.waitLeader(replicas...)
	stops := func() int {
		log, err := os.ReadFile(replicas[i].LogPath)
		o.must(err)
		return strings.Count(string(log), "Stopping and waiting for non leader election runnables")
	}
	before, stopped := stops(), make(chan error, 1)
	go func() { stopped <- replicas[i].Stop() }()
	o.eventually("the leader is stopping", func(context.Context) error { return equal("that it is", stops() > before, true) })
	o.consistently("it waits for the answer", time.Second, func(context.Context) error { return equal("that it does", o.registrar.calling(), true) })
	o.registrar.answer()
	o.must(<-stopped)
	o.waitLeader(replicas[1-i])
	o.must(replicas[i].Start(o.t.Context()))
}

func (o *ordeal) changeLeader(replicas []*lab.Replica) {
	o.t.Helper()
	leader := o.waitLeader(replicas...)
	o.must(replicas[leader].Kill())
	o.waitRefusal(o.originals[o.pool("md").Name][0].Name, anyDenial)
	o.waitLeader(replicas[1-leader])
	o.must(replicas[leader].Start(o.t.Context()))
}

// deleteThroughBoth asks for four deletions at once, spread over the replicas, where the floor has room for two.
func (o *ordeal) deleteThroughBoth(replicas []*lab.Replica, service *balancer.Balancer) {
	o.t.Helper()
	people := o.pool("people")
	o.applyGate(targeting(false, "by-hand"), withMinServing("2"), func(g *v1alpha1.RolloutGate) { g.Name = "people" })
	people.waitGuarded()
	people.waitRecord("has its floor", func(status v1alpha1.MachineRolloutStatus) bool { return ptr.Deref(status.Floor, 0) == 2 })
	people.setFloor(2)
	originals := people.machines()
	o.breakOn("bad")
	people.setImage("bad")

	o.must(equal("the deletions admitted", o.deleteAtOnce(originals), 2))
	for _, replica := range replicas {
		took := slices.DeleteFunc(service.Deletions(replica.Port), func(name string) bool { return !slices.Contains(originals.Names(), name) })
		o.t.Logf("the replica on port %s decided on %v", replica.Port, took)
		o.must(equal("that the replica took some", len(took) > 0, true))
	}

	o.fix()
	for _, m := range people.machines().Living().OfImage(fixture.FirstImage) {
		o.eventually(m.Name+" may be deleted", func(ctx context.Context) error { return o.cluster.DeleteMachine(ctx, m.Name) })
	}
	people.waitRolledOut()
}
