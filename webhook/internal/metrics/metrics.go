// Package metrics is what the server tells Prometheus. No metric has a label per Machine.
package metrics

import (
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/rollout-gate/rollout-gate/pkg/steps"
)

var (
	registered = promauto.With(metrics.Registry)

	decisions = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "rollout_gate_decisions_total",
		Help: "Answers to deletions and version changes, dry runs aside.",
	}, []string{"subject", "allowed", "reason"})

	admissionTime = registered.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "rollout_gate_admission_duration_seconds",
		Help:    "How long a webhook took to answer.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 5, 10},
	}, []string{"webhook"})

	stepResults = registered.NewCounterVec(prometheus.CounterOpts{
		Name: "rollout_gate_step_results_total",
		Help: "Checks of steps. A step is checked again whenever what it looks at may have changed.",
	}, []string{"phase", "kind", "result"})

	// WorkloadWatches counts the watches that are open on workload clusters.
	WorkloadWatches = registered.NewGauge(prometheus.GaugeOpts{
		Name: "rollout_gate_workload_watches",
		Help: "Kinds that are being watched, summed over the workload clusters.",
	})
)

// Subject is what a decision is about.
type Subject string

// The subjects.
const (
	Deletion Subject = "deletion"
	Version  Subject = "version"
)

// Undecided is the reason of a request that failed before it came to a decision.
const Undecided = "Error"

// Decided counts one decision.
func Decided[Reason ~string](subject Subject, allowed bool, reason Reason) {
	decisions.WithLabelValues(string(subject), strconv.FormatBool(allowed), string(reason)).Inc()
}

// Checked counts one check of a step.
func Checked(step steps.Step, result metav1.ConditionStatus) {
	stepResults.WithLabelValues(string(step.Phase), step.Kind, string(result)).Inc()
}

// Timed is a webhook server that times every webhook that is registered with it.
type Timed struct{ webhook.Server }

// Register adds a webhook.
func (s Timed) Register(path string, hook http.Handler) {
	named := admissionTime.MustCurryWith(prometheus.Labels{"webhook": strings.TrimPrefix(path, "/")})
	named.WithLabelValues() // It shows from the start, so that its absence means that no server runs.
	s.Server.Register(path, promhttp.InstrumentHandlerDuration(named, hook))
}
