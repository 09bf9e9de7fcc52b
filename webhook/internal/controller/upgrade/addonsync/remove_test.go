package addonsync

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const bothProxies = "proxy-v1-33-2 proxy-v1-34-0 shared"

// upgraded is a scene whose last old Machine has gone since the last pass.
func upgraded(t *testing.T, addons ...string) *scene {
	t.Helper()
	s := newScene(t, addons...)
	s.addMachine(newVersion)
	s.keep()
	s.deleteMachine(oldVersion)
	s.restart()
	return s
}

func TestAVersionsObjectsGoWithItsLastNode(t *testing.T) {
	s := upgraded(t, proxyAddon)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "old", Labels: map[string]string{v1alpha1.NodeVersionLabel: oldVersion}}}
	s.must(s.workload.Create(t.Context(), node))
	s.keepUnwritten()
	s.must(s.workload.Delete(t.Context(), node))
	s.keep()
	s.has("proxy-v1-34-0 shared")
	s.keepUnwritten()
}

func TestAWithdrawnRequestLeavesNothing(t *testing.T) {
	s := newScene(t, proxyAddon)
	s.requested = []string{newVersion}
	s.keep()
	s.has(bothProxies)
	s.requested = nil
	s.keep()
	s.has("proxy-v1-33-2 shared")
}

func TestADroppedObjectGoesWithItsVersionsButANamespaceStays(t *testing.T) {
	s := newScene(t, proxyAddon)
	s.setManifests("proxy", proxy+account+"---\n{apiVersion: v1, kind: Namespace, metadata: {name: sys}}")
	s.keep()
	s.setManifests("proxy", strings.Replace(proxy, "proxy-", "renamed-", 1))
	s.addMachine(newVersion)
	s.keep()
	s.has("proxy-v1-33-2 renamed-v1-33-2 renamed-v1-34-0 shared sys")
	s.deleteMachine(oldVersion)
	s.keep()
	s.has("renamed-v1-34-0 sys")
}

func TestASharedObjectOutlivesItsVersionWhileTheNextIsRefused(t *testing.T) {
	s := newScene(t, dnsAddon)
	s.setManifests("dns", dns+account)
	s.keep()
	s.addMachine(newVersion)
	s.deleteMachine(oldVersion)
	s.keep("v1.34.0: " + noTag)
	s.has("shared")
}

func TestNothingIsRemoved(t *testing.T) {
	for name, change := range map[string]func(*scene){
		"without a gate": func(s *scene) { s.gates = nil },
		"of an add-on that is no longer listed": func(s *scene) {
			s.setManifests("dns", strings.Replace(account, "shared", "refused", 1))
			s.gates = nil
			s.addGate("g", v1alpha1.ModeEnforce, dnsAddon)
		},
		"that someone has taken over": func(s *scene) {
			set := s.daemonSet("proxy-v1-33-2")
			delete(set.Labels, v1alpha1.AddonLabel)
			s.must(s.workload.Update(s.t.Context(), set))
		},
		"before the Machines have arrived": func(s *scene) { s.deleteMachine(newVersion); s.requested = []string{newVersion} },
		"while Cluster API is paused": func(s *scene) {
			s.cluster.Spec.Paused = new(true)
			s.must(s.management.Update(s.t.Context(), s.cluster))
		},
		"of an unreachable cluster": func(s *scene) { s.down = true },
	} {
		t.Run(name, func(t *testing.T) {
			s := upgraded(t, proxyAddon)
			change(s)
			s.keeper.Keep(t.Context(), s.target())
			s.has(bothProxies)
		})
	}
}

func TestAStaleCacheRemovesNothing(t *testing.T) {
	s := upgraded(t, proxyAddon)
	stale := s.target()
	s.addMachine(oldVersion)
	s.keeper.Keep(t.Context(), stale)
	s.has(bothProxies)
}
