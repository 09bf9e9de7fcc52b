package verdict

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// markNode makes the Node say which steps wait for an outside agent, and keeps scalers off it if it is to be kept.
func (c *machineCheck) markNode(ctx context.Context, kept bool) {
	memory := c.target.Memory
	want := steps.NodeStamp{Labels: memory.NodeLabels(), Kept: kept && c.m.Node != ""}
	memory.Labelled = memory.Labelled || want.Any()
	if !memory.Labelled || c.m.Node == "" || c.rollout.Owner.CAPIPaused && want.Any() {
		return
	}
	if err := c.setNodeStamp(ctx, want); client.IgnoreNotFound(err) != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("Can't mark the Node", "Node", c.m.Node, "cause", err)
		c.checkAgainIn(retrySoon)
		return
	}
	memory.Labelled = want.Any()
}

func (c *machineCheck) setNodeStamp(ctx context.Context, want steps.NodeStamp) error {
	if c.workload().Live == nil {
		return steps.ErrUnreachable
	}
	reader := c.workload().Cached
	if !want.Any() {
		reader = c.workload().Live // This is the last look, and the cache may not show the last mark yet.
	}
	node := &corev1.Node{}
	if err := reader.Get(ctx, client.ObjectKey{Name: c.m.Node}, node); err != nil {
		return err
	}
	marked, differs := want.On(node)
	if !differs {
		return nil
	}
	return c.workload().Live.Patch(ctx, marked, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
}

// markAutoscaler copies the autoscaler's taint to the Machine, where the webhook can see it.
func (c *machineCheck) markAutoscaler(ctx context.Context) {
	machine := &c.target.Machine.ObjectMeta
	if c.m.Node == "" || !c.inRollout && !metav1.HasAnnotation(*machine, v1alpha1.AutoscalerRemovingAnnotation) {
		return
	}
	node := &corev1.Node{}
	switch err := c.workload().Cached.Get(ctx, client.ObjectKey{Name: c.m.Node}, node); {
	case client.IgnoreNotFound(err) != nil:
		c.checkAgainIn(retrySoon)
	case slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == steps.AutoscalerTaint }):
		metav1.SetMetaDataAnnotation(machine, v1alpha1.AutoscalerRemovingAnnotation, "true")
	default:
		delete(machine.Annotations, v1alpha1.AutoscalerRemovingAnnotation)
	}
}
