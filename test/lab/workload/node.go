package workload

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// heartbeats is how often a kubelet reports a Node that hasn't changed.
const heartbeats = 5 * time.Minute

func (k *kubelet) providerID() string { return "lab://" + k.node }

func (k *kubelet) register(ctx context.Context, api client.Client, host Host) error {
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: k.node}, Spec: corev1.NodeSpec{ProviderID: k.providerID()}}
	if k.machine != "" && !k.controlPlane {
		node.Spec.Taints = []corev1.Taint{clusterv1.NodeUninitializedTaint}
	}
	k.mark(node, host)
	k.describe(node, host)
	if err := api.Create(ctx, node); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	k.registered, k.heartbeat = true, time.Now()
	k.noteWritten(host)
	k.noteStatus(host)
	return nil
}

// publish writes what has changed on the Host since the last time.
func (k *kubelet) publish(ctx context.Context, api client.Client, cached *corev1.Node, host Host) error {
	was := k.published
	if !maps.Equal(host.Labels, was.Labels) || !slices.Equal(host.Taints, was.Taints) || host.Cordoned != was.Cordoned {
		node := cached.DeepCopy()
		k.mark(node, host)
		if err := api.Update(ctx, node); err != nil {
			return ignoreStale(err)
		}
		k.noteWritten(host)
		cached = node
	}
	if !maps.Equal(host.Conditions, was.Conditions) || !equality.Semantic.DeepEqual(host.Allocatable, was.Allocatable) || time.Since(k.heartbeat) > heartbeats {
		node := cached.DeepCopy()
		k.describe(node, host)
		if err := api.Status().Update(ctx, node); err != nil {
			return ignoreStale(err)
		}
		k.noteStatus(host)
		k.heartbeat = time.Now()
	}
	return errors.Join(k.publishDrivers(ctx, api, cached, host), k.publishDevices(ctx, api, cached, host), k.publishStaticPods(ctx, api, cached, host))
}

func (k *kubelet) noteWritten(host Host) {
	k.published.Labels, k.published.Taints, k.published.Cordoned = host.Labels, host.Taints, host.Cordoned
}

func (k *kubelet) noteStatus(host Host) {
	k.published.Conditions, k.published.Allocatable = host.Conditions, host.Allocatable
}

// mark applies the changes to the Host's labels, taints and cordon. So a taint that a step has lifted doesn't come back.
func (k *kubelet) mark(node *corev1.Node, host Host) {
	was := k.published
	for key := range was.Labels {
		if _, kept := host.Labels[key]; !kept {
			delete(node.Labels, key)
		}
	}
	for key, value := range host.Labels {
		if old, had := was.Labels[key]; !had || old != value {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
		}
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return slices.Contains(was.Taints, t) && !slices.Contains(host.Taints, t)
	})
	for _, taint := range host.Taints {
		if !slices.Contains(was.Taints, taint) {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	if host.Cordoned != was.Cordoned {
		node.Spec.Unschedulable = host.Cordoned
	}
}

// describe sets the Node's status, and leaves the conditions of other writers.
func (k *kubelet) describe(node *corev1.Node, host Host) {
	status, now := &node.Status, metav1.Now()
	status.Capacity, status.Allocatable = maps.Clone(host.Allocatable), maps.Clone(host.Allocatable)
	status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: k.address}}
	status.NodeInfo = corev1.NodeSystemInfo{
		OSImage: k.image, KubeletVersion: k.version, OperatingSystem: host.Labels[corev1.LabelOSStable], Architecture: host.Labels[corev1.LabelArchStable],
	}
	before := status.Conditions
	status.Conditions = slices.DeleteFunc(slices.Clone(before), func(c corev1.NodeCondition) bool {
		return k.published.Conditions[c.Type] != "" || host.Conditions[c.Type] != ""
	})
	for _, kind := range slices.Sorted(maps.Keys(host.Conditions)) {
		condition := corev1.NodeCondition{Type: kind, Status: host.Conditions[kind], LastHeartbeatTime: now, LastTransitionTime: now}
		if i := slices.IndexFunc(before, func(c corev1.NodeCondition) bool { return c.Type == kind && c.Status == condition.Status }); i >= 0 {
			condition.LastTransitionTime = before[i].LastTransitionTime
		}
		status.Conditions = append(status.Conditions, condition)
	}
}
