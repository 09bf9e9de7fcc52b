package verdicts

import (
	"context"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

// labelNode makes the Node's labels say which steps wait for an outside agent.
func (c *machineCheck) labelNode(ctx context.Context) {
	memory := c.target.Memory
	want := memory.NodeLabels()
	memory.Labelled = memory.Labelled || len(want) > 0
	if !memory.Labelled || c.m.Node == "" || c.rollout.Owner.CAPIPaused && len(want) > 0 {
		return
	}
	if err := c.setWaitingLabels(ctx, want); client.IgnoreNotFound(err) != nil {
		ctrl.LoggerFrom(ctx).V(1).Info("Can't label the Node", "Node", c.m.Node, "cause", err)
		c.checkAgainIn(retrySoon)
		return
	}
	memory.Labelled = len(want) > 0
}

func (c *machineCheck) setWaitingLabels(ctx context.Context, want map[string]string) error {
	if c.workload().Live == nil {
		return steps.ErrUnreachable
	}
	reader := c.workload().Cached
	if len(want) == 0 {
		reader = c.workload().Live // This is the last look, and the cache may not show the last label yet.
	}
	node := &corev1.Node{}
	if err := reader.Get(ctx, client.ObjectKey{Name: c.m.Node}, node); err != nil {
		return err
	}
	changed := node.DeepCopy()
	maps.DeleteFunc(changed.Labels, func(key, _ string) bool { return strings.HasPrefix(key, v1alpha1.WaitingLabelPrefix) })
	for key, value := range want {
		metav1.SetMetaDataLabel(&changed.ObjectMeta, key, value)
	}
	if maps.Equal(node.Labels, changed.Labels) {
		return nil
	}
	return c.workload().Live.Patch(ctx, changed, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{}))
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
