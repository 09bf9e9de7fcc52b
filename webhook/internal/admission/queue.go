package admission

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/inventory"
)

// queue lines up the requests about the Machines of each MachineSet or control plane, and serves them in rounds.
// A round takes all the requests that wait, and then reads. So no request is decided on a read that began before it arrived.
//
// The queue only saves work. What keeps two replicas from spending the same room is the compare-and-swap on the record.
type queue struct {
	client client.Client

	mu sync.Mutex
	// waiting has a key for as long as a goroutine serves that key.
	waiting map[queueKey][]*request
}

type queueKey struct {
	cluster    client.ObjectKey
	controller v1alpha1.OwnerReference
}

// request is an admission request that waits for its answer.
type request struct {
	ctx     context.Context
	machine *clusterv1.Machine
	// needsMachines makes the request's next round list the Cluster's Machines.
	needsMachines bool
	decide        func(context.Context, *snapshot) error
	done          chan error
}

var (
	// errNeedsMachines sends a request on to the next round, which will list the Machines.
	errNeedsMachines = errors.New("the decision needs the Cluster's Machines")
	// errReadAgain sends a request on to the next round, once its change to the record is stored.
	errReadAgain = errors.New("the decision must be confirmed by another read")
	// errNoOwner means that the Cluster or the owner is gone.
	errNoOwner = errors.New("the Machine has no owner")
	// errPanicked means that a round panicked.
	errPanicked = errors.New("panic")
)

// afterConflict has jitter because two replicas that retry in step would collide again.
var afterConflict = wait.Backoff{Duration: 2 * time.Millisecond, Factor: 2, Jitter: 2, Steps: 7}

func newQueue(live client.Client) *queue {
	return &queue{client: live, waiting: map[queueKey][]*request{}}
}

// submit calls decide with a fresh snapshot of a Machine's owner, and returns the result once the record is stored.
// decide may be called several times, on another goroutine. The result is zero if the Machine has no owner that can be gated.
// needsMachines is a guess, which saves a round if it is right.
func submit[Result any](ctx context.Context, q *queue, machine *clusterv1.Machine, needsMachines bool,
	decide func(context.Context, *snapshot) (Result, error),
) (Result, error) {
	var none, result Result
	kind, name := inventory.ControllerOf(machine)
	if kind == "" {
		return none, nil
	}
	r := &request{ctx: ctx, machine: machine, needsMachines: needsMachines, done: make(chan error, 1)}
	r.decide = func(ctx context.Context, s *snapshot) (err error) {
		result, err = decide(ctx, s)
		return err
	}
	q.add(queueKey{client.ObjectKey{Namespace: machine.Namespace, Name: machine.Spec.ClusterName}, v1alpha1.OwnerReference{Kind: kind, Name: name}}, r)

	select {
	case <-ctx.Done():
		return none, ctx.Err()
	case err := <-r.done:
		switch {
		case err == nil:
			return result, nil
		case errors.Is(err, errNoOwner):
			return none, nil
		case errors.Is(err, errPanicked):
			panic(err) // Each webhook has its own answer to a panic: see Register.
		default:
			return none, err
		}
	}
}

func (q *queue) add(key queueKey, r *request) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if _, served := q.waiting[key]; !served {
		go q.serve(key)
	}
	q.waiting[key] = append(q.waiting[key], r)
}

func (q *queue) serve(key queueKey) {
	backoff := afterConflict
	for batch := q.take(key, nil); len(batch) > 0; batch = q.take(key, batch) {
		outcomes, err := q.round(key.cluster, batch)
		if inventory.IsStale(err) {
			time.Sleep(backoff.Step())
			continue
		}
		backoff = afterConflict
		var unanswered []*request
		for i, r := range batch {
			switch {
			case err != nil:
				r.done <- err
			case errors.Is(outcomes[i], errNeedsMachines):
				r.needsMachines, unanswered = true, append(unanswered, r)
			case errors.Is(outcomes[i], errReadAgain):
				unanswered = append(unanswered, r)
			default:
				r.done <- outcomes[i]
			}
		}
		batch = unanswered
	}
}

// take returns the next round's requests, oldest first. If there are none, the caller must stop serving the key.
func (q *queue) take(key queueKey, unanswered []*request) []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	batch := slices.DeleteFunc(append(unanswered, q.waiting[key]...), func(r *request) bool { return r.ctx.Err() != nil })
	if q.waiting[key] = nil; len(batch) == 0 {
		delete(q.waiting, key)
	}
	return batch
}

// round reads once, decides on each request in turn, and writes once. After an error, none of the outcomes counts.
func (q *queue) round(cluster client.ObjectKey, batch []*request) (outcomes []error, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanicked, cause, debug.Stack())
		}
	}()
	// One caller that gives up must not cancel the others' read.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(batch[0].ctx), patience)
	defer cancel()

	s, err := read(ctx, q.client, cluster, batch[0].machine, slices.ContainsFunc(batch, func(r *request) bool { return r.needsMachines }))
	if err != nil {
		return nil, err
	}
	outcomes = make([]error, len(batch))
	wrote := make([]bool, len(batch))
	for i, r := range batch {
		before := s.owner.Record
		// A caller that has given up would only leave a reservation behind.
		if outcomes[i] = r.ctx.Err(); outcomes[i] == nil {
			outcomes[i] = r.decide(r.ctx, s)
		}
		wrote[i] = s.changedFrom(before)
	}
	if err = s.write(ctx, q.client); err == nil || inventory.IsStale(err) {
		return outcomes, err
	}
	// A request that needed no write, such as a remediation, must not fail with the others.
	for i := range batch {
		if outcomes[i] = errReadAgain; wrote[i] {
			outcomes[i] = err
		}
	}
	return outcomes, nil
}
