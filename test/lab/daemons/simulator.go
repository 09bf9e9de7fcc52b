package daemons

import (
	"context"
	"errors"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/workqueue"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	infrav1 "sigs.k8s.io/cluster-api/test/infrastructure/docker/api/v1beta2"
	inmemoryruntime "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime"
	inmemoryclient "sigs.k8s.io/cluster-api/test/infrastructure/inmemory/pkg/runtime/client"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// SetUp runs the simulator in the manager that has the in-memory workload clusters.
func SetUp(ctx context.Context, mgr ctrl.Manager, workloads inmemoryruntime.Manager) error {
	nodes, err := workloads.GetCache().GetInformer(ctx, &corev1.Node{})
	if err != nil {
		return err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("daemons").
		For(&clusterv1.Cluster{}, builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			return nodes.AddEventHandler(&nodeEvents{queue: queue})
		})).
		Complete(&simulator{management: mgr.GetClient(), workloads: workloads})
}

// nodeEvents queues a Cluster when one of its Nodes comes or goes.
type nodeEvents struct {
	queue workqueue.TypedRateLimitingInterface[ctrl.Request]
}

func (e *nodeEvents) OnCreate(cluster string, _ client.Object) { e.add(cluster) }
func (e *nodeEvents) OnDelete(cluster string, _ client.Object) { e.add(cluster) }
func (*nodeEvents) OnUpdate(_ string, _, _ client.Object)      {}
func (*nodeEvents) OnGeneric(string, client.Object)            {}

func (e *nodeEvents) add(cluster string) {
	namespace, name, _ := strings.Cut(cluster, "/")
	e.queue.Add(ctrl.Request{NamespacedName: client.ObjectKey{Namespace: namespace, Name: name}})
}

type simulator struct {
	management client.Client
	workloads  inmemoryruntime.Manager
}

// Reconcile gives each Node of a Cluster one Pod of each daemon, broken or not.
func (s *simulator) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cluster := &clusterv1.Cluster{}
	if err := s.management.Get(ctx, req.NamespacedName, cluster); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	workload := s.workloads.GetResourceGroup(req.String()).GetClient()
	nodes, err := list(ctx, workload, corev1.SchemeGroupVersion.WithKind("NodeList"))
	if apierrors.IsBadRequest(err) {
		return ctrl.Result{}, nil // There is no workload cluster yet; its first Node brings us back.
	}
	if err != nil {
		return ctrl.Result{}, err
	}
	// A Node, its DevMachine and its Machine share one name.
	images := map[string]string{}
	for _, node := range nodes {
		machine := &infrav1.DevMachine{}
		if err := s.management.Get(ctx, client.ObjectKey{Namespace: cluster.Namespace, Name: node.GetName()}, machine); client.IgnoreNotFound(err) != nil {
			return ctrl.Result{}, err
		}
		images[node.GetName()] = machine.Annotations[ImageAnnotation]
	}

	names := append(Split(cluster.Annotations[ExtraAnnotation]), NodeAgent)
	errs := []error{prune(ctx, workload, names, images)}
	for _, name := range names {
		set, err := ensureDaemonSet(ctx, workload, name)
		if err != nil {
			return ctrl.Result{}, err
		}
		for node, image := range images {
			errs = append(errs, ensurePod(ctx, workload, newPod(set, node, isBroken(cluster.Annotations[BrokenAnnotation], name, image, node))))
		}
	}
	return ctrl.Result{}, errors.Join(errs...)
}

func ensureDaemonSet(ctx context.Context, workload inmemoryclient.Client, name string) (*appsv1.DaemonSet, error) {
	set := newDaemonSet(name)
	err := workload.Get(ctx, client.ObjectKeyFromObject(set), set)
	if apierrors.IsNotFound(err) {
		err = workload.Create(ctx, set)
	}
	return set, err
}

func ensurePod(ctx context.Context, workload inmemoryclient.Client, want *corev1.Pod) error {
	have := &corev1.Pod{}
	err := workload.Get(ctx, client.ObjectKeyFromObject(want), have)
	if apierrors.IsNotFound(err) {
		return workload.Create(ctx, want)
	}
	if err != nil || Ready(have) == Ready(want) {
		return err
	}
	have.Status = want.Status
	return workload.Update(ctx, have)
}

// prune removes the Pods of Nodes that are gone and the daemons that are no longer listed.
func prune(ctx context.Context, workload inmemoryclient.Client, names []string, images map[string]string) error {
	pods, podsErr := list(ctx, workload, corev1.SchemeGroupVersion.WithKind("PodList"), client.HasLabels{Label})
	sets, setsErr := list(ctx, workload, appsv1.SchemeGroupVersion.WithKind("DaemonSetList"), client.HasLabels{Label})
	errs := []error{podsErr, setsErr}
	for _, pod := range pods {
		node, _, _ := unstructured.NestedString(pod.Object, "spec", "nodeName")
		if _, exists := images[node]; exists && slices.Contains(names, pod.GetLabels()[Label]) {
			continue
		}
		// The in-memory API remembers a deleted Pod as its owner's, and would then fail to delete the DaemonSet.
		pod.SetOwnerReferences(nil)
		errs = append(errs, workload.Update(ctx, &pod), workload.Delete(ctx, &pod))
	}
	for _, set := range sets {
		if !slices.Contains(names, set.GetName()) {
			errs = append(errs, workload.Delete(ctx, &set))
		}
	}
	return errors.Join(errs...)
}

// list is untyped because the store keeps an object that was ever patched that way, and a typed list then fails.
func list(ctx context.Context, workload inmemoryclient.Client, kind schema.GroupVersionKind, options ...client.ListOption) ([]unstructured.Unstructured, error) {
	objects := &unstructured.UnstructuredList{}
	objects.SetGroupVersionKind(kind)
	err := workload.List(ctx, objects, options...)
	return objects.Items, err
}
