package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

const (
	// apart keeps what the controllers do after one request out of the next one's time.
	apart = 30 * time.Millisecond
	// warmUp is how many requests of each kind open the connections, and aren't counted.
	warmUp = 10
	// slowest is the target for the p99 of each kind of request.
	slowest = 250 * time.Millisecond

	// The copies from firstResting on stay at rest, those from firstHeld on are held, and those from firstFree on may lose every worker.
	firstResting, firstHeld, firstFree = 1, 3, 5
)

// request sends the ith request of a kind, and returns how long the client waited.
type request func(ctx context.Context, i int) (time.Duration, error)

// clustersForRequests is how many Clusters it takes to have a worker for each admitted DELETE.
func (s size) clustersForRequests() int { return firstFree + (warmUp+s.samples+workers-1)/workers }

// requests measures each kind of request. It leaves some copies in a rollout.
func (b *bench) requests(ctx context.Context) error {
	progress.Print("measuring requests")
	atRest, err := b.machinesOf(ctx, firstResting, firstHeld)
	held, heldErr := b.outdate(ctx, firstHeld, firstFree, "100%")
	free, freeErr := b.outdate(ctx, firstFree, b.clustersForRequests(), "0%")
	if err := errors.Join(err, heldErr, freeErr, b.waitQuiet(ctx, 0, settling)); err != nil {
		return err
	}
	// As in a real hold, each MachineSet has one victim.
	held = slices.CompactFunc(held, func(a, b clusterv1.Machine) bool { return a.Spec.ClusterName == b.Spec.ClusterName })
	rand.Shuffle(len(free), func(a, b int) { free[a], free[b] = free[b], free[a] })

	for _, kind := range []struct {
		name string
		send request
	}{
		{"Stamping a worker", b.create(only(atRest, false))},
		{"Stamping a control-plane Machine", b.create(only(atRest, true))},
		{"A DELETE outside a rollout", b.admitted(only(atRest, false), client.DryRunAll)},
		{"A denied DELETE", b.denied(held)},
		{"An admitted DELETE", b.admitted(free)},
	} {
		var waits series
		for i := range warmUp + b.samples {
			took, err := kind.send(ctx, i)
			if err := errors.Join(err, pause(ctx, apart)); err != nil {
				return fmt.Errorf("%s: %w", kind.name, err)
			}
			waits = append(waits, took)
		}
		b.table.addLatency(fmt.Sprintf("%s, p50 and p99 of %d", kind.name, b.samples), waits[warmUp:], slowest)
	}
	return nil
}

func timed(do func() error) (time.Duration, error) {
	began := time.Now()
	err := do()
	return time.Since(began), err
}

// create makes an InfraMachine and a Machine like one of these, as its owner would, and deletes them again.
// The slower of the two requests counts.
func (b *bench) create(like []clusterv1.Machine) request {
	return func(ctx context.Context, i int) (slower time.Duration, _ error) {
		infra, machine := sibling(like[i%len(like)])
		for _, object := range []client.Object{infra, machine} {
			took, err := timed(func() error { return b.lab.Client.Create(ctx, object) })
			if err != nil {
				return 0, err
			}
			if object.GetLabels()[v1alpha1.GenerationLabel] != "1" {
				return 0, fmt.Errorf("%T %s has the labels %v", object, object.GetName(), object.GetLabels())
			}
			slower = max(slower, took)
		}
		return slower, errors.Join(b.lab.Client.Delete(ctx, machine), b.lab.Client.Delete(ctx, infra))
	}
}

func (b *bench) denied(victims []clusterv1.Machine) request {
	return func(ctx context.Context, i int) (time.Duration, error) {
		victim := &victims[i%len(victims)]
		took, err := timed(func() error { return b.lab.Client.Delete(ctx, victim) })
		if !apierrors.IsForbidden(err) {
			return 0, errors.Join(fmt.Errorf("%s wasn't denied", victim.Name), err)
		}
		return took, nil
	}
}

func (b *bench) admitted(victims []clusterv1.Machine, options ...client.DeleteOption) request {
	return func(ctx context.Context, i int) (time.Duration, error) {
		return timed(func() error { return b.lab.Client.Delete(ctx, &victims[i%len(victims)], options...) })
	}
}
