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
	// warmUp is how many requests of each side open its connections, and record the first denials, uncounted.
	warmUp = 10
	// nowhere is no Cluster's name.
	nowhere = "nowhere"
)

// comparison is one kind of request, as each side saw it.
type comparison struct {
	name                 string
	limit                float64
	ours, nothing, least series
}

// request sends the ith request as one of the sides, and returns how long the client waited.
type request func(ctx context.Context, c client.Client, i int) (time.Duration, error)

// requests measures each kind of request in the copies with a number below end. It uses them up.
func (b *bench) requests(ctx context.Context, s sides, end int) ([]comparison, error) {
	progress.Print("measuring requests")
	const first = 1
	few := max((end-first)/20, 1)
	atRest, err := b.machinesOf(ctx, first, first+few)
	held, heldErr := b.outdate(ctx, s, first+few, first+2*few, "100%")
	free, freeErr := b.outdate(ctx, s, first+2*few, end, "0%")
	if err := errors.Join(err, heldErr, freeErr, b.waitQuiet(ctx, 0, settling)); err != nil {
		return nil, err
	}
	// As in a real hold, each MachineSet has one victim.
	held = slices.CompactFunc(held, func(a, b clusterv1.Machine) bool { return a.Spec.ClusterName == b.Spec.ClusterName })

	var comparisons []comparison
	for _, kind := range []struct {
		comparison
		samples int
		refuse  bool
		send    request
	}{
		{comparison{name: "Stamping a worker", limit: 1.2}, b.samples, false, b.create(s, only(atRest, false))},
		{comparison{name: "Stamping a control-plane Machine", limit: 2}, b.samples, false, b.create(s, only(atRest, true))},
		{comparison{name: "A denied DELETE", limit: 1.2}, b.samples, true, denied(held)},
		{comparison{name: "A dry run of a DELETE, which is decided on a fresh read", limit: 2}, b.samples, false, dryRun(free)},
		{comparison{name: "An admitted DELETE", limit: 2}, min(b.samples, len(free)/3-warmUp), false, admitted(free)},
	} {
		s.standIn.refuseAll(kind.refuse)
		if err := kind.measure(ctx, s, kind.samples, kind.send); err != nil {
			return nil, fmt.Errorf("%s: %w", kind.name, err)
		}
		progress.Printf("%s, %d times: %s, against %s and the least of %s", kind.name, kind.samples, kind.ours, kind.nothing, kind.least)
		comparisons = append(comparisons, kind.comparison)
	}
	return comparisons, nil
}

func (c *comparison) measure(ctx context.Context, s sides, samples int, send request) error {
	turns := []struct {
		client client.Client
		into   *series
	}{{s.ours, &c.ours}, {s.nothing, &c.nothing}, {s.least, &c.least}}
	for i := range warmUp + samples {
		for _, turn := range turns {
			took, err := send(ctx, turn.client, i)
			if err := errors.Join(err, pause(ctx, apart)); err != nil {
				return err
			}
			if i >= warmUp {
				*turn.into = append(*turn.into, took)
			}
		}
		// Ours goes first once, for the stand-in to imitate.
		rand.Shuffle(len(turns), func(a, b int) { turns[a], turns[b] = turns[b], turns[a] })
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
		if c != s.ours {
			// Otherwise the server would label it afterwards, in the time of the next sample.
			machine.Spec.ClusterName, machine.Labels[clusterv1.ClusterNameLabel] = nowhere, nowhere
		}
		took, err := timed(func() error { return errors.Join(c.Create(ctx, infra), c.Create(ctx, machine)) })
		for _, object := range []client.Object{machine, infra} {
			if stamped := object.GetLabels()[v1alpha1.GenerationLabel] == "1"; err == nil && stamped == (c == s.nothing) {
				err = fmt.Errorf("%T %s has the labels %v", object, object.GetName(), object.GetLabels())
			}
			if c == s.ours {
				s.standIn.imitate(object)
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

func dryRun(victims []clusterv1.Machine) request {
	return func(ctx context.Context, c client.Client, i int) (time.Duration, error) {
		return timed(func() error { return c.Delete(ctx, &victims[i%len(victims)], client.DryRunAll) })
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
