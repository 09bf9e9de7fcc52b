package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// The steps of the example kubelet-config.yaml follow these.
const askingGate = `
defaultSteps: Disabled
afterCreate:
- {name: balancers, loadBalancer: {}}
- name: probe
  http:
    service: {namespace: default, name: monitor, port: 80, path: "/nodes/{{ .node.name }}"}
    interval: 1s
- name: errors
  prometheus:
    service: {namespace: default, name: monitor, port: 80}
    interval: 1s
    query: 'errors{node="{{ .node.name }}"}'
    condition: {operator: LessThan, value: "1"}
- name: enrol
  http:
    method: POST
    service: {namespace: default, name: monitor, port: 80, path: /enrol}
    interval: 1s
- name: smoke
  job:
    runOn: Node
    spec:
      backoffLimit: 0
      template: {spec: {containers: [{name: check, image: example.com/smoke}]}}
`

// exampleProgram is what the example's Job runs.
const exampleProgram = "busybox:1.37"

func stepsThatAsk(o owner) {
	s, cloud := o.s, o.s.real.Cloud
	const image, outage = "asking", "the quota is used up"
	gateway, app := balancedService("gateway"), deployment("monitor", 1)
	s.install(gateway, app, service("monitor"))
	s.waitBalanced(gateway, o.allStepped()[0].name)
	o.gatePool(askingGate, s.exampleSteps("kubelet-config.yaml")...)
	s.real.Hosts.Change(image, func(h *workload.Host) {
		registeredWith(notReadyTaint)(h)
		h.Failing.Insert("smoke")
		h.Lingering.Insert(exampleProgram)
	})
	cloud.Fail(outage)
	o.setImage(image)
	m := o.firstStepped(image)
	monitor := &monitor{node: m.name}
	s.real.Network.ServePods(podPort, monitor.handler())

	m.waitFails("balancers", "Service default/gateway failed to be reconciled: "+outage)
	s.must(equal("that the cloud has the Node", cloud.Balances("default/gateway", m.name), false))
	cloud.Recover()
	m.waitFails("probe", "503 Service Unavailable, want 2xx: it is warming up")
	s.must(equal("that the cloud has the Node", cloud.Balances("default/gateway", m.name), true))
	monitor.warm.Store(true)
	m.waitFails("errors", "got 3 for {node=")
	monitor.quiet.Store(true)

	m.waitFails("smoke", "failed (BackoffLimitExceeded): check exited with 1: the host is unfit")
	m.waitJobs("smoke", 1)
	m.change(working("smoke"))
	s.retry(m, "smoke")
	m.waitWaits("configure", "hasn't completed")
	m.waitJobs("smoke", 0)
	m.waitJobOnNode("configure")
	m.change(func(h *workload.Host) { h.Lingering.Clear() })
	m.waitFails("configured", `imageMinimumGCAge isn't set, want "5m"`)
	m.waitJobs("configure", 0)
	// No container runs, so this is what the Job's script stands for.
	tuned := func(h *workload.Host) { h.KubeletConfig = map[string]any{"maxPods": 200, "imageMinimumGCAge": "5m0s"} }
	m.change(tuned)
	m.waitPasses()

	m.change(withMaxPods(110))
	m.waitFails("configured", "maxPods is 110, want 200")
	m.change(func(h *workload.Host) { h.KubeletConfig = nil })
	s.eventually("a kubelet that is down is unknown", m.says(v1alpha1.StepUnknownReason, "configured", "can't read the kubelet's configuration"))
	m.change(tuned)

	monitor.quiet.Store(false)
	m.waitFails("errors", "got 3 for {node=")
	monitor.quiet.Store(true)
	monitor.warm.Store(false)
	m.waitFails("probe", "it is warming up")
	monitor.warm.Store(true)
	s.scaleDeployment(app, 0)
	s.eventually("a Service with no Pod is unknown", m.says(v1alpha1.StepUnknownReason, "probe", "the API server can't reach it"))
	s.scaleDeployment(app, 1)

	cloud.Fail(outage)
	s.must(fixture.Edit(s.t.Context(), s.real.Client, gateway, func() { gateway.Spec.Ports[0].Port++ }))
	m.waitFails("balancers", outage)
	// The controller has nothing to do for a Node that it excludes, so its trouble doesn't hold one.
	m.patchNode(fmt.Sprintf(`{"metadata":{"labels":{%q:"true"}}}`, corev1.LabelNodeExcludeBalancers))
	m.waitPasses()

	s.must(errors.Join(
		equal("the number of POSTs", monitor.enrolments.Load(), 1),
		equal("that the Service saw the cluster's credentials", monitor.sawCredentials.Load(), false),
	))
	m.waitJobs("smoke", 0)
}

