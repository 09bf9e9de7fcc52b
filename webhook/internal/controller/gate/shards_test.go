package gate

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
	"github.com/rollout-gate/rollout-gate/webhook/internal/scope"
)

func TestShardsAgreeOnWhoRefusesAURL(t *testing.T) {
	const url, byA, byB = "https://inventory.example", "with --watch-filter=a: ", "with --watch-filter=b: "
	var fleet inventory.Fleet
	for _, name := range []string{"a", "b"} {
		fleet.Clusters = append(fleet.Clusters, &inventory.Cluster{Cluster: &clusterv1.Cluster{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{clusterv1.WatchLabel: name}},
		}})
	}
	for name, c := range map[string]struct {
		allowing, only, stored string
		edited                 bool
		want                   string
	}{
		"both allow it":                           {allowing: "ab"},
		"one refuses":                             {allowing: "a", want: byB},
		"both refuse, and the first stays":        {want: byA},
		"one refuses that has nothing to call":    {allowing: "a", only: "a"},
		"the refuser's Cluster has left the gate": {allowing: "a", only: "a", stored: byB},
		"one has come to allow it":                {allowing: "ab", stored: byB},
		"that uncovers the other's refusal":       {allowing: "b", stored: byB, want: byA},
		"a refusal is of an earlier spec":         {stored: byB, edited: true, want: byA},
	} {
		gate := &v1alpha1.RolloutGate{Spec: v1alpha1.RolloutGateSpec{
			ClusterName: c.only, AfterCreate: []v1alpha1.Step{{Name: "ask", HTTP: &v1alpha1.HTTPStep{Endpoint: v1alpha1.Endpoint{URL: url}}}},
		}}
		if c.only == "" {
			gate.Spec.ClusterSelector = &metav1.LabelSelector{}
		}
		if c.edited {
			gate.Generation++
		}
		gate.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ReadyCondition, Message: c.stored}}
		ready := &gate.Status.Conditions[0]

		for turn, shard := range []string{"a", "b", "a", "b", "a"} {
			r := &reconciler{scope: scope.Scope{WatchFilter: shard}}
			if strings.Contains(c.allowing, shard) {
				if err := r.allowed.Set(url); err != nil {
					t.Fatal(err)
				}
			}
			ready.Message, ready.ObservedGeneration = r.refusedURLs(gate, fleet), gate.Generation
			if signature, _, _ := strings.Cut(ready.Message, "spec."); turn >= 2 && signature != c.want {
				t.Errorf("%s: in turn %d, %s writes %q, want %q", name, turn, shard, ready.Message, c.want)
			}
		}
	}
}
