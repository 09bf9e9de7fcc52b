//go:build node

package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// rollout replaces the pool's one Machine.
type rollout struct {
	story
	old, replacement string
}

func (s story) workers() *fixture.Owner { return s.fixture.Owner(pool) }

func (s story) workerNames() []string {
	s.t.Helper()
	machines, err := s.workers().Machines(s.t.Context())
	s.must(err)
	return machines.Living().Names()
}

// changeImage changes the pool's image under a gate that lasts until the chapter ends.
func (s story) changeImage(image string, gate client.Object) {
	s.t.Helper()
	s.must(s.lab.Client.Create(s.t.Context(), gate))
	s.t.Cleanup(func() { s.must(s.lab.Client.Delete(context.Background(), gate)) })
	s.eventually("the gate guards the pool", s.workers().Guarded)
	s.must(s.workers().SetImage(s.t.Context(), image))
}

func (s story) waitReplacement() rollout {
	s.t.Helper()
	r := rollout{story: s}
	s.eventually("the pool has a replacement", func(ctx context.Context) error {
		machines, err := s.workers().Machines(ctx)
		if err != nil || len(machines) != 2 {
			return errors.Join(fmt.Errorf("it has %v", machines.Names()), err)
		}
		r.old, r.replacement = machines[0].Name, machines[1].Name
		return nil
	})
	return r
}

func (r rollout) finish() {
	r.t.Helper()
	r.eventually("the pool is rolled out", r.workers().RolledOut)
	r.waitReplicas()
	r.waitNoAlert()
}

func (r rollout) wantHeld() {
	r.t.Helper()
	if living := r.workerNames(); !slices.Equal(living, []string{r.old, r.replacement}) {
		r.t.Fatalf("the pool has %v, want %s and %s", living, r.old, r.replacement)
	}
}

// waitVerdict waits until the replacement's verdict has a reason, and a message with each text.
func (r rollout) waitVerdict(reason string, texts ...string) (verdict *metav1.Condition) {
	r.t.Helper()
	r.eventually(fmt.Sprintf("the verdict is %s %q", reason, texts), func(ctx context.Context) error {
		machine := &clusterv1.Machine{}
		if err := r.lab.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: r.replacement}, machine); err != nil {
			return err
		}
		if verdict = meta.FindStatusCondition(machine.Status.Conditions, v1alpha1.PassedCondition); verdict == nil || verdict.Reason != reason {
			return fmt.Errorf("it is %v", verdict)
		}
		return contains(verdict.Message, texts...)
	})
	r.t.Log(verdict.Message)
	return verdict
}

// waitApproval waits until every step before the last has passed.
func (r rollout) waitApproval() {
	r.t.Helper()
	r.waitVerdict(v1alpha1.StepWaitingReason, "inspect: ")
}

// waitAgent waits until the container of testdata/agent.yaml on the replacement is in a state.
func (r rollout) waitAgent(state string, isIn func(corev1.ContainerStatus) bool) {
	r.t.Helper()
	r.eventually("the agent "+state, func(ctx context.Context) error {
		var pods corev1.PodList
		if err := r.lab.Client.List(ctx, &pods, client.MatchingLabels{"app": "agent"}, client.MatchingFields{"spec.nodeName": r.replacement}); err != nil {
			return err
		}
		for _, pod := range pods.Items {
			if slices.ContainsFunc(pod.Status.ContainerStatuses, isIn) {
				return nil
			}
		}
		return errors.New("it is in another state")
	})
}

func (r rollout) writeHostFile(name, content string) {
	r.t.Helper()
	r.must(os.WriteFile(filepath.Join(r.provider.hostDir(r.replacement), name), []byte(content), 0o644))
}
