package daemons

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
)

// The in-memory API assigns no UIDs, so these objects bring their own.

func newDaemonSet(name string) *appsv1.DaemonSet {
	labels := map[string]string{Label: name}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: name, UID: uuid.NewUUID(), Labels: labels},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec: corev1.PodSpec{
					Containers:  []corev1.Container{{Name: name, Image: "example.com/" + name}},
					Tolerations: []corev1.Toleration{{Operator: corev1.TolerationOpExists}},
				},
			},
		},
	}
}

func newPod(set *appsv1.DaemonSet, node string, broken bool) *corev1.Pod {
	template := set.Spec.Template.DeepCopy()
	template.Spec.NodeName = node
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       set.Namespace,
			Name:            set.Name + "-" + node,
			UID:             uuid.NewUUID(),
			Labels:          template.Labels,
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))},
		},
		Spec:   template.Spec,
		Status: podStatus(set.Name, broken),
	}
}

func podStatus(container string, broken bool) corev1.PodStatus {
	ready := corev1.PodCondition{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}
	status := corev1.ContainerStatus{Name: container, Ready: !broken}
	if broken {
		ready.Status, ready.Reason = corev1.ConditionFalse, "ContainersNotReady"
		status.RestartCount = 3
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff", Message: "back-off restarting failed container " + container}
	} else {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: metav1.Now()}
	}
	return corev1.PodStatus{Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{ready}, ContainerStatuses: []corev1.ContainerStatus{status}}
}

// Ready reports whether a Pod's Ready condition is true.
func Ready(pod *corev1.Pod) bool {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodReady {
			return condition.Status == corev1.ConditionTrue
		}
	}
	return false
}
