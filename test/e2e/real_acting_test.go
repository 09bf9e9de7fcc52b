package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

const notReadyTaint = "example.com/not-ready"

const actingGate = `
defaultSteps: Disabled
afterCreate:
- {name: daemons, daemonSets: {names: [kube-system/early, kube-system/late]}}
- {name: inspect, approval: {message: read the report}}
- {name: open, removeTaints: {keys: [example.com/not-ready]}}
- {name: burn-in, node: {annotations: {example.com/burn-in: passed}}}
- {name: settle, soak: {duration: 1h}}
`

func stepsThatAct(o owner) {
	s := o.s
	const image, waiting = "acting", v1alpha1.WaitingLabelPrefix
	late := daemonSet("late")
	late.Spec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "example.com/other", Operator: corev1.TolerationOpExists}}
	s.install(
		daemonSet("early"), late,
		daemonSet("inspector", onNodesWith(waiting+"inspect", "afterCreate")), daemonSet("burner", onNodesWith(waiting+"burn-in", "afterCreate")),
	)
	gate := o.gatePool(actingGate)
	soakFor := func(d time.Duration) {
		s.changeGate(gate, func(g *v1alpha1.RolloutGate) {
			g.Spec.AfterCreate[len(g.Spec.AfterCreate)-1].Soak.Duration.Duration = d
		})
	}
	s.real.Hosts.Change(image, func(h *workload.Host) {
		registeredWith(notReadyTaint, "example.com/other")(h)
		h.Failing.Insert("early", "late")
	})
	o.setImage(image)
	m := o.firstStepped(image)

	// Nothing acts before the steps ahead of it pass.
	m.waitFails("daemons", "kube-system/early keeps crashing (CrashLoopBackOff)")
	s.must(m.runs("inspector", 0)(s.t.Context()))
	m.change(working("early"))
	m.waitWaits("inspect", "needs approval (read the report)")
	m.waitRuns("inspector", 1)
	s.must(equal("that the Node is still tainted", m.tainted(notReadyTaint), true))

	m.whileOthersTaint(func() {
		m.approve("inspect")
		s.eventually("the taint is lifted", func(context.Context) error { return equal("that it is there", m.tainted(notReadyTaint), false) })
	})
	s.must(equal("that the other taint stays", m.tainted("example.com/other"), true))
	m.waitRuns("inspector", 0)

	// Lifting the taint has let in a daemon that nobody waited for so far.
	m.waitFails("daemons", "kube-system/late keeps crashing (CrashLoopBackOff)")
	m.change(working("late"))
	m.waitFails("burn-in", "example.com/burn-in is missing")
	m.waitRuns("burner", 1)
	m.patchNode(`{"metadata":{"annotations":{"example.com/burn-in":"passed"}}}`)

	// The soak is too long to end by itself, however slow the lab, so the verdict's time shows that a break starts it over.
	firstEnd := m.waitSoakEnd()
	m.change(failing("early"))
	m.waitFails("daemons", "kube-system/early")
	m.waitRuns("burner", 0)
	const pause = 3 * time.Second
	s.consistently("the break holds the Machine", pause, m.says(v1alpha1.StepFailedReason, "daemons", "kube-system/early"))
	m.change(working("early"))
	if later := m.waitSoakEnd().Sub(firstEnd); later < pause {
		s.t.Fatalf("after a break of %s, the soak ends only %s later", pause, later)
	}
	soakFor(2 * time.Second)
	m.waitPasses()

	// An action is done once: a taint that comes back stays, and a step that regresses asks for no new approval.
	m.setTaint(notReadyTaint, true)
	m.change(failing("early"))
	m.waitFails("daemons", "kube-system/early")
	m.change(working("early"))
	m.waitPasses()
	s.must(equal("that the taint that came back stays", m.tainted(notReadyTaint), true))

	// Until it is asked for again.
	s.retry(m, "open")
	s.eventually("the taint is lifted again", func(context.Context) error { return equal("that it is there", m.tainted(notReadyTaint), false) })
	s.retry(m, "inspect")
	m.waitWaits("inspect", "needs approval")
	m.waitRuns("inspector", 1)
	m.approve("inspect")
	m.waitPasses()
	soakFor(time.Hour)
	s.retry(m, "settle")
	m.waitSoakEnd()
}

// waitSoakEnd waits until the Machine soaks in the step settle, and returns when the verdict says that will end.
func (m stepped) waitSoakEnd() time.Time {
	m.s.t.Helper()
	m.waitWaits("settle", "soaking for")
	machine, err := m.read(m.s.t.Context())
	m.s.must(err)
	var step v1alpha1.StepDetail
	m.s.must(json.Unmarshal([]byte(machine.Annotations[v1alpha1.VerdictStepAnnotation]), &step))
	if step.Until == nil {
		m.s.t.Fatalf("the step %s has no end", step.Name)
	}
	return step.Until.Time
}

func (s *story) retry(m stepped, step string) {
	s.t.Helper()
	if out := s.plugin("retry", m.name, "--step", step); out.ExitCode != 0 {
		s.t.Fatalf("retrying %s: %+v", step, out)
	}
}

// whileOthersTaint adds taints to the Node one after another during do, and wants all of them to survive it.
func (m stepped) whileOthersTaint(do func()) {
	m.s.t.Helper()
	const prefix = "example.com/writer-"
	var writer errgroup.Group
	var written int
	ctx, stop := context.WithCancel(m.s.t.Context())
	defer stop()
	writer.Go(func() error {
		// A JSON patch appends without a conflict, so this writer is never the one to give way.
		const patch = `[{"op":"add","path":"/spec/taints/-","value":{"key":"%s%d","effect":"PreferNoSchedule"}}]`
		// It tires in the end, since a server that is short of CPU might never get a turn.
		for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil && written < 300; <-tick {
			node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: m.name}}
			if err := m.s.real.Client.Patch(m.s.t.Context(), node, client.RawPatch(types.JSONPatchType, fmt.Appendf(nil, patch, prefix, written))); err != nil {
				return err
			}
			written++
		}
		return nil
	})
	do()
	stop()
	m.s.must(writer.Wait())

	isWriters := func(t corev1.Taint) bool { return strings.HasPrefix(t.Key, prefix) }
	taints := m.node().Spec.Taints
	others := len(slices.DeleteFunc(slices.Clone(taints), isWriters))
	m.s.must(errors.Join(equal("the number of the other writer's taints", len(taints)-others, written), equal("that it wrote any", written > 0, true)))
	m.s.t.Logf("all %d taints of the other writer are there", written)
	m.editNode(func(node *corev1.Node) { node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, isWriters) })
}
