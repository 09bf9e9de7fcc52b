package main

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
)

// table is the results, as Markdown.
type table struct{ rows []string }

func (t *table) add(figure, measured, against, target string, met bool) {
	verdict := "met"
	if !met {
		verdict = "**missed**"
	}
	row := fmt.Sprintf("| %s | %s | %s | %s | %s |", figure, measured, against, target, verdict)
	progress.Print(row)
	t.rows = append(t.rows, row)
}

// addLatency adds the p50 and the p99 of a series. The p99 must be under the limit.
func (t *table) addLatency(figure string, measured series, limit time.Duration) {
	t.add(figure, measured.String(), "", fmt.Sprintf("p99 under %d ms", limit.Milliseconds()), measured.percentile(99) < limit)
}

func (t *table) String() string {
	return "| Figure | Measured | Against | Target | |\n|---|---|---|---|---|\n" + strings.Join(t.rows, "\n") + "\n"
}

// series is how long each sample took.
type series []time.Duration

// percentile is by nearest rank.
func (s series) percentile(p float64) time.Duration {
	return slices.Sorted(slices.Values(s))[int(math.Ceil(p/100*float64(len(s))))-1]
}

func (s series) mean() time.Duration {
	var sum time.Duration
	for _, d := range s {
		sum += d
	}
	return sum / time.Duration(len(s))
}

func (s series) String() string {
	return fmt.Sprintf("%.1f, %.1f ms", 1000*s.percentile(50).Seconds(), 1000*s.percentile(99).Seconds())
}

func mebibytes(bytes float64) string { return fmt.Sprintf("%.1f MiB", bytes/(1<<20)) }
