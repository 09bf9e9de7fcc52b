package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// Cluster API takes a Cluster to the point at which testdata's was held, with no server. Then the Cluster gets all that
// the old server had stored, and today's server starts. So no number or group here can come from today's code.
func TestAHoldThatAnEarlierReleaseStoredIsFinished(t *testing.T) {
	t.Parallel()
	hosts := workload.NewHosts()
	s := ownLab(t).beginReal(t, hosts, fixture.Workers("md", 2))
	cp, md := s.controlPlane(), s.pool("md")
	allowDeletions := s.denyDeletions()

	hosts.Change("v2", func(h *workload.Host) { h.BuildTime = time.Hour })
	s.setImage("v2")
	md.gateFirstMachine("v2")
	hosts.Change("v2", func(h *workload.Host) { h.BuildTime = 0 })
	cp.waitWorking(2)
	md.waitWorking(3)
	stored := s.readStored("testdata/held-by-d6a2519.yaml", time.Date(2027, 1, 2, 12, 59, 38, 0, time.UTC))
	s.restore(stored)

	jobs := s.watchCreations(s.workload(), &batchv1.JobList{})
	originals := s.livingMachines()
	oldMember, firstWorker := stepped{s, originals[cp.Name].OfImage(fixture.FirstImage)[0].Name}, md.firstStepped("v2")
	s.must(s.at.install(t.Context()))
	allowDeletions()

	// The old server stored this wait as StepFailed, so StepWaiting is today's verdict.
	firstWorker.waitWaits("golive", "")
	oldMember.waitNodeLabel(v1alpha1.WaitingLabelPrefix+"retire", "beforeDelete")
	// The server labels the Node first, and stores the step's verdict a moment later.
	s.eventually("the denial names the step", func(ctx context.Context) error {
		denial := fmt.Sprint(s.cluster.DeleteMachine(ctx, oldMember.name, client.DryRunAll))
		return equal("that "+denial+" does", strings.Contains(denial, "retire"), true)
	})
	s.wantKept(originals)

	// These are the only approvals that are missing. If a stored one were lost, the rollout would never end.
	oldMember.approve("retire")
	firstWorker.approve("golive")
	secondWorker := stepped{s, md.waitMachines("v2", 2)[1].Name}
	secondWorker.approve("signoff")
	secondWorker.approve("golive")
	s.waitRolledOut()

	var jobsFor []string
	for _, job := range jobs() {
		jobsFor = append(jobsFor, job.GetLabels()[v1alpha1.JobMachineLabel])
	}
	s.must(equal("the Machines that got a Job", fmt.Sprint(jobsFor), fmt.Sprint([]string{secondWorker.name})))
	for _, o := range s.owners() {
		o.waitPhase(v1alpha1.PhaseIdle)
		o.wantFinished(stored.records[slices.IndexFunc(stored.records, func(r *v1alpha1.MachineRollout) bool { return r.Spec.Owner.Name == o.Name })])
	}
}

// wantFinished checks that the owner has ended the rollout of a stored record, with that record's numbers, groups and history.
func (o owner) wantFinished(stored *v1alpha1.MachineRollout) {
	o.s.t.Helper()
	newest := stored.Spec.Generations[len(stored.Spec.Generations)-1]
	o.waitEach("has the stored number and group", func(m *fixture.Machine) error {
		return errors.Join(
			equal("the generation", m.Labels[v1alpha1.GenerationLabel], fmt.Sprint(newest.Number)),
			equal("the group", m.Labels[v1alpha1.PlacementGroupLabel], newest.PlacementGroup),
		)
	})
	o.s.eventually(o.Name+" has the stored history", func(ctx context.Context) error {
		record, err := o.Rollout(ctx)
		if err != nil {
			return err
		}
		got, want := record.Status.History, stored.Status.DeepCopy().History
		if len(got) != len(want) || len(got[0].Holds) < len(want[0].Holds) {
			return fmt.Errorf("it is %+v", got)
		}
		// The running rollout got a number and has ended, and its holds may have grown.
		want[0].Number, want[0].Outcome, want[0].EndTime = 1, v1alpha1.OutcomeCompleted, got[0].EndTime
		for i, hold := range want[0].Holds {
			want[0].Holds[i].Since, want[0].Holds[i].Seconds = nil, max(hold.Seconds, got[0].Holds[i].Seconds)
		}
		got[0].Holds = got[0].Holds[:len(want[0].Holds)]
		last := record.Spec.Generations[len(record.Spec.Generations)-1]
		return errors.Join(
			equal("the difference", cmp.Diff(want, got), ""),
			equal("the last generation", record.Spec.LastGeneration, stored.Spec.LastGeneration),
			equal("what it is made from", last.Source, newest.Source),
		)
	})
}
