package e2e

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// heldImages are the container images in each version's machine image.
var heldImages = map[string][]string{
	fixture.FirstVersion: {"kube-proxy:" + fixture.FirstVersion, "coredns:v1.12.0"},
	fixture.NextVersion:  {"kube-proxy:" + fixture.NextVersion, "coredns:v1.12.1"},
}

// podWatch sees every state of every Pod of kube-proxy and CoreDNS, in the API server's order.
// It goes by images and kubelets' versions, and knows none of our labels.
type podWatch struct {
	mu       sync.Mutex
	versions map[string]string
	pods     map[string]watchedPod
	// placed has each image that was ever bound to a Node.
	placed sets.Set[watchedPod]
	// dnsGaps and proxyGaps name the Pods that were the last Ready one of the cluster, or of their Node, and ceased to be.
	dnsGaps, proxyGaps []string
}

type watchedPod struct {
	image, node string
	ready       bool
}

func (p watchedPod) isDNS() bool { return strings.HasPrefix(p.image, "coredns:") }

func (s *story) watchPods() *podWatch {
	s.t.Helper()
	config, err := s.cluster.WorkloadConfig(s.t.Context())
	s.must(err)
	clients, err := kubernetes.NewForConfig(config)
	s.must(err)
	w := &podWatch{versions: map[string]string{}, pods: map[string]watchedPod{}, placed: sets.New[watchedPod]()}
	factory := informers.NewSharedInformerFactory(clients, 0)
	for _, informer := range []toolscache.SharedIndexInformer{factory.Core().V1().Nodes().Informer(), factory.Core().V1().Pods().Informer()} {
		_, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { w.see(object, true) },
			UpdateFunc: func(_, object any) { w.see(object, true) },
			DeleteFunc: func(object any) { w.see(object, false) },
		})
		s.must(err)
	}
	factory.Start(s.t.Context().Done())
	s.t.Cleanup(factory.Shutdown)
	return w
}

func (w *podWatch) see(object any, exists bool) {
	if missed, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = missed.Obj
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	switch object := object.(type) {
	case *corev1.Node:
		w.versions[object.Name] = object.Status.NodeInfo.KubeletVersion
	case *corev1.Pod:
		w.seePod(object, exists)
	}
}

func (w *podWatch) seePod(pod *corev1.Pod, exists bool) {
	now := watchedPod{image: path.Base(pod.Spec.Containers[0].Image), node: pod.Spec.NodeName}
	if now.node == "" || !now.isDNS() && !strings.HasPrefix(now.image, "kube-proxy:") {
		return
	}
	w.placed.Insert(now)
	exists = exists && pod.DeletionTimestamp == nil
	now.ready = exists && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	wasReady := w.pods[pod.Name].ready
	if w.pods[pod.Name] = now; !exists {
		delete(w.pods, pod.Name)
	}
	if !wasReady {
		return
	}
	for _, other := range w.pods {
		if other.ready && other.isDNS() == now.isDNS() && (now.isDNS() || other.node == now.node) {
			return
		}
	}
	if now.isDNS() {
		w.dnsGaps = append(w.dnsGaps, pod.Name)
	} else {
		w.proxyGaps = append(w.proxyGaps, pod.Name)
	}
}

// shows checks that the Pods on Nodes are just n Ready ones of each of a version's images.
func (w *podWatch) shows(version string, n int) func(context.Context) error {
	return func(context.Context) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		ready := map[string]int{}
		for _, pod := range w.pods {
			if pod.ready {
				ready[pod.image]++
			}
		}
		if images := heldImages[version]; len(w.pods) != 2*n || ready[images[0]] != n || ready[images[1]] != n {
			return fmt.Errorf("the Pods are %+v", w.pods)
		}
		return nil
	}
}

// proxyKept returns nil unless a Node has been left without a Ready kube-proxy, as each is in the end.
func (w *podWatch) proxyKept() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return equal("the list of Nodes' last kube-proxies that went", fmt.Sprint(w.proxyGaps), "[]")
}

// verdict returns nil if no Pod was bound to a Node that lacks its image, and CoreDNS always had a Ready Pod.
func (w *podWatch) verdict() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for pod := range w.placed {
		if version := w.versions[pod.node]; !slices.Contains(heldImages[version], pod.image) {
			return fmt.Errorf("%s was scheduled on %s, whose version is %q", pod.image, pod.node, version)
		}
	}
	return equal("the list of last Ready CoreDNS Pods that went", fmt.Sprint(w.dnsGaps), "[]")
}
