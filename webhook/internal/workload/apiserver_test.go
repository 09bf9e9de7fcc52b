package workload

import (
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// apiServer is a workload cluster that serves watches of Nodes and Pods, and never answers one of Services.
type apiServer struct {
	*httptest.Server
	// podEvents go to the watch of Pods.
	podEvents chan metav1.WatchEvent
	// watches counts those that are open.
	watches atomic.Int32
}

func startAPIServer(nodes, pods []runtime.Object) *apiServer {
	s, mux := &apiServer{podEvents: make(chan metav1.WatchEvent)}, http.NewServeMux()
	for path, answer := range map[string]any{
		"/{$}":  metav1.RootPaths{},
		"/api":  metav1.APIVersions{Versions: []string{"v1"}},
		"/apis": metav1.APIGroupList{},
		"/api/v1": metav1.APIResourceList{GroupVersion: "v1", APIResources: []metav1.APIResource{
			{Name: "nodes", Kind: "Node"}, {Name: "pods", Kind: "Pod", Namespaced: true}, {Name: "services", Kind: "Service", Namespaced: true},
			{Name: "namespaces", Kind: "Namespace"}, {Name: "configmaps", Kind: "ConfigMap", Namespaced: true}, {Name: "secrets", Kind: "Secret", Namespaced: true},
		}},
	} {
		mux.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", runtime.ContentTypeJSON)
			_ = json.NewEncoder(w).Encode(answer)
		})
	}
	mux.Handle("/api/v1/nodes", s.watchOf("Node", nodes, nil))
	mux.Handle("/api/v1/pods", s.watchOf("Pod", pods, s.podEvents))
	mux.HandleFunc("/api/v1/services", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.Server = httptest.NewUnstartedServer(mux)
	s.EnableHTTP2 = true
	s.StartTLS()
	return s
}

func (s *apiServer) config() *rest.Config {
	return &rest.Config{Host: s.URL, TLSClientConfig: rest.TLSClientConfig{CAData: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})}}
}

// watchOf streams the first objects, as client-go asks for them, and then the later events.
func (s *apiServer) watchOf(kind string, first []runtime.Object, later <-chan metav1.WatchEvent) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.watches.Add(1)
		defer s.watches.Add(-1)
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		send := func(e metav1.WatchEvent) {
			_ = json.NewEncoder(w).Encode(e) // A watcher may leave at any time.
			w.(http.Flusher).Flush()
		}
		for _, object := range first {
			send(event(watch.Added, object))
		}
		send(event(watch.Bookmark, &metav1.PartialObjectMetadata{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: kind},
			ObjectMeta: metav1.ObjectMeta{ResourceVersion: "1", Annotations: map[string]string{metav1.InitialEventsAnnotationKey: "true"}},
		}))
		for {
			select {
			case e := <-later:
				send(e)
			case <-r.Context().Done():
				return
			}
		}
	}
}

func event(kind watch.EventType, object runtime.Object) metav1.WatchEvent {
	return metav1.WatchEvent{Type: string(kind), Object: runtime.RawExtension{Object: object}}
}

// someNodes are like those of "make bench".
func someNodes(n int) (nodes []runtime.Object) {
	for i := range n {
		name := fmt.Sprintf("specimen-md-x7k2p-%05d", i)
		node := &corev1.Node{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Node"},
			ObjectMeta: metav1.ObjectMeta{
				Name: name, UID: "6f1f4f5e-8f0e-4a52-9d0c-3f6b1c2d7e90", ResourceVersion: "1",
				Labels: map[string]string{v1alpha1.NodeGenerationLabel: "1", v1alpha1.NodeVersionLabel: "v1.33.2"},
				Annotations: map[string]string{
					clusterv1.ClusterNameAnnotation: "specimen", clusterv1.ClusterNamespaceAnnotation: "fleet", clusterv1.MachineAnnotation: name,
					clusterv1.OwnerKindAnnotation: "MachineSet", clusterv1.OwnerNameAnnotation: "specimen-md-x7k2p", clusterv1.AnnotationsFromMachineAnnotation: "",
					clusterv1.LabelsFromMachineAnnotation: v1alpha1.NodeGenerationLabel + "," + v1alpha1.NodeVersionLabel,
				},
			},
			Spec: corev1.NodeSpec{ProviderID: "in-memory://" + name},
		}
		for _, kind := range []corev1.NodeConditionType{corev1.NodeReady, corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure} {
			node.Status.Conditions = append(node.Status.Conditions,
				corev1.NodeCondition{Type: kind, Status: corev1.ConditionFalse, Reason: "KubeletHasSufficientMemory", LastTransitionTime: metav1.Unix(1e9, 0)})
		}
		nodes = append(nodes, node)
	}
	return nodes
}
