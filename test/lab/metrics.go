package lab

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// OpenMetrics is the server's argument that lets Scrape read its metrics. Otherwise it would review
// each scrape's token, which is a write.
const OpenMetrics = "--insecure-diagnostics"

// Metrics is one scrape, by name.
type Metrics map[string]*dto.MetricFamily

// Scrape reads the metrics of a server that runs with OpenMetrics.
func Scrape(ctx context.Context, addr string) (Metrics, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+addr+"/metrics", nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("scraping %s: %s", addr, response.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	return parser.TextToMetricFamilies(response.Body)
}

// Sum adds up the series of a metric that have the given labels, as pairs of name and value.
// A histogram counts its samples.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, series := range m[name].GetMetric() {
		matches := true
		for pair := range slices.Chunk(labels, 2) {
			matches = matches && slices.ContainsFunc(series.GetLabel(), func(l *dto.LabelPair) bool { return l.GetName() == pair[0] && l.GetValue() == pair[1] })
		}
		if matches {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}
