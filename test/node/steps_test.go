//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

func aCrashLoopHoldsARollout(s story) {
	const stableFor = 30 * time.Second
	gate := fleetGate(v1alpha1.RolloutGateSpec{StableFor: &metav1.Duration{Duration: stableFor}}, v1alpha1.Wave{Soak: &metav1.Duration{Duration: time.Hour}})
	s.changeImage("crashing", gate)
	r := s.waitReplacement()
	// Each run is Ready, and so would pass a check of readiness alone.
	for run := range int32(3) {
		r.waitAgent(fmt.Sprintf("is Ready after %d restarts or more", run), func(c corev1.ContainerStatus) bool { return c.Ready && c.RestartCount >= run })
	}
	r.waitAgent("has crashed again", func(c corev1.ContainerStatus) bool { return c.State.Running == nil })
	r.waitVerdict(v1alpha1.StepFailedReason, "default-daemons: ", "kube-system/agent keeps crashing")
	s.plugin(0, "status "+clusterName, "agent", "exited with 7")
	s.plugin(0, "logs "+r.replacement, "container agent", "panic: the kernel has no module agent")
	s.waitAlert("RolloutGateStepFailing", "Step default-daemons", "for prod-md", "status prod -n fleet")
	s.waitAlert("RolloutGateWaveFailing", "wave all of FleetGate fleet", "status fleetgate/fleet")
	r.wantHeld()
	if err := contains(fmt.Sprint(s.fixture.DeleteMachine(s.t.Context(), r.old)), "denied the request", r.replacement); err != nil {
		s.t.Errorf("deleting the old Machine: %v", err)
	}

	r.writeHostFile("image", "fixed")
	var started time.Time
	r.waitAgent("has started on the fixed host", func(c corev1.ContainerStatus) bool {
		if c.State.Running != nil {
			started = c.State.Running.StartedAt.Time
		}
		return c.Ready && time.Since(started) > 8*time.Second
	})
	s.plugin(0, "logs "+r.replacement, "before its last restart", "panic: the kernel has no module agent")
	// The old Node has a replica of the server, which Cluster API now drains.
	if !slices.ContainsFunc(s.waitReplicas(), func(pod corev1.Pod) bool { return pod.Spec.NodeName == r.old }) {
		s.t.Errorf("no replica runs on %s", r.old)
	}
	s.callWebhookThroughout(func() {
		if ran := r.waitVerdict(v1alpha1.PassedReason).LastTransitionTime.Sub(started); ran < stableFor {
			s.t.Errorf("the Machine passed when the agent had run for %s, want %s or more", ran, stableFor)
		}
		r.finish()
	})
	s.eventually("the wave soaks", s.hasSeries("rollout_gate_wave_soak_end_timestamp_seconds > time()"))
}

func stepsRunOnANewNode(s story) {
	s.do("apply", "-f", s.example("workload-cluster/network-peers.yaml"))
	gate := s.readGate("testdata/steps.yaml")
	s.changeImage("v2", gate)
	r := s.waitReplacement()

	r.waitVerdict(v1alpha1.StepFailedReason, "disk: ", "probe exited with 3: ", r.replacement+" has no disk")
	s.plugin(0, "status "+clusterName, "exited with 3", "has no disk")
	s.plugin(0, "logs "+r.replacement, "container probe", "reading block 1 reading block 2", "has no disk")
	r.wantHeld()
	r.writeHostFile("disk", "")
	s.plugin(0, "retry "+r.replacement)
	r.waitApproval()

	kubeletSteps := s.readGate(s.example("kubelet-config.yaml")).Spec.AfterCreate
	s.insertSteps(gate, "inspect", kubeletSteps[1])
	r.waitVerdict(v1alpha1.StepFailedReason, "configured: ", `imageMinimumGCAge is "2m0s", want "5m"`)
	s.insertSteps(gate, "configured", kubeletSteps[0])
	r.waitApproval()
	s.eventually("the Node has room for 200 Pods", func(ctx context.Context) error {
		node := &corev1.Node{}
		if err := s.lab.Client.Get(ctx, client.ObjectKey{Name: r.replacement}, node); err != nil || node.Status.Capacity.Pods().Value() != 200 {
			return errors.Join(fmt.Errorf("it has room for %s", node.Status.Capacity.Pods()), err)
		}
		return nil
	})

	for _, c := range []struct{ query, reason, says string }{
		{`count(up{shard="rollout-gate"})`, v1alpha1.StepFailedReason, "got 2, want exactly 1"},
		{`scalar(count(up{shard="rollout-gate"})) + 1`, v1alpha1.StepFailedReason, "got 3, want exactly 1"},
		{`vector(0) / 0`, v1alpha1.StepUnknownReason, "got NaN"},
		{`up{node="none"}`, v1alpha1.StepUnknownReason, "the result is empty"},
		{`up[1m]`, v1alpha1.StepUnknownReason, `the result is of type "matrix"`},
		{`rate(up)`, v1alpha1.StepUnknownReason, "the query failed (bad_data): "},
	} {
		s.editStep(gate, "scraped", func(step *v1alpha1.Step) { step.Prometheus.Query = c.query })
		r.waitVerdict(c.reason, "scraped: ", c.says)
	}
	s.editStep(gate, "scraped", func(step *v1alpha1.Step) { step.Mode, step.Prometheus.Query = v1alpha1.ModeAudit, "vector(0)" })

	s.insertSteps(gate, "inspect", s.readGate(s.example("network.yaml")).Spec.AfterCreate...)
	r.waitVerdict(v1alpha1.StepWaitingReason, "network: ")
	s.serveDNS() // Until now, the Job could only try again.
	r.waitApproval()
	s.waitAlert("RolloutGateApprovalWaiting", "Step inspect waits for approval for prod-md")
	s.plugin(0, "approve "+r.replacement+" --step inspect")

	// The step that audits shows once no enforced step waits for this Machine.
	s.waitAlert("RolloutGateAuditWouldHaveStopped", "a rollout of prod-md, at scraped", "history prod -n fleet")
	s.editStep(gate, "scraped", func(step *v1alpha1.Step) { step.Prometheus.Query = "vector(1)" })
	r.waitVerdict(v1alpha1.PassedReason)
	r.wantHeld()
	s.plugin(0, "approve "+r.old+" --step retire")
	r.finish()
}
