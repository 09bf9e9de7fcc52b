package e2e

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/spread"
)

func TestPlacementLetsThreeMachinesRollOnThreeHosts(t *testing.T) {
	t.Parallel()
	namespace := namespaceWithoutCluster(t)
	provider, err := spread.Start(t.Context(), shared.lab.Config, shared.lab.Client, namespace, 3)
	if err != nil {
		t.Fatal(err)
	}
	// The first template names the one group, as it would have before the gate. The next leaves it open.
	s := beginWithTemplates(t, namespace, func(template *infrav1.DevMachineTemplate) {
		if spread.Adopt(template, ""); strings.HasSuffix(template.Name, fixture.FirstImage) {
			spread.Adopt(template, "pg-a")
		}
	}, fixture.ControlPlane(3), fixture.HealthCheck())
	cp := s.controlPlane()
	originals := cp.machines()

	// With no gate, the fourth Machine finds no host, and Cluster API frees none until it has.
	cp.rolloutAfter()
	s.eventually("the control plane waits for a fourth Machine", func(ctx context.Context) error {
		kcp := &controlplanev1.KubeadmControlPlane{}
		err := s.client.Get(ctx, client.ObjectKeyFromObject(cp.Object()), kcp)
		return errors.Join(err, conditionSays(kcp.Status.Conditions, controlplanev1.KubeadmControlPlaneScalingDownCondition, "from 4 to 3 replicas is blocked"))
	})
	// Only now is its name sure: Cluster API deletes an InfraMachine whose Machine it failed to create.
	var stuck string
	s.eventually("that finds no host", func(context.Context) error {
		if servers := provider.Servers(); len(servers) == 4 && servers[3].Host == 0 {
			stuck = servers[3].Name
			return nil
		}
		return fmt.Errorf("the servers are %+v", provider.Servers())
	})
	s.must(cp.keeps(originals)(t.Context()))

	s.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.Placement.ControlPlane = &v1alpha1.PlacementRule{Groups: []string{"pg-a", "pg-b"}, Mode: v1alpha1.PlacementApply, Field: spread.Field}
	})
	s.waitGuarded()
	// pg-a is full, though no label says so.
	cp.setImage("v2")
	cp.waitEach("is outdated", func(m *fixture.Machine) error {
		return equal("that it is", m.Name != stuck || meta.IsStatusConditionFalse(m.Status.Conditions, clusterv1.MachineUpToDateCondition), true)
	})
	s.must(client.IgnoreNotFound(s.cluster.DeleteMachine(t.Context(), stuck)))
	generation := cp.waitPlaced(provider, originals, "pg-b", 2)

	// The pause keeps the old Machines while the new generation's only one is remediated.
	originals = cp.machines()
	s.pauseRollouts()
	cp.rolloutAfter()
	sick := cp.waitMachines("v2", 4).Where(func(m *fixture.Machine) bool { return !slices.Contains(originals.Names(), m.Name) })[0].Name
	s.remediate(sick)
	cp.waitGone(sick)
	s.resumeRollouts()
	s.must(equal("the generation after a remediation", cp.waitPlaced(provider, originals, "pg-a", generation), generation+1))

	originals = cp.machines()
	for _, m := range originals {
		s.expireCertificates(m.Name)
	}
	cp.waitPlaced(provider, originals, "pg-b", generation+1)
}

func TestPlacementHoldsAMachineThatMissedItsGroup(t *testing.T) {
	t.Parallel()
	// The webhook isn't called for an InfraMachine with this label, just as when the server is down.
	s := beginWithTemplates(t, namespaceWithoutCluster(t), func(template *infrav1.DevMachineTemplate) {
		if strings.HasSuffix(template.Name, "unseen") {
			template.Spec.Template.ObjectMeta.Labels = map[string]string{v1alpha1.GenerationLabel: "none"}
		}
	}, fixture.Workers("md", 1))
	md := s.pool("md")
	originals := md.machines()
	for _, o := range s.owners() {
		o.waitAgrees("1", s.cluster.Namespace+"-"+o.Name+"-1", v1alpha1.PlacementHinted)
	}

	bad := s.cluster.Gate()
	bad.Spec.Placement.Workers = &v1alpha1.PlacementRule{NameTemplate: "{{ .cluster.nam }}-{{ .generation }}"}
	s.eventually("a bad template is refused", func(ctx context.Context) error {
		answer := fmt.Sprint(s.client.Create(ctx, bad, client.DryRunAll))
		return equal("that "+answer+" names it", strings.Contains(answer, "spec.placement.workers.nameTemplate: Invalid value"), true)
	})
	gate := s.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.Placement.Workers = &v1alpha1.PlacementRule{NameTemplate: "{{ .cluster.name }}.{{ .generation }}", Mode: v1alpha1.PlacementApply}
	})
	for _, edit := range []struct{ field, ready string }{
		{"", "PlacementImpossible can't place MachineDeployment prod-md: DevMachine has no built-in placement field"},
		{"backend.docker", "DevMachine has no string field spec.backend.docker"},
		{spread.Field, v1alpha1.SelectingReason},
	} {
		s.eventually("the gate says: "+edit.ready, func(ctx context.Context) error {
			if err := fixture.Edit(ctx, s.client, gate, func() { gate.Spec.Placement.Workers.Field = edit.field }); err != nil {
				return err
			}
			return conditionSays(gate.Status.Conditions, v1alpha1.ReadyCondition, edit.ready)
		})
	}
	md.waitPassed(originals[0].Name, metav1.ConditionTrue) // It is older than the gate.

	md.setImage("unseen")
	md.waitHeldBy("placement: it missed its group prod.2, because the webhook didn't answer when the Machine was created; delete it")
	s.must(md.keeps(originals)(t.Context()))
	s.must(s.agrees(t.Context(), md.machines().OfImage("unseen")[0], "2", "prod.2", v1alpha1.PlacementMissed))

	template := &infrav1.DevMachineTemplate{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: "prod-image-unseen"}}
	s.must(fixture.Edit(t.Context(), s.client, template, func() { template.Spec.Template.ObjectMeta.Labels = nil }))
	md.waitReplaced(originals)
	md.waitAgrees("2", "prod.2", v1alpha1.PlacementApplied)
}

