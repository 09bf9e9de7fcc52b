package cmd_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// workloadAPI is a workload cluster's API server with Nodes, and the DaemonSet calico-system/calico-node on each.
type workloadAPI struct {
	*httptest.Server

	mu       sync.Mutex
	requests []string
}

// newWorkloadAPI has a Node for each key. Its value says whether the daemon is Ready there.
func newWorkloadAPI(t testing.TB, ready map[string]bool, pods ...corev1.Pod) *workloadAPI {
	daemon := appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "calico-system", Name: "calico-node"}}
	var nodes corev1.NodeList
	for name, works := range ready {
		nodes.Items = append(nodes.Items, corev1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
		})
		pod := corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: daemon.Namespace, Name: name, OwnerReferences: controlledBy("apps/v1", "DaemonSet", daemon.Name)},
			Spec:       corev1.PodSpec{NodeName: name},
		}
		if works {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		pods = append(pods, pod)
	}

	apps := metav1.GroupVersionForDiscovery{GroupVersion: "apps/v1", Version: "v1"}
	fixed := map[string]any{
		"/api":                           metav1.APIVersions{Versions: []string{"v1"}},
		"/apis":                          metav1.APIGroupList{Groups: []metav1.APIGroup{{Name: "apps", Versions: []metav1.GroupVersionForDiscovery{apps}}}},
		"/api/v1":                        metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "nodes", Kind: "Node"}, {Name: "namespaces", Kind: "Namespace"}, {Name: "pods", Kind: "Pod", Namespaced: true}}},
		"/apis/apps/v1":                  metav1.APIResourceList{APIResources: []metav1.APIResource{{Name: "daemonsets", Kind: "DaemonSet", Namespaced: true}}},
		"/api/v1/nodes":                  nodes,
		"/apis/apps/v1/daemonsets":       appsv1.DaemonSetList{Items: []appsv1.DaemonSet{daemon}},
		"/api/v1/namespaces/kube-system": corev1.Namespace{},
		"/health":                        "ok",
	}
	api := &workloadAPI{}
	api.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		api.mu.Lock()
		api.requests = append(api.requests, r.Method+" "+r.URL.Path)
		api.mu.Unlock()
		answer, found := fixed[r.URL.Path]
		if r.URL.Path == "/api/v1/pods" {
			answer, found = pageOf(pods, r.FormValue("continue")), true
		}
		if w.Header().Set("Content-Type", "application/json"); !found {
			w.WriteHeader(http.StatusNotFound)
		} else if err := json.NewEncoder(w).Encode(answer); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(api.Close)
	return api
}

func applicationPod(replicaSet, node string) corev1.Pod {
	return corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: replicaSet + "-" + node, OwnerReferences: controlledBy("apps/v1", "ReplicaSet", replicaSet)},
		Spec:       corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "app", Image: "app:1"}}},
		Status:     corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}},
	}
}

func pageOf(pods []corev1.Pod, token string) corev1.PodList {
	const size = 300
	from, _ := strconv.Atoi(token)
	page := corev1.PodList{Items: pods[from:min(from+size, len(pods))]}
	if from+size < len(pods) {
		page.Continue = strconv.Itoa(from + size)
	}
	return page
}

// count returns how many requests were one of these, or with none given, how many there were.
func (api *workloadAPI) count(requests ...string) int {
	api.mu.Lock()
	defer api.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(api.requests), func(r string) bool { return requests != nil && !slices.Contains(requests, r) }))
}

func kubeconfigFor(server, user string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: u}}], "+
		"clusters: [{name: c, cluster: {server: %q}}], users: [{name: u, user: {%s}}]}", server, user)
}

// withKubeconfig adds the Cluster's kubeconfig Secret.
func (b *clusterBuilder) withKubeconfig(text string) *clusterBuilder {
	return b.with(&corev1.Secret{ObjectMeta: b.meta(b.cluster.Name+"-kubeconfig", 0), Data: map[string][]byte{"value": []byte(text)}})
}

func savedAs(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
