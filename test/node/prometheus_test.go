//go:build node

package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollout-gate/rollout-gate/manifests"
)

// prometheusConfig has a job for the shipped ServiceMonitor, one for the API server, and one for the kubelets.
const prometheusConfig = `
global: {scrape_interval: 5s, scrape_timeout: 5s, evaluation_interval: 5s}
rule_files: [alerts.yaml]
scrape_configs:
  - %s
  - job_name: apiserver
    scrape_interval: 10s
    scheme: https
    bearer_token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
    tls_config: {ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt}
    static_configs: [{targets: ["` + apiServiceIP + `:443"]}]
    metric_relabel_configs: [{action: keep, source_labels: [__name__], regex: apiserver_admission_webhook_.*}]
  - job_name: kubelet
    scheme: https
    metrics_path: /metrics/probes
    tls_config: {insecure_skip_verify: true}
    http_sd_configs: [{url: "http://` + discoveryAddress + `/nodes", refresh_interval: 2s}]
    relabel_configs: [{source_labels: [__meta_kubernetes_node_name], target_label: node}]
`

// serviceMonitor has the fields that scrapeJob knows. Any other is an error, so that none goes untested.
type serviceMonitor struct {
	Selector  struct{ MatchLabels map[string]string }
	Endpoints []struct {
		Port, Scheme, BearerTokenFile string
		TLSConfig                     struct{ InsecureSkipVerify bool }
		Relabelings                   []struct {
			SourceLabels []string
			TargetLabel  string
		}
	}
}

type relabeling struct {
	Action       string   `json:"action,omitempty"`
	SourceLabels []string `json:"source_labels"`
	Regex        string   `json:"regex,omitempty"`
	TargetLabel  string   `json:"target_label,omitempty"`
}

// scrapeJob does with a ServiceMonitor what the Prometheus Operator would.
func scrapeJob(spec []byte) (string, error) {
	var monitor serviceMonitor
	if err := yaml.UnmarshalStrict(spec, &monitor); err != nil || len(monitor.Endpoints) != 1 {
		return "", errors.Join(errors.New("the ServiceMonitor must have one endpoint, and only fields that the test knows"), err)
	}
	endpoint := monitor.Endpoints[0]
	rules := []relabeling{
		{Action: "keep", SourceLabels: []string{"__meta_kubernetes_endpoint_port_name"}, Regex: endpoint.Port},
		{SourceLabels: []string{"__meta_kubernetes_namespace"}, TargetLabel: "namespace"},
		{SourceLabels: []string{"__meta_kubernetes_pod_name"}, TargetLabel: "pod"},
	}
	for key, value := range monitor.Selector.MatchLabels {
		rules = append(rules, relabeling{Action: "keep", SourceLabels: []string{metaLabel("service", key)}, Regex: value})
	}
	for _, r := range endpoint.Relabelings {
		rules = append(rules, relabeling{SourceLabels: r.SourceLabels, TargetLabel: r.TargetLabel})
	}
	encoded, err := json.Marshal(rules)
	return fmt.Sprintf(`{job_name: rollout-gate-metrics, scheme: %s, bearer_token_file: %s, tls_config: {insecure_skip_verify: %t}, `+
		`http_sd_configs: [{url: "http://%s/endpoints/%s", refresh_interval: 2s}], relabel_configs: %s}`,
		endpoint.Scheme, endpoint.BearerTokenFile, endpoint.TLSConfig.InsecureSkipVerify, discoveryAddress, manifests.Namespace, encoded), err
}

func prometheusScrapesTheServer(s story) {
	s.must(s.startPrometheus(s.t.Context()))
	s.eventually("both replicas and the API server are scraped", s.hasSeries(`count(up{shard="rollout-gate"} == 1) == 2 and on () up{job="apiserver"} == 1`))
}

// startPrometheus applies manifests/monitoring, and stands in for the Prometheus Operator.
func (c *cluster) startPrometheus(ctx context.Context) error {
	rendered, err := c.kubectl(ctx, "kustomize", filepath.Join(c.tools.Checkout, "manifests", "monitoring"))
	if err != nil || rendered.ExitCode != 0 {
		return errors.Join(err, errors.New(rendered.Stderr))
	}
	config := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "monitoring", Name: "prometheus"}, Data: map[string]string{}}
	var plain []string
	for document := range strings.SplitSeq(rendered.Stdout, "\n---\n") {
		var object struct {
			Kind string
			Spec json.RawMessage
		}
		if err := yaml.Unmarshal([]byte(document), &object); err != nil {
			return err
		}
		switch object.Kind {
		case "ServiceMonitor":
			job, err := scrapeJob(object.Spec)
			if err != nil {
				return err
			}
			config.Data["prometheus.yaml"] = fmt.Sprintf(prometheusConfig, job)
		case "PrometheusRule":
			config.Data["alerts.yaml"] = string(object.Spec)
		default:
			plain = append(plain, document)
		}
	}
	path := filepath.Join(scratch, "monitoring.yaml")
	return errors.Join(
		c.serveDiscovery(),
		os.WriteFile(path, []byte(strings.Join(plain, "\n---\n")), 0o600),
		c.lab.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: config.Namespace}}),
		c.lab.Client.Create(ctx, config),
		c.kubectlDoes(ctx, "apply", "--server-side", "-f", path, "-f", "testdata/prometheus.yaml"),
	)
}

// askPrometheus calls its API through the API server, and decodes the answer's data.
func askPrometheus[Data any](ctx context.Context, c *cluster, path string, parameters map[string]string) (Data, error) {
	var answer struct {
		Data     Data
		Warnings []string
	}
	body, err := c.api.CoreV1().Services("monitoring").ProxyGet("http", "prometheus-operated", "9090", "/api/v1/"+path, parameters).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &answer)
	}
	if err != nil || len(answer.Warnings) > 0 {
		return answer.Data, errors.Join(fmt.Errorf("asking Prometheus for %s %v: %s", path, parameters, body), err)
	}
	return answer.Data, nil
}

type queryResult struct{ Result []json.RawMessage }

// hasSeries checks that a query gives at least one series.
func (c *cluster) hasSeries(query string) func(context.Context) error {
	return func(ctx context.Context) error {
		data, err := askPrometheus[queryResult](ctx, c, "query", map[string]string{"query": query})
		if err == nil && len(data.Result) == 0 {
			err = fmt.Errorf("%s gives nothing", query)
		}
		return err
	}
}

// alert is pending or firing.
type alert struct {
	State               string
	Labels, Annotations map[string]string
}

func (a alert) String() string {
	return fmt.Sprintf("%s %s: %s. %s", a.Labels["alertname"], a.State, a.Annotations["summary"], a.Annotations["description"])
}

type rule struct {
	Name, Health, LastError string
	Alerts                  []alert
}

// rules fails if Prometheus can't evaluate one of them.
func (c *cluster) rules(ctx context.Context) ([]rule, error) {
	data, err := askPrometheus[struct{ Groups []struct{ Rules []rule } }](ctx, c, "rules", nil)
	if err != nil {
		return nil, err
	}
	var all []rule
	for _, group := range data.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		return nil, errors.New("no rule is loaded")
	}
	for _, r := range all {
		if r.Health != "ok" {
			return nil, fmt.Errorf("rule %s is %s: %s", r.Name, r.Health, r.LastError)
		}
	}
	return all, nil
}

func (c *cluster) alerts(ctx context.Context) (active []alert, err error) {
	rules, err := c.rules(ctx)
	for _, r := range rules {
		active = append(active, r.Alerts...)
	}
	return active, err
}