// beginWithTemplates is begin, in a namespace that exists, with an edit to each machine template that the story makes.
func beginWithTemplates(t *testing.T, namespace string, edit func(*infrav1.DevMachineTemplate), options ...fixture.Option) *story {
	t.Helper()
	s := &story{t: t, at: shared.site, client: shared.lab.Client}
	editing := interceptor.NewClient(s.client, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, object client.Object, options ...client.CreateOption) error {
			if template, ok := object.(*infrav1.DevMachineTemplate); ok {
				edit(template)
			}
			return c.Create(ctx, object, options...)
		},
	})
	var err error
	s.cluster, err = fixture.Create(t.Context(), editing, namespace, "prod", options...)
	s.must(err)
	t.Cleanup(s.end)
	s.waitReady()
	return s
}

func conditionSays(conditions []metav1.Condition, name, text string) error {
	if c := meta.FindStatusCondition(conditions, name); c == nil || !strings.Contains(c.Reason+" "+c.Message, text) {
		return fmt.Errorf("%s is %v, and doesn't say %q", name, c, text)
	}
	return nil
}

// waitReplaced waits until these Machines are gone and the owner is rolled out. Meanwhile it deletes
// each Machine whose verdict says so, as an operator would: on a busy machine any may miss the webhook.
func (o owner) waitReplaced(originals fixture.Machines) {
	o.s.t.Helper()
	for left := len(originals) - 1; left >= 0; left-- {
		o.s.eventually(fmt.Sprintf("%s has %d old Machines left", o.Name, left), func(ctx context.Context) error {
			machines, err := o.Machines(ctx)
			for _, m := range machines.Living() {
				if conditionSays(m.Status.Conditions, v1alpha1.PassedCondition, "; delete it") == nil {
					err = errors.Join(err, o.s.cluster.DeleteMachine(ctx, m.Name))
				}
			}
			old := machines.Where(func(m *fixture.Machine) bool { return slices.Contains(originals.Names(), m.Name) })
			if len(old) > left {
				return errors.Join(err, fmt.Errorf("it has %v", old.Names()))
			}
			return err
		})
	}
	o.waitRolledOut()
}

// waitPlaced waits for a rollout, and requires one new generation, which the provider put into a group. It returns its number.
func (o owner) waitPlaced(provider *spread.Provider, originals fixture.Machines, group string, after int) int {
	o.s.t.Helper()
	o.waitReplaced(originals)
	var generation string
	o.s.eventually("the provider has a server on each host, in "+group, func(context.Context) error {
		servers := provider.Servers()
		errs := []error{equal("their number", len(servers), len(originals))}
		for _, server := range servers {
			generation = servers[0].Labels[v1alpha1.GenerationLabel]
			errs = append(errs,
				equal("the field at creation", server.Group, group),
				equal("the group label at creation", server.Labels[v1alpha1.PlacementGroupLabel], group),
				equal("the generation label at creation", server.Labels[v1alpha1.GenerationLabel], generation))
		}
		return errors.Join(errs...)
	})
	o.waitAgrees(generation, group, v1alpha1.PlacementApplied)
	number, err := strconv.Atoi(generation)
	o.s.must(errors.Join(err, equal("that the generation is a new one", number > after, true)))
	return number
}

func (o owner) waitAgrees(generation, group string, outcome v1alpha1.PlacementOutcome) {
	o.s.t.Helper()
	o.waitEach("agrees with its InfraMachine on "+group, func(m *fixture.Machine) error {
		return o.s.agrees(o.s.t.Context(), m, generation, group, outcome)
	})
}

// agrees checks the labels of a Machine and its InfraMachine, and that the field is set just if they say so.
func (s *story) agrees(ctx context.Context, m *fixture.Machine, generation, group string, outcome v1alpha1.PlacementOutcome) error {
	infra := &infrav1.DevMachine{}
	if err := s.client.Get(ctx, client.ObjectKeyFromObject(m), infra); err != nil {
		return err
	}
	field := ""
	if outcome == v1alpha1.PlacementApplied {
		field = group
	}
	errs := []error{equal("the field", spread.GroupOf(infra), field)}
	for key, want := range map[string]string{v1alpha1.GenerationLabel: generation, v1alpha1.PlacementGroupLabel: group, v1alpha1.PlacementLabel: string(outcome)} {
		errs = append(errs, equal("the Machine's "+key, m.Labels[key], want), equal("the InfraMachine's "+key, infra.Labels[key], want))
	}
	return errors.Join(errs...)
}
