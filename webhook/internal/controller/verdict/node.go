package verdict

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// keepsNode reports whether scalers must leave a Machine's Node alone: it is a worker that the rollout waits for.
// The verdict is the one that is about to be published, or nil.
func (s *ownerScope) keepsNode(m model.Machine, target steps.Target, verdict *v1alpha1.StepsVerdict) bool {
	if !target.Replacing || !s.rollout.Policy.Enforcing() || s.rollout.Owner.ControlPlane {
		return false
	}
	if verdict != nil {
		return verdict.Status != metav1.ConditionTrue
	}
	return !s.rollout.Passing(m)
}

// stampNode writes on the Node which steps wait for an outside agent, and whether scalers must keep the Node.
func (s *ownerScope) stampNode(ctx context.Context, m model.Machine, memory *steps.Memory, kept bool) {
	want := steps.NodeStamp{Labels: memory.NodeLabels(), Kept: kept && m.Node != ""}
	memory.Labelled = memory.Labelled || want.Any()
	if !memory.Labelled || m.Node == "" || s.rollout.Owner.CAPIPaused && want.Any() {
		return
	}
	err := patchNode(ctx, s.visit.workload(), m.Node, want)
	if client.IgnoreNotFound(err) != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("Can't mark the Node", "Node", m.Node, "cause", err)
		s.visit.checkAgainIn(retrySoon)
		return
	}
	memory.Labelled = want.Any()
}

func patchNode(ctx context.Context, cluster steps.Workload, name string, want steps.NodeStamp) error {
	if cluster.Live == nil {
		return steps.ErrUnreachable
	}
	reader := cluster.Cached
	if !want.Any() {
		reader = cluster.Live // This is the last look, and the cache may not show the last stamp yet.
	}
	node := &corev1.Node{}
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, node); err != nil {
		return err
	}
	stamped, differs := want.On(node)
	if !differs {
		return nil
	}
	return cluster.Live.Patch(ctx, stamped, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
}

// noteAutoscaler copies the autoscaler's taint from the Node to the Machine, where the webhook can see it.
func (s *ownerScope) noteAutoscaler(ctx context.Context, m model.Machine, machine *clusterv1.Machine) {
	if m.Node == "" || !s.inRollout && !metav1.HasAnnotation(machine.ObjectMeta, v1alpha1.AutoscalerRemovingAnnotation) {
		return
	}
	node := &corev1.Node{}
	switch err := s.visit.workload().Cached.Get(ctx, client.ObjectKey{Name: m.Node}, node); {
	case client.IgnoreNotFound(err) != nil:
		s.visit.checkAgainIn(retrySoon)
	case slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == steps.AutoscalerTaint }):
		metav1.SetMetaDataAnnotation(&machine.ObjectMeta, v1alpha1.AutoscalerRemovingAnnotation, "true")
	default:
		delete(machine.Annotations, v1alpha1.AutoscalerRemovingAnnotation)
	}
}
