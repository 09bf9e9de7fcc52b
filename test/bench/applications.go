package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/test/lab/workload"
)

// defaultStableFor is the manual's. The gate doesn't set it.
const defaultStableFor = 2 * time.Minute

// applications measures the default gate on real workload clusters whose Nodes run applications.
func (b *bench) applications(ctx context.Context) (err error) {
	progress.Printf("building two Clusters of %d workers", busyWorkers)
	gated, ungated := &busyCluster{name: "gated"}, &busyCluster{name: "ungated"}
	defer func() { err = errors.Join(err, gated.stop(), ungated.stop()) }()
	both := func(do func(context.Context, *busyCluster) error) error {
		sides, ctx := errgroup.WithContext(ctx)
		sides.Go(func() error { return do(ctx, gated) })
		sides.Go(func() error { return do(ctx, ungated) })
		return sides.Wait()
	}
	if err := both(func(ctx context.Context, c *busyCluster) error { return c.start(ctx, b.lab) }); err != nil {
		return err
	}
	gate := &v1alpha1.RolloutGate{ObjectMeta: metav1.ObjectMeta{Namespace: gated.cluster.Namespace, Name: gated.name}}
	gate.Spec.ClusterName = gated.cluster.Name
	if err := b.lab.Client.Create(ctx, gate); err != nil {
		return err
	}
	if err := errors.Join(eventually(ctx, gated.pool.Guarded), b.waitQuiet(ctx, 1, settling)); err != nil {
		return err
	}

	progress.Print("rolling both out")
	if err := both(func(ctx context.Context, c *busyCluster) (err error) {
		c.hosts.Change("v2", func(h *workload.Host) { h.BuildTime, h.BuildSpread, h.PullTime = b.build, b.spread, b.pull })
		c.took, err = timed(func() error { return c.rollOut(ctx, "v2") })
		return err
	}); err != nil {
		return err
	}
	limit := ungated.took*11/10 + defaultStableFor
	b.table.add(
		fmt.Sprintf("A healthy rollout of %d workers with applications and maxSurge %d, built in %s ± %s, with containers that start in %s", busyWorkers, busySurge, b.build, b.spread, b.pull),
		fmt.Sprintf("%.0f s", gated.took.Seconds()), fmt.Sprintf("%.0f s", ungated.took.Seconds()),
		fmt.Sprintf("1.1 × and stableFor: %.0f s", limit.Seconds()), gated.took <= limit)
	return b.crashLoop(ctx, gated)
}

// crashLoop counts the server's writes while a daemon that is Ready in each of its runs holds a rollout.
func (b *bench) crashLoop(ctx context.Context, c *busyCluster) error {
	progress.Printf("holding a crash loop for %s", b.hold)
	c.hosts.Change("v3", func(h *workload.Host) { h.Crashing[busyDaemon] = workload.Crash{After: 4 * time.Second} })
	if err := c.pool.SetImage(ctx, "v3"); err != nil {
		return err
	}
	held := func(ctx context.Context) error {
		// By its second restart a Pod is in a crash loop, and no longer one that may be starting.
		restarts, err := c.restarts(ctx)
		if err == nil && restarts < 2*busySurge {
			err = fmt.Errorf("the daemon has restarted %d times", restarts)
		}
		return errors.Join(err, c.pool.InPhase(v1alpha1.PhaseHeld)(ctx))
	}
	if err := errors.Join(eventually(ctx, held), b.waitQuiet(ctx, 1, settling)); err != nil {
		return err
	}
	before, beforeErr := c.restarts(ctx)
	n, writesErr := b.writesDuring(ctx, b.hold)
	after, afterErr := c.restarts(ctx)
	if err := errors.Join(beforeErr, writesErr, afterErr); err != nil {
		return err
	}
	if after == before {
		return fmt.Errorf("no Pod restarted in %s: give a longer -hold", b.hold)
	}
	b.table.add(fmt.Sprintf("Writes in %s of a hold by a crash loop on %d Nodes, through %d restarts", b.hold, busySurge, after-before), fmt.Sprint(n), "", "none", n == 0)
	return nil
}
