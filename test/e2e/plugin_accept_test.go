package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func TestPluginAcceptsADifferenceForOneRollout(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Topology(), fixture.Workers("md", 1))
	md, operator := s.pool("md"), s.userWithRole("operator", "rollout-gate-operator", false)
	giveGPU := func(node *corev1.Node) {
		node.Status.Allocatable = corev1.ResourceList{"example.com/gpu": resource.MustParse("1")}
	}
	const lacksGPU = "default-resources: example.com/gpu has 0 allocatable"
	md.allStepped()[0].editNode(giveGPU)
	gateWorkers(s, func(spec *v1alpha1.RolloutGateSpec) { spec.AfterCreate = nil })

	md.setImage("v2")
	second := md.firstStepped("v2")
	s.wantScreen("✗ "+lacksGPU, "Differences: resource/example.com/gpu", "Fix the new Nodes", "If you intended this difference")
	s.acceptAsAdvised(operator, "GPUs moved to DRA")
	md.waitRolledOut()
	s.waitNote("Accepted", ":operator: GPUs moved to DRA")
	s.waitAnswer(operator, "history prod", 0, "Completed", "accepted resource/example.com/gpu: GPUs moved to DRA")

	// The topology has changed the pool again and left the annotation, which now accepts nothing.
	second.editNode(giveGPU)
	originals := md.machines().Living()
	md.setImage("v3")
	third := md.firstStepped("v3")
	third.waitShows("False StepFailed " + lacksGPU)
	s.consistently("the old Machine stays", 2*time.Second, md.keeps(originals))
	s.must(equal("the acceptances", md.acceptances(), "resource/example.com/gpu in generation 2: GPUs moved to DRA"))

	s.waitAnswer(operator, "accept "+third.name+" --reason tested", 0, "despite step default-resources")
	s.must(equal("the acceptances", md.acceptances(), "machine/"+third.name+"/default-resources in generation 3: tested"))
	md.waitRolledOut()
	s.wantPrinted("history prod", "accepted machine/"+third.name+"/default-resources: tested")

	// From Git, the annotation comes through the topology.
	third.editNode(giveGPU)
	md.setImage("v4")
	fourth := md.firstStepped("v4")
	fourth.waitShows("False StepFailed " + lacksGPU)
	cluster := &clusterv1.Cluster{ObjectMeta: metav1.ObjectMeta{Namespace: s.cluster.Namespace, Name: s.cluster.Name}}
	s.must(fixture.Edit(t.Context(), s.client, cluster, func() {
		cluster.Spec.Topology.Workers.MachineDeployments[0].Metadata.Annotations = map[string]string{
			v1alpha1.AcceptedAnnotationPrefix + "gpus": "resource/example.com/gpu in generation 4: from Git",
		}
	}))
	md.waitRolledOut()
	s.must(equal("the Machine", md.machines().Living()[0].Name, fourth.name))
}

// The pool with maxSurge 0 soaks after its last old Machine is gone, when the plugin alone keeps the deadline.
func TestPluginWaitsThroughASoakLongerThanTheDeadline(t *testing.T) {
	t.Parallel()
	s := begin(t, fixture.Workers("md", 1), fixture.Workers("tight", 1, fixture.MaxSurge(0), fixture.MaxUnavailable(1)))
	s.applyGate(func(g *v1alpha1.RolloutGate) {
		g.Spec.ProgressDeadline = &metav1.Duration{Duration: 40 * time.Second}
		g.Spec.AfterCreate = []v1alpha1.Step{{Name: "settle", Soak: &v1alpha1.SoakStep{Duration: metav1.Duration{Duration: 45 * time.Second}}}}
	})
	s.waitGuarded()

	s.pool("md").setImage("v2")
	s.pool("tight").setImage("v2")
	s.wantScreen("… settle: soaking, ", "s left")
	s.wantPrinted("wait prod --timeout 2m", "settle: soaking", "cluster/prod is rolled out")
}

// acceptAsAdvised runs the accept command that status prints, as a user and with a reason.
func (s *story) acceptAsAdvised(kubeconfig, reason string) {
	s.t.Helper()
	var command []string
	s.eventually("status advises to accept", func(context.Context) error {
		advice := s.statusAs("json").Clusters[0].Advice
		for _, a := range advice {
			if command = a.Command; slices.Contains(command, "accept") {
				return nil
			}
		}
		return fmt.Errorf("it advises %v", advice)
	})
	command[slices.Index(command, "--reason")+1] = reason
	output := s.pluginAs(kubeconfig, command[2:]...)
	s.must(hasPrinted(output, "accepted", "To undo this"))
	s.must(equal("the warnings", output.Stderr, ""))
	s.t.Logf("$ %s\n%s", strings.Join(command, " "), output.Stdout)
}

// acceptances are the values of the owner's acceptance annotations.
func (o owner) acceptances() string {
	o.s.t.Helper()
	object := o.Object()
	o.s.must(o.s.client.Get(o.s.t.Context(), client.ObjectKeyFromObject(object), object))
	var values []string
	for key, value := range object.GetAnnotations() {
		if strings.HasPrefix(key, v1alpha1.AcceptedAnnotationPrefix) {
			values = append(values, value)
		}
	}
	return strings.Join(values, "; ")
}
