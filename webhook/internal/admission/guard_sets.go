package admission

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// +kubebuilder:webhook:name=guard-set.rollout-gate.io,path=/guard-machineset,mutating=false,failurePolicy=fail,groups=cluster.x-k8s.io,versions=v1beta2,resources=machinesets,verbs=update,matchPolicy=Equivalent,sideEffects=None,timeoutSeconds=10,admissionReviewVersions=v1,serviceName=rollout-gate,serviceNamespace=rollout-gate-system

// admitLowering admits every lowering of a MachineSet by a rollout, since the guard decides on the deletions that follow.
// The webhook exists so that the lowering fails while no server answers. Without it, a set that was lowered from 3 to 2 in an
// outage could delete a Machine that still looks up to date: before the Machine's condition catches up, or after a rollback.
func admitLowering(context.Context, admission.Request) admission.Response {
	return admission.Allowed("")
}
