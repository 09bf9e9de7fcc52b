package workload

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	bootstrapv1 "sigs.k8s.io/cluster-api/api/bootstrap/kubeadm/v1beta2"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/test/lab/daemons"
)

const controlPlaneRole = "node-role.kubernetes.io/control-plane"

// bootMachines does for each new Machine what its kubeadm would.
func (p *provider) bootMachines(ctx context.Context) error {
	var machines clusterv1.MachineList
	errs := []error{p.management.List(ctx, &machines)}
	for _, machine := range machines.Items {
		infra := &infrav1.DevMachine{}
		if err := p.management.Get(ctx, client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.InfrastructureRef.Name}, infra); err != nil {
			errs = append(errs, client.IgnoreNotFound(err))
			continue
		}
		if machine.DeletionTimestamp == nil && machine.Spec.Bootstrap.DataSecretName != nil && !ptr.Deref(infra.Status.Initialization.Provisioned, false) {
			errs = append(errs, p.boot(ctx, &machine, infra))
		}
	}
	return errors.Join(errs...)
}

func (p *provider) boot(ctx context.Context, machine *clusterv1.Machine, infra *infrav1.DevMachine) error {
	node := p.newNode(machine, infra.Annotations[daemons.ImageAnnotation])
	if err := p.workload.Create(ctx, node); client.IgnoreAlreadyExists(err) != nil {
		return err
	}
	if isControlPlane(machine) {
		if err := errors.Join(p.createStaticPods(ctx, node.Name), p.noteCertificateExpiry(ctx, machine)); err != nil {
			return err
		}
	}
	patch := client.MergeFrom(infra.DeepCopy())
	infra.Spec.ProviderID = node.Spec.ProviderID
	if err := p.management.Patch(ctx, infra, patch); err != nil {
		return err
	}
	return p.reportProvisioned(ctx, infra)
}

func isControlPlane(machine *clusterv1.Machine) bool {
	return metav1.HasLabel(machine.ObjectMeta, clusterv1.MachineControlPlaneLabel)
}

func (p *provider) newNode(machine *clusterv1.Machine, image string) *corev1.Node {
	name := machine.Name
	host := p.hosts.of(image, name)
	taint := clusterv1.NodeUninitializedTaint
	if isControlPlane(machine) {
		host.Labels[controlPlaneRole], host.Labels[corev1.LabelNodeExcludeBalancers] = "", ""
		taint = corev1.Taint{Key: controlPlaneRole, Effect: corev1.TaintEffectNoSchedule}
	}
	address := p.network.addKubelet(func() map[string]any { return p.hosts.of(image, name).KubeletConfig })
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: host.Labels},
		Spec:       corev1.NodeSpec{ProviderID: "lab://" + name, Taints: append(host.Taints, taint)},
		Status: corev1.NodeStatus{
			Capacity: host.Allocatable, Allocatable: host.Allocatable,
			Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}},
			NodeInfo:  corev1.NodeSystemInfo{OSImage: image, KubeletVersion: machine.Spec.Version},
		},
	}
}

func (p *provider) createStaticPods(ctx context.Context, node string) error {
	var errs []error
	for _, component := range []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler"} {
		errs = append(errs, client.IgnoreAlreadyExists(p.workload.Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: metav1.NamespaceSystem, Name: component + "-" + node,
				Labels:      map[string]string{"component": component, "tier": "control-plane"},
				Annotations: map[string]string{corev1.MirrorPodAnnotationKey: component},
			},
			Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: component, Image: "example.com/" + component}}},
		})))
	}
	return errors.Join(errs...)
}

// noteCertificateExpiry saves the control plane a port-forward to the Node's API server, which doesn't exist.
func (p *provider) noteCertificateExpiry(ctx context.Context, machine *clusterv1.Machine) error {
	config := &bootstrapv1.KubeadmConfig{ObjectMeta: metav1.ObjectMeta{Namespace: machine.Namespace, Name: machine.Spec.Bootstrap.ConfigRef.Name}}
	patch := client.MergeFrom(config.DeepCopy())
	metav1.SetMetaDataAnnotation(&config.ObjectMeta, clusterv1.MachineCertificatesExpiryDateAnnotation, time.Now().AddDate(1, 0, 0).Format(time.RFC3339))
	return p.management.Patch(ctx, config, patch)
}
