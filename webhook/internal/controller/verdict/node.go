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
	"github.com/rollout-gate/rollout-gate/webhook/internal/announce"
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
func (s *ownerScope) cordon(m model.Machine, memory *steps.Memory, verdict *v1alpha1.StepsVerdict, needsOpenNode bool) gate.Cordon {
	if verdict != nil {
		m.Verdict = model.VerdictOf(verdict)
	}
	// The rollout controller notes only a moment later that a Machine which has passed is serving.
	m.Served = m.Served || memory.Passed
	switch want := s.rollout.Cordon(m); {
	case want == gate.KeepCordon && !memory.Labelled:
		return gate.LiftCordon // There is none to keep.
	case needsOpenNode && !s.rollout.Leaving(m):
		return gate.LiftCordon
	case want == gate.SetCordon && verdict == nil:
		return gate.KeepCordon // Only a run of the steps tells whether they need an open Node.
	default:
		return want
	}
}

// stampNode writes on the Node which steps wait for an outside agent, whether scalers must keep the Node, and our cordon.
// It returns the verdict to publish. That is the given one, unless the Machine would pass on a cordon that its steps didn't see.
func (r *reconciler) stampNode(ctx context.Context, s *ownerScope, m model.Machine, target steps.Target, verdict *v1alpha1.StepsVerdict, needsOpenNode bool) *v1alpha1.StepsVerdict {
	memory := target.Memory
	want := steps.NodeStamp{Kept: m.Node != "" && s.keepsNode(m, target, verdict), Labels: memory.NodeLabels(), Cordon: s.cordon(m, memory, verdict, needsOpenNode)}
	if want.Cordon == gate.SetCordon && !memory.Labelled {
		// A cordon that the Machine doesn't tell of would never be lifted. Storing the memory brings the next check, which cordons.
		want.Cordon = gate.KeepCordon
	}
	memory.Labelled = memory.Labelled || want.Any()
	if !memory.Labelled || m.Node == "" || s.rollout.Owner.CAPIPaused && want.Any() {
		return verdict
	}
	before, after, err := r.patchNode(ctx, s.visit.workload(), target.Machine, want)
	why := errOthersCordon
	if client.IgnoreNotFound(err) == nil {
		memory.Labelled = want.Any()
		memory.NoteCordon(steps.HasOurCordon(after))
		r.announceCordon(ctx, s, m, before, after)
	} else {
		ctrl.LoggerFrom(ctx).V(1).Info("Can't mark the Node", "Node", m.Node, "cause", err)
		s.visit.checkAgainIn(retrySoon)
		if before.Name == "" {
			// The read failed. The steps saw this Node in the cache, and if that fails now too, they haven't passed.
			_ = s.visit.workload().Cached.Get(ctx, client.ObjectKey{Name: m.Node}, before)
		}
		after, why = before, steps.Stable(err)
	}
	if !steps.HasOurCordon(before) || !after.Spec.Unschedulable || !model.VerdictOf(verdict).Passes() {
		return verdict
	}
	return &v1alpha1.StepsVerdict{
		Status: metav1.ConditionUnknown, Reason: v1alpha1.StepUnknownReason,
		Message: wording.OneLine(fmt.Sprintf("the steps pass, but the Node can't be uncordoned: %v", why)),
	}
}

var (
	errDeleting     = errors.New("the Machine is being deleted")
	errOthersCordon = errors.New("someone else has cordoned it too")
)

// patchNode writes the stamp on the Machine's Node if that differs. It returns the Node before and after, or empty ones.
func (r *reconciler) patchNode(ctx context.Context, cluster steps.Workload, machine *clusterv1.Machine, want steps.NodeStamp) (before, after *corev1.Node, err error) {
	before, key := &corev1.Node{}, client.ObjectKey{Name: machine.Status.NodeRef.Name}
	if cluster.Live == nil {
		return before, before, steps.ErrUnreachable
	}
	// The last look is a live one, since the cache may not show the last stamp yet.
	// So is the look before an uncordon, since the cache doesn't keep who wrote the cordon.
	if want.Any() {
		err = cluster.Cached.Get(ctx, key, before)
	}
	if err == nil && (!want.Any() || want.Cordon == gate.LiftCordon && steps.HasOurCordon(before)) {
		before = &corev1.Node{}
		err = cluster.Live.Get(ctx, key, before)
	}
	if err != nil {
		return before, before, err
	}
	after, differs := want.On(before)
	if !differs {
		return before, before, nil
	}
	// This read fails for a server that outlives an uninstall, which would otherwise put its stamp back.
	latest := &clusterv1.Machine{}
	if err := r.live.Get(ctx, client.ObjectKeyFromObject(machine), latest); err != nil {
		return before, before, err
	}
	// A drain writes nothing on a Node that is cordoned already, and the cache may not show the deletion yet.
	if latest.DeletionTimestamp != nil && after.Spec.Unschedulable != before.Spec.Unschedulable {
		return before, before, errDeleting
	}
	if err := cluster.Live.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return before, before, err
	}
	return before, after, nil
}

// announceCordon tells of a cordon that the server has just set or lifted.
func (r *reconciler) announceCordon(ctx context.Context, s *ownerScope, m model.Machine, before, after *corev1.Node) {
	switch {
	case before.Spec.Unschedulable == after.Spec.Unschedulable:
	case after.Spec.Unschedulable:
		announce.Apart(ctx, r.recorder, s.steps.Object(m), corev1.EventTypeWarning, "NodeCordoned", "Cordon",
			fmt.Sprintf("Cordoned Node %s to keep Pods off: it fails, and %s has all its replicas serving without it", m.Node, s.rollout.Owner.Name))
	default:
		announce.Apart(ctx, r.recorder, s.steps.Object(m), corev1.EventTypeNormal, "NodeUncordoned", "Uncordon", "Uncordoned Node "+m.Node)
	}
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
