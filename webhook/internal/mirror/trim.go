package mirror

import (
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	controlplanev1 "sigs.k8s.io/cluster-api/api/controlplane/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// readConditions are those of a Machine that package model reads.
var readConditions = []string{
	v1alpha1.PassedCondition,
	clusterv1.MachineUpToDateCondition,
	clusterv1.MachineNodeReadyCondition,
	clusterv1.MachineHealthCheckSucceededCondition,
	clusterv1.MachineOwnerRemediatedCondition,
	controlplanev1.KubeadmControlPlaneMachineAPIServerPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineControllerManagerPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineSchedulerPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineEtcdPodHealthyCondition,
	controlplanev1.KubeadmControlPlaneMachineEtcdMemberHealthyCondition,
}

// trim drops what the server doesn't read. So no list in a cached object's status may be written back whole.
func trim(in any) (any, error) {
	object, ok := in.(client.Object)
	if !ok {
		return in, nil
	}
	object.SetManagedFields(nil)
	delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
	switch o := object.(type) {
	case *clusterv1.Machine:
		trimMachine(o)
	case *clusterv1.MachineSet:
		o.Status.Conditions, o.Status.Deprecated = nil, nil
	case *clusterv1.MachineDeployment:
		o.Status.Conditions, o.Status.Deprecated = nil, nil
	case *controlplanev1.KubeadmControlPlane:
		o.Status.Conditions, o.Status.Deprecated = nil, nil
	}
	return in, nil
}

func trimMachine(m *clusterv1.Machine) {
	// The clone lets go of the room that the other conditions took.
	conditions := slices.Clone(slices.DeleteFunc(m.Status.Conditions, func(c metav1.Condition) bool { return !slices.Contains(readConditions, c.Type) }))
	for i, c := range conditions {
		conditions[i].Type, conditions[i].Reason = shared(c.Type), shared(c.Reason)
	}
	m.Status = clusterv1.MachineStatus{NodeRef: m.Status.NodeRef, Conditions: conditions}
	m.Labels, m.Annotations = sharedMap(m.Labels), sharedMap(m.Annotations)
}

// shared returns the copy of a string that other Machines have, as most of a Machine's are the same.
func shared(s string) string { return unique.Make(s).Value() }

func sharedMap(entries map[string]string) map[string]string {
	if entries == nil {
		return nil
	}
	compact := make(map[string]string, len(entries))
	for key, value := range entries {
		compact[shared(key)] = shared(value)
	}
	return compact
}
