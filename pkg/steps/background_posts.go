package steps

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// stopPatience leaves a Pod's preStop and the rest of the shutdown their share of its 30 seconds.
	stopPatience = 20 * time.Second
	stopInterval = 20 * time.Millisecond
	// writtenWithin is how long a stop expects a success to be written down. An older one has most likely lost its Machine.
	writtenWithin = time.Minute
)

// Collect puts into the memory each POST that has succeeded since the last check. Run may never come to its
// step: one before it may fail by now, or the Cluster be paused for a move. The memory must be as it was stored.
func (e *Engine) Collect(list []Step, target Target) {
	b := e.Background
	if b == nil {
		return
	}
	for _, step := range list {
		if saved, begun := target.Memory.Steps[step.key()]; begun && step.leavesNoTrace() && b.owes(target.pollKey(step, saved), saved) {
			saved.Done = e.Clock.Now().UTC()
			target.Memory.set(step.key(), saved)
		}
	}
}

// owes reports whether a POST has succeeded that the stored progress doesn't show.
func (b *Background) owes(key string, stored progress) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	p := b.polls[key]
	if p == nil || !p.last.passes() {
		return false
	}
	p.unwritten = stored.Done.IsZero()
	return p.unwritten
}

// Start waits for ctx to end, and then for the actions under way to be answered and written down, so that the
// next leader doesn't send them again. It starts no more of them meanwhile.
func (b *Background) Start(ctx context.Context) error {
	<-ctx.Done()
	b.mu.Lock()
	b.stopping = true
	b.mu.Unlock()
	// What takes longer is sent again, with the same key.
	_ = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), stopInterval, stopPatience, true, func(context.Context) (bool, error) {
		return b.idle(), nil
	})
	return nil
}

// NeedLeaderElection is false, since a manager then keeps its controllers and its lease until Start returns.
func (*Background) NeedLeaderElection() bool { return false }

func (b *Background) idle() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, p := range b.polls {
		if p.acts && p.running || p.unwritten && p.last.passes() && b.clock.Since(p.worded) < writtenWithin {
			return false
		}
	}
	return true
}