// monitor is a Service that knows of one Node.
type monitor struct {
	node                        string
	warm, quiet, sawCredentials atomic.Bool
	enrolments                  atomic.Int32
}

func (m *monitor) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /nodes/"+m.node, func(w http.ResponseWriter, _ *http.Request) {
		if !m.warm.Load() {
			http.Error(w, `{"message": "it is warming up"}`, http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET /api/v1/query", func(w http.ResponseWriter, r *http.Request) {
		var series string
		if r.FormValue("query") == fmt.Sprintf("errors{node=%q}", m.node) {
			series = fmt.Sprintf(`{"metric": {"node": %q}, "value": [1, %q]}`, m.node, map[bool]string{false: "3", true: "0"}[m.quiet.Load()])
		}
		fmt.Fprintf(w, `{"status": "success", "data": {"resultType": "vector", "result": [%s]}}`, series)
	})
	mux.HandleFunc("POST /enrol", func(w http.ResponseWriter, r *http.Request) {
		var subject struct{ Node string }
		if err := json.NewDecoder(r.Body).Decode(&subject); err != nil || subject.Node != m.node {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		m.enrolments.Add(1)
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			m.sawCredentials.Store(true)
		}
		mux.ServeHTTP(w, r)
	})
}

const podPort = 8080

func service(program string) *corev1.Service {
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: program},
		Spec: corev1.ServiceSpec{
			Selector: appSelector(program).MatchLabels,
			Ports:    []corev1.ServicePort{{Port: 80, TargetPort: intstr.FromInt32(podPort)}},
		},
	}
}

func balancedService(program string) *corev1.Service {
	s := service(program)
	s.Spec.Type = corev1.ServiceTypeLoadBalancer
	return s
}

// waitBalanced waits until a Service has an address, and its balancer a Node.
func (s *story) waitBalanced(service *corev1.Service, node string) {
	s.t.Helper()
	key := client.ObjectKeyFromObject(service)
	s.eventually(fmt.Sprintf("the balancer of %s has %s", key, node), func(ctx context.Context) error {
		if err := s.real.Client.Get(ctx, key, service); err != nil {
			return err
		}
		return equal("that", len(service.Status.LoadBalancer.Ingress) > 0 && s.real.Cloud.Balances(key.String(), node), true)
	})
}

func withMaxPods(n int) func(*workload.Host) {
	return func(h *workload.Host) { h.KubeletConfig["maxPods"] = n }
}

func (s *story) exampleSteps(file string) []v1alpha1.Step {
	s.t.Helper()
	data, err := os.ReadFile(filepath.Join(examplesDir, file))
	s.must(err)
	var gate v1alpha1.RolloutGate
	s.must(yaml.UnmarshalStrict(data, &gate))
	return gate.Spec.AfterCreate
}

func (m stepped) madeFor(step string) client.MatchingLabels {
	return client.MatchingLabels{"rollout-gate.io/machine": m.name, "rollout-gate.io/step": step}
}

// waitJobs waits until a step has so many Jobs for the Machine, and as many Pods.
func (m stepped) waitJobs(step string, want int) {
	m.s.t.Helper()
	m.s.eventually(fmt.Sprintf("%s has %d Jobs", step, want), func(ctx context.Context) error {
		var jobs batchv1.JobList
		var pods corev1.PodList
		if err := errors.Join(m.s.real.Client.List(ctx, &jobs, m.madeFor(step)), m.s.real.Client.List(ctx, &pods, m.madeFor(step))); err != nil {
			return err
		}
		return errors.Join(equal("the number of Jobs", len(jobs.Items), want), equal("the number of Pods", len(pods.Items), want))
	})
}

func (m stepped) waitJobOnNode(step string) {
	m.s.t.Helper()
	m.waitJobs(step, 1)
	var pods corev1.PodList
	m.s.must(m.s.real.Client.List(m.s.t.Context(), &pods, m.madeFor(step)))
	m.s.must(equal("the Pod's Node", pods.Items[0].Spec.NodeName, m.name))
}
