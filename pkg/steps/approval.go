package steps

import (
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/internal/wording"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

type approval struct{ *v1alpha1.ApprovalStep }

func (approval) acts() bool { return true }

func (approval) validate(Phase, *field.Path) field.ErrorList { return nil }

func (a approval) check(_ context.Context, r *run) result {
	if r.Upgrade != nil {
		return a.checkVersion(r)
	}
	if r.step.OncePerRollout() {
		return a.checkRollout(r)
	}
	if key := r.step.approvedAnnotation(); metav1.HasAnnotation(r.Machine.ObjectMeta, key) {
		r.progress.Approval = key
		return passes()
	}
	res := waiting("%s; run: kubectl rollout-gate approve %s --step %s -n %s", a.request(), r.Machine.Name, r.step.Name, r.Machine.Namespace)
	res.awaitsAgent = true
	return res
}

func (a approval) checkRollout(r *run) result {
	if r.step.ApprovedIn(r.Owner, r.progress.Rollout) {
		return passes()
	}
	res := waiting("%s; run: kubectl rollout-gate approve %s %s --step %s -n %s",
		a.request(), r.Cluster.Name, wording.Owner(r.Owner.Kind, r.Owner.Name), r.step.Name, r.Cluster.Namespace)
	res.awaitsAgent = true
	return res
}

// ApprovedIn reports whether an owner's annotations approve the step for the rollout with this number.
func (s Step) ApprovedIn(owner model.Owner, rollout int64) bool {
	return slices.ContainsFunc(owner.Approvals, func(a model.Approval) bool { return a.Rollout == rollout && s.answersTo(a.Step) })
}

func (a approval) checkVersion(r *run) result {
	key, version := r.step.approvedAnnotation(), r.Upgrade.Version
	if !approves(r.Cluster, key, version) {
		return waiting("%s; run: kubectl rollout-gate approve %s --step %s --version %s -n %s", a.request(), r.Cluster.Name, r.step.Name, version, r.Cluster.Namespace)
	}
	// Only an approval with validFor is removed with its request. Any other stays, since a request may lapse before its window opens.
	if r.step.Spec.ValidFor != nil {
		r.progress.Approval, r.progress.Approved = key, version
	}
	return passes()
}

func (a approval) request() string {
	if a.Message == "" {
		return "needs approval"
	}
	return "needs approval (" + a.Message + ")"
}

// approves reads an annotation whose value is "<version>" or "<version>: <reason>".
func approves(cluster *clusterv1.Cluster, key, version string) bool {
	named, _, _ := strings.Cut(cluster.Annotations[key], ":")
	return named != "" && names.Version(named) == names.Version(version)
}
