package verdict

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/gate"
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

// cordon decides on the Node's cordon by the verdict that is about to be published, or with nil by the last one.
func (s *ownerScope) cordon(m model.Machine, memory *steps.Memory, verdict *v1alpha1.StepsVerdict) gate.Cordon {
	if verdict != nil {
		m.Verdict = model.VerdictOf(verdict)
	}
	// The rollout controller notes only a moment later that a Machine which has passed is serving.
	m.Served = m.Served || memory.Passed
	want := s.rollout.Cordon(m)
	switch {
	case want == gate.KeepCordon && !memory.Labelled:
		return gate.LiftCordon // There is none to keep.
	case want != gate.LiftCordon && !s.rollout.Leaving(m) && steps.NeedsOpenNode(s.steps.Steps, m.Verdict.Step, memory):
		return gate.LiftCordon
	default:
		return want
	}
}

// stampNode writes on the Node which steps wait for an outside agent, whether scalers must keep the Node, and our cordon.
// It returns the verdict to publish. That is the given one, unless the Machine would pass with our cordon still on its Node.
func (r *reconciler) stampNode(ctx context.Context, s *ownerScope, m model.Machine, target steps.Target, verdict *v1alpha1.StepsVerdict) *v1alpha1.StepsVerdict {
	memory := target.Memory
	want := steps.NodeStamp{Kept: m.Node != "" && s.keepsNode(m, target, verdict), Labels: memory.NodeLabels(), Cordon: s.cordon(m, memory, verdict)}
	if want.Cordon == gate.SetCordon && !memory.Labelled {
		// A cordon that the Machine doesn't tell of would never be lifted. Storing the memory brings the next check, which cordons.
		want.Cordon = gate.KeepCordon
	}
	memory.Labelled = memory.Labelled || want.Any()
	if !memory.Labelled || m.Node == "" || s.rollout.Owner.CAPIPaused && want.Any() {
		return verdict
	}
	node := &corev1.Node{}
	err := r.patchNode(ctx, s.visit.workload(), target.Machine, node, want)
	if client.IgnoreNotFound(err) == nil {
		memory.Labelled = want.Any()
		return verdict
	}
	ctrl.LoggerFrom(ctx).V(1).Info("Can't mark the Node", "Node", m.Node, "cause", err)
	s.visit.checkAgainIn(retrySoon)
	if node.Name == "" {
		// The read failed. The steps saw this Node in the cache, and if that fails now too, they haven't passed.
		_ = s.visit.workload().Cached.Get(ctx, client.ObjectKey{Name: m.Node}, node)
	}
	if steps.HasOurCordon(node) && model.VerdictOf(verdict).Passes() {
		return &v1alpha1.StepsVerdict{
			Status: metav1.ConditionUnknown, Reason: v1alpha1.StepUnknownReason,
			Message: wording.OneLine(fmt.Sprintf("the steps pass, but the Node can't be uncordoned: %v", steps.Stable(err))),
		}
	}
	return verdict
}

var errDeleting = errors.New("the Machine is being deleted")

// patchNode reads the Machine's Node into node, and writes the stamp if that differs.
func (r *reconciler) patchNode(ctx context.Context, cluster steps.Workload, machine *clusterv1.Machine, node *corev1.Node, want steps.NodeStamp) error {
	if cluster.Live == nil {
		return steps.ErrUnreachable
	}
	reader := cluster.Cached
	if !want.Any() {
		reader = cluster.Live // This is the last look, and the cache may not show the last stamp yet.
	}
	if err := reader.Get(ctx, client.ObjectKey{Name: machine.Status.NodeRef.Name}, node); err != nil {
		return err
	}
	stamped, differs := want.On(node)
	if !differs {
		return nil
	}
	turns := stamped.Spec.Unschedulable != node.Spec.Unschedulable
	if turns {
		// A drain writes nothing on a Node that is cordoned already, and the cache may not show the deletion yet.
		// The read also fails for a server that outlives an uninstall, which would otherwise put its cordon back.
		latest := &clusterv1.Machine{}
		if err := r.live.Get(ctx, client.ObjectKeyFromObject(machine), latest); err != nil {
			return err
		}
		if latest.DeletionTimestamp != nil {
			return errDeleting
		}
	}
	if err := cluster.Live.Patch(ctx, stamped, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})); err != nil {
		return err
	}
	if turns {
		ctrl.LoggerFrom(ctx).Info("Changed the Node's cordon", "Node", node.Name, "unschedulable", stamped.Spec.Unschedulable)
	}
	return nil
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
