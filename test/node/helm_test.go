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
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/manifests"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

func helmUpgradesAndUninstallsInAHold(s story) {
	ctx := s.t.Context()
	s.eventually("the pool is rolled out", s.workers().RolledOut)
	s.do("label", "namespace", manifests.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	idle, err := s.fixture.AddWorkers(ctx, "idle", 0)
	s.must(err)

	// One pool is held with a cordoned Node, and the other is paused until its wave is approved.
	gate := fleetGate(v1alpha1.RolloutGateSpec{StableFor: &metav1.Duration{Duration: time.Hour}}, v1alpha1.Wave{})
	s.changeImage("crashing", gate)
	r := s.waitReplacement()
	s.edit(gate, func() { gate.Spec.Waves[0].Approval = &v1alpha1.WaveApproval{} })
	s.eventually("the replacement's Node is cordoned", s.cordonedAre(r.replacement))
	s.must(idle.SetImage(ctx, "v2"))
	s.must(s.isPaused(ctx, idle, true))

	s.paste(fmt.Sprintf("make push DIST=%s IMAGE=%s", nextDist, nextImage))
	s.callWebhookThroughout(func() {
		// On the old worker, the cleanup Job's log could go with the Node that the Job itself lets go.
		s.paste(fmt.Sprintf(`helm upgrade rollout-gate %s/rollout-gate-*.tgz -n %s --wait --set-json 'nodeSelector={%q: ""}'`, nextDist, manifests.Namespace, controlPlaneRole))
		s.waitReplicasOf(nextImage)
	})
	s.paste(fmt.Sprintf("kubectl krew uninstall rollout-gate\nkubectl krew install --manifest %[1]s/rollout-gate.yaml --archive %[1]s/kubectl-*.tar.gz", nextDist))
	s.plugin(0, "version", "Plugin: "+nextVersion, "Server: "+nextVersion, "Manifests: "+nextVersion)
	pods := s.waitReplicas()
	s.eventually("a new replica leads", s.hasSeries(fmt.Sprintf(`rollout_gate_rollouts{pod=~"%s|%s"}`, pods[0].Name, pods[1].Name)))
	r.wantHeld()
	s.must(errors.Join(
		contains(fmt.Sprint(s.fixture.DeleteMachine(ctx, r.old)), "denied the request"),
		s.cordonedAre(r.replacement)(ctx),
		s.isPaused(ctx, idle, true),
	))

	s.must(contains(s.paste("kubectl rollout-gate uninstall --dry-run"), s.workers().Name))
	s.must(contains(s.paste("helm uninstall rollout-gate -n "+manifests.Namespace),
		"node/"+r.replacement+" unstamped", "machine.cluster.x-k8s.io/"+r.replacement+" unstamped", "/"+idle.Name+" unstamped"))
	s.must(errors.Join(s.isPaused(ctx, idle, false), s.lab.Client.Get(ctx, client.ObjectKeyFromObject(gate), gate)))
	s.eventually("the pool has taken the bad image", s.workers().RolledOut)
	s.eventually("no Node is cordoned", s.cordonedAre())
	s.plugin(2, "doctor", "No server has left anything in namespace "+namespace)
}

// thePluginInstalls takes the image from the plugin's default, and takes up the CRDs that Helm has kept.
func thePluginInstalls(s story) {
	s.paste("kubectl rollout-gate install")
	s.waitReplicasOf(nextImage)
	s.plugin(0, "doctor")
}

func (s story) cordonedAre(want ...string) func(context.Context) error {
	return func(ctx context.Context) error {
		var nodes corev1.NodeList
		err := s.lab.Client.List(ctx, &nodes, client.MatchingFields{"spec.unschedulable": "true"})
		var names []string
		for _, node := range nodes.Items {
			names = append(names, node.Name)
		}
		if err == nil && !slices.Equal(names, want) {
			err = fmt.Errorf("the cordoned Nodes are %v, want %v", names, want)
		}
		return err
	}
}

func (s story) isPaused(ctx context.Context, pool *fixture.Owner, want bool) error {
	md := &clusterv1.MachineDeployment{}
	err := s.lab.Client.Get(ctx, client.ObjectKeyFromObject(pool.Object()), md)
	if paused := ptr.Deref(md.Spec.Paused, false); err == nil && paused != want {
		err = fmt.Errorf("spec.paused of %s is %t", pool.Name, paused)
	}
	return err
}
