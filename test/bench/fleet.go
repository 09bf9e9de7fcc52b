package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
)

const (
	// settling is how long the server must write nothing to count as done with a change.
	settling = 5 * time.Second
	// lapsing outlasts a deletion's reservation, which the server then takes off the record.
	lapsing = 50 * time.Second
	// resting is how long writes are counted.
	resting = time.Minute

	reachable = "rollout_gate_workload_cluster_reachable"
)

// fleet measures requests, memory, writes and status with many Clusters that exist only as objects.
func (b *bench) fleet(ctx context.Context) error {
	s, err := b.growSpecimen(ctx)
	if err != nil {
		return err
	}
	if err := b.idleManagers(ctx); err != nil {
		return err
	}
	if err := b.grow(ctx, s, b.clusters); err != nil {
		return err
	}
	if err := errors.Join(b.memoryAndWrites(ctx), b.status(ctx)); err != nil {
		return err
	}
	if err := b.requests(ctx); err != nil {
		return err
	}
	return b.memoryConnected(ctx)
}

// idleManagers has Cluster API's managers serve their webhooks and fill their caches, but leave every object alone.
func (b *bench) idleManagers(ctx context.Context) error {
	for _, manager := range []string{"capi", "capi-kubeadm-control-plane", "capi-kubeadm-bootstrap"} {
		if err := b.idle(ctx, manager); err != nil {
			return err
		}
	}
	return nil
}

// idle restarts one of Cluster API's managers so that it reconciles nothing, with Go's default collector, as it ships.
func (b *bench) idle(ctx context.Context, manager string) error {
	return withGOGC("100", func() error { return b.lab.Restart(ctx, manager, "--watch-filter=none") })
}

// memoryAndWrites starts the server and Cluster API's core manager afresh on the same objects.
func (b *bench) memoryAndWrites(ctx context.Context) error {
	progress.Print("measuring memory, and writes at rest")
	if err := errors.Join(b.idle(ctx, "capi"), b.server.Restart(ctx), b.waitQuiet(ctx, b.clusters, lapsing)); err != nil {
		return err
	}
	n, err := b.writesDuring(ctx, resting)
	if err != nil {
		return err
	}
	b.table.add(fmt.Sprintf("Writes in %s at rest", resting), fmt.Sprint(n), "", "none", n == 0)
	return b.memory(ctx, "at rest", "under half", func(theirs memory) float64 { return float64(theirs.now) / 2 })
}

// memoryConnected gives every Cluster a new Machine whose Node has yet to come, so that the server connects to them all.
func (b *bench) memoryConnected(ctx context.Context) error {
	progress.Print("connecting to every Cluster")
	for i := 1; i < b.clusters; i++ {
		if err := b.awaitNode(ctx, i); err != nil {
			return err
		}
	}
	connected := func(ctx context.Context) error {
		m, err := b.metrics(ctx)
		if n := m.Sum(reachable); err == nil && n < float64(b.clusters-1) {
			err = fmt.Errorf("the server reaches %g Clusters", n)
		}
		return err
	}
	if err := errors.Join(eventually(ctx, connected), b.waitQuiet(ctx, 0, settling), pause(ctx, resting)); err != nil {
		return err
	}
	return b.memory(ctx, "while every copy waits for a Node", "under 200 MiB", func(memory) float64 { return 200 << 20 })
}

func (b *bench) memory(ctx context.Context, when, target string, limit func(coreManager memory) float64) error {
	ours, oursErr := memoryOf(b.server.PID())
	theirs, theirsErr := memoryOf(b.lab.PID("capi"))
	m, err := b.metrics(ctx)
	if err := errors.Join(err, oursErr, theirsErr); err != nil {
		return err
	}
	b.table.add(fmt.Sprintf("Resident memory %s, with %g of %d Clusters connected", when, m.Sum(reachable), b.clusters),
		ours.String(), theirs.String(), target, float64(ours.now) < limit(theirs))
	return nil
}

func (b *bench) status(ctx context.Context) error {
	kubectl, err := b.lab.Kubectl(ctx)
	if err != nil {
		return err
	}
	var ours, theirs series
	for range 5 {
		// -o wide reads no more than the plain table does, and lists the idle Clusters too.
		for into, command := range map[*series]string{&ours: "rollout-gate status -A -o wide", &theirs: "get machines -A"} {
			began := time.Now()
			output, err := kubectl.Run(ctx, strings.Fields(command)...)
			*into = append(*into, time.Since(began))
			if err != nil || output.ExitCode != 0 || !strings.Contains(output.Stdout, clusterName(b.clusters-1)) {
				return errors.Join(err, fmt.Errorf("kubectl %s didn't list the fleet: %s", command, output.Stderr))
			}
		}
	}
	b.table.add("`status -A`, median of 5", fmt.Sprintf("%.2f s", ours.percentile(50).Seconds()), fmt.Sprintf("%.2f s", theirs.percentile(50).Seconds()),
		"5 × faster", 5*ours.percentile(50) <= theirs.percentile(50))
	return nil
}
