package alerts

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"github.com/prometheus/prometheus/promql/promqltest"
)

func read(t *testing.T, path string) []byte {
	t.Helper()
	text, err := os.ReadFile("../../" + path)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

type panel struct {
	Type, Title string
	Targets     []struct {
		Expr, Format   string
		Instant, Range bool
	}
	Transformations []struct {
		ID      string
		Options struct {
			ExcludeByName map[string]bool
			IndexByName   map[string]int
			RenameByName  map[string]string
		}
	}
	FieldConfig struct {
		Overrides []struct{ Matcher struct{ Options string } }
	}
	Options struct {
		SortBy []struct{ DisplayName string }
	}
}

// panels returns those of the dashboard that have a query.
func panels(t *testing.T) []panel {
	t.Helper()
	var dashboard struct{ Panels []panel }
	if err := json.Unmarshal(read(t, "manifests/monitoring/dashboard.json"), &dashboard); err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(dashboard.Panels, func(p panel) bool { return p.Type == "row" })
}

// served returns the labels of each metric. The server's own test keeps the manual's table equal to what it serves.
func served(t *testing.T) map[string][]string {
	t.Helper()
	plain := strings.NewReplacer("Cluster", "cluster_namespace cluster_name", "owner", "owner_kind owner_name", "`", "", ",", "")
	metrics := map[string][]string{"apiserver_admission_webhook_rejection_count": {"name", "error_type"}}
	for _, row := range regexp.MustCompile("(?m)^\\| `(rollout_gate_\\w+)` \\|([^|]*)\\|(.*)").FindAllStringSubmatch(string(read(t, "docs/monitoring.md")), -1) {
		name, keys := row[1], append(strings.Fields(plain.Replace(row[2])), "shard")
		if strings.Contains(row[3], "histogram") {
			metrics[name+"_count"], metrics[name+"_bucket"] = keys, append(slices.Clip(keys), "le")
		} else {
			metrics[name] = keys
		}
	}
	return metrics
}

func TestQueriesNameOnlyMetricsAndLabelsThatTheServerHas(t *testing.T) {
	var queries []string
	for _, rule := range shipped(t) {
		queries = append(queries, rule.Expr)
	}
	for _, p := range panels(t) {
		for _, target := range p.Targets {
			queries = append(queries, target.Expr)
		}
	}
	metrics := served(t)
	for _, query := range queries {
		expr, err := parser.NewParser(parser.Options{}).ParseExpr(query)
		if err != nil {
			t.Fatalf("%s: %v", query, err)
		}
		known, used := []string{"__name__"}, []string{}
		parser.Inspect(expr, func(node parser.Node, _ []parser.Node) error {
			switch n := node.(type) {
			case *parser.VectorSelector:
				if metrics[n.Name] == nil {
					t.Errorf("%s: there is no metric %s", query, n.Name)
				}
				known = append(known, metrics[n.Name]...)
				for _, matcher := range n.LabelMatchers {
					used = append(used, matcher.Name)
				}
			case *parser.AggregateExpr:
				used = append(used, n.Grouping...)
			}
			return nil
		})
		for _, label := range used {
			if !slices.Contains(known, label) {
				t.Errorf("%s: no metric of it has the label %s", query, label)
			}
		}
	}
}

func TestTheDashboardCountsAcrossRolloutsAndLeaders(t *testing.T) {
	// Pool a is held for 10 minutes, and again in its next rollout. Pool b is held for 30 minutes, in which the leader changes.
	storage := promqltest.LoadedStorage(t, `load 1m
  rollout_gate_held_seconds_total{pod="old", owner_name="a", reason="WaitingForSteps", step="daemons"} 0+60x10 stale
  rollout_gate_held_seconds_total{pod="new", owner_name="a", reason="WaitingForSteps", step="daemons"} _x20 0+60x10
  rollout_gate_held_seconds_total{pod="old", owner_name="b", reason="WaitingForSteps", step="daemons"} 0+60x15 stale
  rollout_gate_held_seconds_total{pod="new", owner_name="b", reason="WaitingForSteps", step="daemons"} _x16 960+60x14
  rollout_gate_rollouts{pod="old", shard="a", phase="Held"} 2x28
  rollout_gate_rollouts{pod="new", shard="a", phase="Held"} _x29 2 2
  rollout_gate_rollouts{pod="other", shard="b", phase="Held"} 1x30
  rollout_gate_rollouts{pod="other", shard="b", phase="Idle"} 7x30
  rollout_gate_step_failing{owner_name="a", step="daemons"} 1x30
  rollout_gate_step_failing{owner_name="a", step="smoke"} 1x30`)
	engine := promqltest.NewTestEngine(t, false, 0, promqltest.DefaultMaxSamplesPerQuery)
	all := panels(t)
	for title, want := range map[string]struct{ value, within float64 }{
		"Rolling out":          {value: 3},
		"Failing":              {value: 1},
		"Waiting for approval": {value: 0},
		"Time held by step, in the running rollouts": {value: 40 * 60},
		"Time held by step, in the last 7 days":      {value: 50 * 60, within: 60}, // increase() guesses at each end of a series.
	} {
		p := all[slices.IndexFunc(all, func(p panel) bool { return p.Title == title })]
		query, err := engine.NewInstantQuery(t.Context(), storage, nil, p.Targets[0].Expr, time.Unix(30*60, 0))
		if err != nil {
			t.Fatal(err)
		}
		got, err := query.Exec(t.Context()).Vector()
		if err != nil || len(got) != 1 || got[0].F < want.value-want.within || got[0].F > want.value+want.within {
			t.Errorf("%s: got %v, %v, want %g", title, got, err, want.value)
		}
		query.Close()
	}
}

// Grafana makes a table's columns from the query's labels, Time and Value. It ignores a name that matches no column, with no warning.
func TestEachTableHasOneRowForTwoReplicasAndNamesItsColumns(t *testing.T) {
	// Some tables show the series that are 0, and others those that are 1.
	series := []string{"load 1m"}
	for name, keys := range served(t) {
		for _, pod := range []string{"old", "new"} {
			series = append(series, fmt.Sprintf(`%s{pod=%q, %s="x"} 0 1`, name, pod, strings.Join(keys, `="x", `)))
		}
	}
	storage := promqltest.LoadedStorage(t, strings.Join(series, "\n  "))
	engine := promqltest.NewTestEngine(t, false, 0, promqltest.DefaultMaxSamplesPerQuery)

	for _, p := range slices.DeleteFunc(panels(t), func(p panel) bool { return p.Type != "table" }) {
		t.Run(p.Title, func(t *testing.T) {
			if len(p.Targets) != 1 || len(p.Transformations) != 1 || p.Transformations[0].ID != "organize" {
				t.Fatal("this test knows only tables with one query and the transformation organize")
			}
			target, organize := p.Targets[0], p.Transformations[0].Options
			if target.Format != "table" || !target.Instant || target.Range {
				t.Errorf("got %+v, want an instant query in the format table", target)
			}
			var rows []labels.Labels
			for _, seconds := range []int64{0, 60} {
				query, err := engine.NewInstantQuery(t.Context(), storage, nil, target.Expr, time.Unix(seconds, 0))
				if err != nil {
					t.Fatal(err)
				}
				got, err := query.Exec(t.Context()).Vector()
				if err != nil || len(got) > 1 {
					t.Fatalf("got %v, %v, want one row", got, err)
				}
				for _, sample := range got {
					rows = append(rows, sample.Metric)
				}
				query.Close()
			}
			if len(rows) == 0 {
				t.Fatal("it never has a row")
			}

			columns := slices.AppendSeq([]string{"Time", "Value"}, maps.Keys(rows[0].Map()))
			columns = slices.DeleteFunc(columns, func(column string) bool { return organize.ExcludeByName[column] })
			slices.Sort(columns)
			if renamed := slices.Sorted(maps.Keys(organize.RenameByName)); !slices.Equal(columns, renamed) {
				t.Errorf("it has the columns %q, but headings for %q", columns, renamed)
			}
			for _, column := range columns {
				if _, ok := organize.IndexByName[column]; !ok {
					t.Errorf("the column %s has no place in indexByName", column)
				}
			}
			var used []string
			for _, override := range p.FieldConfig.Overrides {
				used = append(used, override.Matcher.Options)
			}
			for _, order := range p.Options.SortBy {
				used = append(used, order.DisplayName)
			}
			for _, heading := range used {
				if !slices.Contains(slices.Collect(maps.Values(organize.RenameByName)), heading) {
					t.Errorf("an override or sortBy names %q, which is no column's heading", heading)
				}
			}
		})
	}
}
