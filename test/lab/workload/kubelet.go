package workload

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

// tendNodes does what kubelets do and kwok doesn't, and removes the Nodes of machines that are gone.
func (p *provider) tendNodes(ctx context.Context) error {
	var nodes corev1.NodeList
	var pods corev1.PodList
	errs := []error{p.workload.List(ctx, &nodes), p.workload.List(ctx, &pods)}
	for _, node := range nodes.Items {
		if err := p.management.Get(ctx, client.ObjectKey{Namespace: p.cluster.Namespace, Name: node.Name}, &infrav1.DevMachine{}); apierrors.IsNotFound(err) {
			errs = append(errs, client.IgnoreNotFound(p.workload.Delete(ctx, &node)))
			continue
		}
		host := p.hosts.Of(&node)
		errs = append(errs, p.offerResources(ctx, &node, host), p.registerDrivers(ctx, &node, host))
		for _, pod := range pods.Items {
			if pod.Spec.NodeName == node.Name {
				errs = append(errs, p.sealFate(ctx, &pod, host))
			}
		}
	}
	return errors.Join(errs...)
}

func (p *provider) offerResources(ctx context.Context, node *corev1.Node, host Host) error {
	if equality.Semantic.DeepEqual(node.Status.Allocatable, host.Allocatable) {
		return nil
	}
	patch := client.MergeFrom(node.DeepCopy())
	node.Status.Capacity, node.Status.Allocatable = host.Allocatable, host.Allocatable
	return p.workload.Status().Patch(ctx, node, patch)
}

func (p *provider) registerDrivers(ctx context.Context, node *corev1.Node, host Host) error {
	csiNode := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}}
	_, err := controllerutil.CreateOrUpdate(ctx, p.workload, csiNode, func() error {
		csiNode.Spec.Drivers = nil
		for _, driver := range sets.List(host.Drivers) {
			csiNode.Spec.Drivers = append(csiNode.Spec.Drivers, storagev1.CSINodeDriver{Name: driver, NodeID: node.Name})
		}
		return controllerutil.SetOwnerReference(node, csiNode, p.workload.Scheme())
	})
	return client.IgnoreAlreadyExists(err)
}

func (p *provider) sealFate(ctx context.Context, pod *corev1.Pod, host Host) error {
	fate := string(host.fateOf(pod))
	if pod.Annotations[fateAnnotation] == fate {
		return nil
	}
	patch := client.MergeFrom(pod.DeepCopy())
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, fateAnnotation, fate)
	return client.IgnoreNotFound(p.workload.Patch(ctx, pod, patch))
}

// configz answers as a kubelet with this configuration does.
func configz(config map[string]any) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /configz", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(map[string]any{"kubeletconfig": config}) // The caller notices a broken reply.
	})
	return mux
}
