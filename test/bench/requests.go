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

// apart keeps what the controllers do after one request out of the next one's time.
const apart = 30 * time.Millisecond

// pair is one kind of request, through our webhook and through one that does nothing.
type pair struct {
	name          string
	limit         float64
	ours, nothing series
}

// request sends the ith request as one of the sides, and returns how long the client waited.
type request func(ctx context.Context, c client.Client, i int) (time.Duration, error)

// requests measures each kind of request in the Clusters with the numbers from first up to end. It uses them up.
func (b *bench) requests(ctx context.Context, s sides, first, end int) ([]pair, error) {
	progress.Print("measuring requests")
	fifth := max((end-first)/5, 1)
	atRest, err := b.machinesOf(ctx, first, first+fifth)
	held, heldErr := b.outdate(ctx, s, first+fifth, first+2*fifth, "100%")
	free, freeErr := b.outdate(ctx, s, first+2*fifth, end, "0%")
	if err := errors.Join(err, heldErr, freeErr, b.waitQuiet(ctx, 0, settling)); err != nil {
		return nil, err
	}
	// As in a real hold, each MachineSet has one victim.
	held = slices.CompactFunc(held, func(a, b clusterv1.Machine) bool { return a.Spec.ClusterName == b.Spec.ClusterName })

	var pairs []pair
	for _, kind := range []struct {
		pair
		samples int
		refuse  bool
		send    request
	}{
		{pair{name: "Stamping a worker", limit: 1.2}, b.samples, false, b.create(s, only(atRest, false))},
		{pair{name: "A denied DELETE", limit: 1.2}, b.samples, true, denied(held)},
		{pair{name: "An admitted DELETE", limit: 2}, min(b.samples, len(free)/2-warmUp), false, admitted(free)},
		{pair{name: "Stamping a control-plane Machine", limit: 2}, b.samples, false, b.create(s, only(atRest, true))},
	} {
		s.refuse.Store(kind.refuse)
		if err := kind.measure(ctx, s, kind.samples, kind.send); err != nil {
			return nil, fmt.Errorf("%s: %w", kind.name, err)
		}
		progress.Printf("%s: %s, against %s", kind.name, kind.ours, kind.nothing)
		pairs = append(pairs, kind.pair)
	}
	return pairs, nil
}

// warmUp is how many requests of each side open its connections, and record the first denials, uncounted.
const warmUp = 10

func (p *pair) measure(ctx context.Context, s sides, samples int, send request) error {
	turns := []struct {
		client client.Client
		into   *series
	}{{s.ours, &p.ours}, {s.nothing, &p.nothing}}
	for i := range warmUp + samples {
		rand.Shuffle(len(turns), func(a, b int) { turns[a], turns[b] = turns[b], turns[a] })
		for _, turn := range turns {
			took, err := send(ctx, turn.client, i)
			if err := errors.Join(err, pause(ctx, apart)); err != nil {
				return err
			}
			if i >= warmUp {
				*turn.into = append(*turn.into, took)
			}
		}
	}
	return nil
}

func timed(do func() error) (time.Duration, error) {
	began := time.Now()
	err := do()
	return time.Since(began), err
}

// create makes an InfraMachine and a Machine like one of these, as its owner would, and deletes them again.
func (b *bench) create(s sides, like []clusterv1.Machine) request {
	return func(ctx context.Context, c client.Client, i int) (time.Duration, error) {
		infra, machine := sibling(like[i%len(like)])
		took, err := timed(func() error { return errors.Join(c.Create(ctx, infra), c.Create(ctx, machine)) })
		for _, object := range []client.Object{machine, infra} {
			if stamped := object.GetLabels()[v1alpha1.GenerationLabel] == "1"; err == nil && stamped != (c == s.ours) {
				err = fmt.Errorf("%T %s has the labels %v", object, object.GetName(), object.GetLabels())
			}
			err = errors.Join(err, b.lab.Client.Delete(ctx, object))
		}
		return took, err
	}
}

func denied(victims []clusterv1.Machine) request {
	return func(ctx context.Context, c client.Client, i int) (time.Duration, error) {
		victim := &victims[i%len(victims)]
		took, err := timed(func() error { return c.Delete(ctx, victim) })
		if !apierrors.IsForbidden(err) {
			return 0, errors.Join(fmt.Errorf("%s wasn't denied", victim.Name), err)
		}
		return took, nil
	}
}

func admitted(victims []clusterv1.Machine) request {
	rand.Shuffle(len(victims), func(a, b int) { victims[a], victims[b] = victims[b], victims[a] })
	return func(ctx context.Context, c client.Client, _ int) (time.Duration, error) {
		victim := &victims[0]
		victims = victims[1:]
		return timed(func() error { return c.Delete(ctx, victim) })
	}
}
