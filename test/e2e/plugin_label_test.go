package e2e

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func thePluginLabelsARolloutWithNothingInstalled(t *testing.T, own *site) {
	s := own.begin(t, fixture.ControlPlane(3), fixture.Workers("md", 2))
	s.checkWritesNothing()
	s.waitAnswer(own.lab.Kubeconfig, "doctor", 2, "✗ problem Install rollout-gate isn't installed")
	s.wantPrinted("wait prod --timeout "+patience.String(), "cluster/prod is rolled out")
	originals := s.livingMachines()

	// With no gate to do it, a drain that never ends stops each rollout after its first new Machine.
	const hook = "pre-drain.delete.hook.machine.cluster.x-k8s.io/lab"
	for _, o := range s.owners() {
		for _, m := range originals[o.Name] {
			s.must(s.cluster.AnnotateMachine(t.Context(), m.Name, hook, "lab"))
		}
		o.rolloutAfter()
	}
	for _, o := range s.owners() {
		s.eventually(o.Name+" has begun to delete", func(ctx context.Context) error {
			return equal("that it keeps all", o.keeps(originals[o.Name])(ctx) == nil, false)
		})
	}
	s.wantScreen("rollout-gate isn't installed", "Control plane prod-cp Progressing gen 1 → 2", "Workers prod-md Progressing gen 1 → 2", "kubectl rollout-gate label prod")

	unlabelled := s.generationLabels()
	s.wantPrinted("label prod --dry-run", "7 Machines labelled, 0 unchanged (dry run).")
	s.wantPrinted("label prod --dry-run=server", "7 Machines labelled, 0 unchanged (server dry run).")
	s.must(equal("that dry runs changed nothing", maps.Equal(s.generationLabels(), unlabelled), true))

	s.wantPrinted("label -A", "7 Machines labelled, 0 unchanged.")
	for _, o := range s.owners() {
		o.waitEach("has its generation, as has its Node", func(m *fixture.Machine) error {
			want, node := 2, &corev1.Node{}
			if slices.Contains(originals[o.Name].Names(), m.Name) {
				want = 1
			}
			return errors.Join(
				s.workload().Get(t.Context(), client.ObjectKey{Name: m.Name}, node),
				equal("the generation", m.Labels[v1alpha1.GenerationLabel], strconv.Itoa(want)),
				equal("the Node's", node.Labels[v1alpha1.NodeGenerationLabel], strconv.Itoa(want)),
			)
		})
	}
	s.wantPrinted("label prod", "Nothing to change: 7 Machines already labelled.")

	byPlugin := s.generationLabels()
	for _, o := range s.owners() {
		for _, m := range o.machines() {
			// The server would copy what the InfraMachine says.
			infra := &infrav1.DevMachine{ObjectMeta: metav1.ObjectMeta{Namespace: m.Namespace, Name: m.Spec.InfrastructureRef.Name}}
			for _, object := range []client.Object{&m.Machine, infra} {
				s.must(fixture.Edit(t.Context(), s.client, object, func() {
					maps.DeleteFunc(object.GetLabels(), func(key, _ string) bool { return strings.HasPrefix(key, "rollout-gate.") })
				}))
			}
		}
	}
	s.must(equal("that the labels are gone", maps.Equal(s.generationLabels(), unlabelled), true))
	s.must(own.install(t.Context()))
	s.eventually("the server gives the same labels", func(context.Context) error {
		return equal("what it gave", fmt.Sprint(s.generationLabels()), fmt.Sprint(byPlugin))
	})
}

func thePluginWorksWhileTheServerIsDown(t *testing.T, own *site) {
	s := own.begin(t, fixture.Workers("md", 1), fixture.Workers("manual", 1, fixture.OnDelete()))
	s.must(own.install(t.Context()))
	s.applyGate()
	s.waitGuarded()
	md := s.pool("md")
	old := md.machines()[0].Name
	serverIsUp := func(context.Context) error { return equal("its state", s.statusAs("json").Server.State, "Up") }
	s.eventually("status sees the server", serverIsUp)

	s.must(s.at.server.Kill())
	s.doctorFindsTheServerDown()
	md.setImage("v2")
	fresh := md.waitMachines("v2", 1)[0].Name
	s.wantScreen("The server seems to be down", "gated rollouts wait", "kubectl rollout-gate override "+old+" --replace", "kubectl rollout-gate label prod")

	s.wantPrinted("label prod", "machine/"+fresh+" labelled generation 2 1 Machine labelled")
	s.must(equal("the recorded generation", md.machineRollout().Spec.LastGeneration, 2))

	// The advice moves each kind of owner. The pool with OnDelete comes last: its stale record shows status that the server is down.
	cp, manual := s.controlPlane(), s.pool("manual")
	oldMember, oldManual := cp.machines()[0].Name, manual.machines()[0].Name
	manual.setImage("v2")
	cp.setImage("v2")
	cp.waitMachines("v2", 1)
	for _, machine := range []string{old, oldMember, oldManual} {
		s.followAdvice("override", machine)
	}
	s.waitRolledOut()

	s.must(s.at.server.Start(t.Context()))
	s.eventually("status sees the server again", serverIsUp)
	md.scale(2)
	md.waitRolledOut()
	md.wantGenerations(2, 2)
	s.doctorFindsAStrangeCertificate()
}
