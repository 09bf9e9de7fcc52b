package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/rollout-gate/rollout-gate/test/lab"
	"github.com/rollout-gate/rollout-gate/test/lab/fixture"
)

// writes counts the server's requests that aren't reads, to the management cluster and to any other.
func writes(m lab.Metrics) float64 {
	var sum float64
	for _, method := range []string{http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		sum += m.Sum("rest_client_requests_total", "method", method)
	}
	return sum
}

// writesDuring counts the server's writes in a period.
func (b *bench) writesDuring(ctx context.Context, period time.Duration) (float64, error) {
	before, err := b.metrics(ctx)
	if err := errors.Join(err, pause(ctx, period)); err != nil {
		return 0, err
	}
	after, err := b.metrics(ctx)
	return writes(after) - writes(before), err
}

func (b *bench) metrics(ctx context.Context) (lab.Metrics, error) {
	return lab.Scrape(ctx, b.server.DiagnosticsAddr)
}

// waitQuiet waits until the server has looked at every Cluster, and then written nothing for a period.
func (b *bench) waitQuiet(ctx context.Context, clusters int, period time.Duration) error {
	return eventually(ctx, func(ctx context.Context) error {
		m, err := b.metrics(ctx)
		if err != nil {
			return err
		}
		if checks := m.Sum("controller_runtime_reconcile_total", "controller", "verdicts"); checks < float64(clusters) || m.Sum("workqueue_depth") > 0 {
			return fmt.Errorf("the server is busy, after %g checks of %d Clusters", checks, clusters)
		}
		n, err := b.writesDuring(ctx, period)
		if err == nil && n > 0 {
			err = fmt.Errorf("the server made %g writes in %s", n, period)
		}
		return err
	})
}

// memory is a process's resident size in bytes, now and at its highest.
type memory struct{ now, peak float64 }

func memoryOf(pid int) (memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return memory{}, err
	}
	var m memory
	for key, into := range map[string]*float64{"VmRSS:": &m.now, "VmHWM:": &m.peak} {
		_, rest, _ := strings.Cut(string(status), key)
		if _, err := fmt.Sscan(rest, into); err != nil {
			return memory{}, fmt.Errorf("reading %s of process %d: %w", key, pid, err)
		}
		*into *= 1024
	}
	return m, nil
}

func (m memory) String() string {
	return fmt.Sprintf("%s, at most %s", mebibytes(m.now), mebibytes(m.peak))
}

// liveHeap returns what is left of the server's heap after three collections from now:
// the first may have begun already, and pools hold their buffers through one.
func (b *bench) liveHeap(ctx context.Context) (float64, error) {
	const cycles = "go_gc_cycles_total_gc_cycles_total"
	first, err := b.metrics(ctx)
	if err != nil {
		return 0, err
	}
	var last lab.Metrics
	// Scrapes make garbage, so asking often brings the collections on.
	for last.Sum(cycles) < first.Sum(cycles)+3 {
		if last, err = b.metrics(ctx); err != nil {
			return 0, err
		}
	}
	return last.Sum("go_gc_heap_live_bytes"), nil
}

// patience bounds each wait.
const patience = 15 * time.Minute

func eventually(ctx context.Context, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return fixture.Eventually(ctx, check)
}
