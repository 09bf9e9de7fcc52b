package steps

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

type approval struct{ *v1alpha1.ApprovalStep }

func (approval) acts() bool { return true }

func (approval) validate(Phase, *field.Path) field.ErrorList { return nil }

func (a approval) check(_ context.Context, r *run) result {
	if key := r.step.approvedAnnotation(); metav1.HasAnnotation(r.Machine.ObjectMeta, key) {
		r.record.Approval = key
		return holds()
	}
	what := "not approved yet"
	if a.Message != "" {
		what += " (" + a.Message + ")"
	}
	res := failed("%s; run: kubectl rollout-gate approve %s --step %s -n %s", what, r.Machine.Name, r.step.Name, r.Machine.Namespace)
	res.awaitsAgent = true
	return res
}
