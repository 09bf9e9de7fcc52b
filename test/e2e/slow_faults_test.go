//go:build slow

package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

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

	o.killTheServerThroughARollout()

	o.hold()
	o.suffer("the certificate is renewed", o.renewCertificate)
	o.suffer("the API server restarts", o.restartAPIServer)
	o.release()
	o.restartAPIServer() // Now with deletions and actions under way.
	o.finish(1, 1)

	o.hold()
	o.suffer("the workload cluster hangs", o.hangWorkloadCluster)
	o.suffer("the MachineRollouts are deleted", o.deleteMachineRollouts)
	o.release()
	o.finish(1, 1)

	replicas, service := o.runTwoReplicas()
	o.hold()
	o.suffer("the leader dies", func() { o.changeLeader(replicas) })
	o.release()
	o.finish(1, 1)

	o.deleteThroughBoth(replicas, service)
}

// killTheServerThroughARollout kills it whenever a Machine takes a step, and between each POST and its answer.
func (o *ordeal) killTheServerThroughARollout() {
	o.t.Helper()
	o.registrar.with(func() { o.registrar.losing = true })
	o.roll(func(string) {})

	kills, last := 0, ""
	// recorded has how often a Machine had been registered when that was first known to be on record.
	recorded := map[post]int{}
	for done := false; !done; kills++ {
		o.eventually("the rollout moves on", func(ctx context.Context) error {
			state, passed, err := o.progress(ctx)
			for _, machine := range passed {
				if p := (post{"register", machine}); recorded[p] == 0 {
					recorded[p] = o.registrar.calls(p)
				}
			}
			done = o.controlPlane().RolledOut(ctx) == nil && o.pool("md").RolledOut(ctx) == nil
			var calling bool
			o.registrar.with(func() { calling = o.registrar.unanswered > 0 })
			if err == nil && state == last && !calling && !done {
				err = errors.New("it stays at " + state)
			}
			if err == nil {
				last = state
			}
			return err
		})
		o.must(o.at.server.Kill())
		o.must(o.at.server.Start(o.t.Context()))
	}
	o.t.Logf("the server was killed %d times", kills)

	o.waitAtRest()
	for p, calls := range recorded {
		o.must(equal(fmt.Sprintf("the count of %v since it is on record", p), o.registrar.calls(p), calls))
	}
	o.registrar.with(func() { o.registrar.losing = false })
	// No server can know that a POST with no answer has arrived. The key is what makes it one action.
	o.finish(2, kills+1)
}

// progress describes how far each Machine has come, and names those that have passed.
func (o *ordeal) progress(ctx context.Context) (state string, passed []string, err error) {
	var states []string
	for _, each := range o.rolled() {
		machines, err := each.Machines(ctx)
		if err != nil {
			return "", nil, err
		}
		for _, m := range machines {
			passes := meta.IsStatusConditionTrue(m.Status.Conditions, v1alpha1.PassedCondition)
			states = append(states, fmt.Sprintf("%s node=%t passes=%t deleting=%t", m.Name, m.Status.NodeRef.IsDefined(), passes, m.Deleting()))
			if passes {
				passed = append(passed, m.Name)
			}
		}
	}
	return strings.Join(states, ", "), passed, nil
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

func (o *ordeal) changeLeader(replicas []*lab.Replica) {
	o.t.Helper()
	leader := o.waitLeader(replicas...)
	o.must(replicas[leader].Kill())
	o.waitRefusal(o.originals[o.pool("md").Name][0].Name, "would be serving")
	o.waitLeader(replicas[1-leader])
	o.must(replicas[leader].Start(o.t.Context()))
}

// deleteThroughBoth asks for four deletions at once, two of each replica, where the floor has room for two.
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

	o.mend()
	for _, m := range people.machines().Living().OfImage(fixture.FirstImage) {
		o.eventually(m.Name+" may be deleted", func(ctx context.Context) error { return o.cluster.DeleteMachine(ctx, m.Name) })
	}
	people.waitRolledOut()
}
