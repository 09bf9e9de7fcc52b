package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// The default step would hold the rollout before the listed one is reached.
const workloadsGate = `
skipDefaultSteps: [default-workloads]
beforeDelete:
- name: apps
  workloads:
    blockingPods: {matchLabels: {app: migration}}
    runningJobs: Wait
`

// TestRealBudgetHoldsARollout rolls out an image on which the Nodes are fine and an application
// isn't. The first drain costs it one of its two Pods, and the second mustn't begin.
func TestRealBudgetHoldsARollout(t *testing.T) {
	t.Parallel()
	const image = "v2"
	hosts := workload.NewHosts()
	hosts.Change(image, failing("web"))
	hosts.Change(workload.Everywhere, func(h *workload.Host) { h.Lingering.Insert("report") })
	s := beginReal(t, hosts, realPool("md", 2))
	md := s.pool("md")

	web := deployment("web", 2)
	web.Spec.Template.Spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
		RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{TopologyKey: corev1.LabelHostname, LabelSelector: appSelector("web")}},
	}}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: metav1.ObjectMeta{Namespace: web.Namespace, Name: web.Name},
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: appSelector("web"), MinAvailable: new(intstr.FromInt32(1))},
	}
	setBudget := func(n int32) {
		s.must(fixture.Edit(t.Context(), s.real.Client, budget, func() { budget.Spec.MinAvailable = new(intstr.FromInt32(n)) }))
	}
	s.install(web, budget)
	for _, m := range md.allStepped() {
		m.waitReady("web")
	}
	md.gatePool(workloadsGate)
	md.setImage(image)

	const overBudget = "PodDisruptionBudget default/web allows no disruption: 1 Pods are healthy, want 2"
	md.waitMachines(image, 2)
	last := stepped{s, md.machines().Living().OfImage(fixture.FirstImage)[0].Name}
	md.waitKeptFor(last, overBudget)
	s.wantRefusal(last.name, "apps", overBudget)
	s.must(equal("that the API server refuses the eviction too", apierrors.IsTooManyRequests(last.tryEviction("web")), true))
	s.consistently("the Node isn't even cordoned", quietSpell, func(context.Context) error { return equal("unschedulable", last.node().Spec.Unschedulable, false) })

	// With no budget, the Pod of the first drain still has to land.
	setBudget(0)
	md.waitKeptFor(last, "Deployment default/web has 0 Pods available on the Nodes that stay, want 1")
	s.must(last.tryEviction("web"))
	setBudget(1)
	md.waitKeptFor(last, overBudget)

	migration, report := last.barePod("migration"), last.runningJob("report")
	s.install(report)
	md.waitKeptFor(last, "Job default/report is running on the Node")
	hosts.Change(image, working("web"))
	s.install(migration)
	last.change(func(h *workload.Host) { h.Lingering.Clear() })
	md.waitRecord("is held by the blocking Pod alone", func(status v1alpha1.MachineRolloutStatus) bool {
		return last.keptFor(status) == "apps: Pod default/migration matches blockingPods, and must end or leave"
	})
	s.must(s.real.Client.Delete(t.Context(), migration))

	md.waitRolledOut()
	for _, m := range md.allStepped() {
		m.waitReady("web")
	}
}

// waitKeptFor waits until Cluster API's deletion of a Machine is held by what a beforeDelete step says.
func (o owner) waitKeptFor(m stepped, says string) {
	o.s.t.Helper()
	o.waitRecord(fmt.Sprintf("keeps %s: %s", m.name, says), func(status v1alpha1.MachineRolloutStatus) bool {
		return strings.Contains(m.keptFor(status), says)
	})
}

// keptFor is the beforeDelete verdict of the Machine's deletion, if that is held.
func (m stepped) keptFor(status v1alpha1.MachineRolloutStatus) string {
	for _, r := range status.Requests {
		if r.Machine == m.name && r.State == v1alpha1.RequestHeld && r.BeforeDelete != nil {
			return r.BeforeDelete.Message
		}
	}
	return ""
}

// tryEviction asks, in a dry run, whether a program's Pod on the Node may be evicted.
func (m stepped) tryEviction(program string) error {
	m.s.t.Helper()
	pods, err := m.pods(m.s.t.Context(), program)
	m.s.must(err)
	m.s.must(equal("the number of Pods", len(pods), 1))
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}}
	return m.s.real.Client.SubResource("eviction").Create(m.s.t.Context(), &pods[0], eviction)
}

func (m stepped) barePod(program string) *corev1.Pod {
	template := podTemplate(program)
	template.Spec.NodeName = m.name
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: program, Labels: template.Labels}, Spec: template.Spec}
}

func (m stepped) runningJob(program string) *batchv1.Job {
	template := podTemplate(program)
	template.Spec.NodeName, template.Spec.RestartPolicy = m.name, corev1.RestartPolicyNever
	return &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: program}, Spec: batchv1.JobSpec{Template: template}}
}
