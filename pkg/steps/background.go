package steps

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// maxBackoff is the longest wait between tries that don't pass, unless the step's interval is longer.
	maxBackoff = time.Minute
	// staleAfter is how long past its time a result still stands while the next one is fetched.
	staleAfter = 10 * time.Second
	// maxQueued replaces staleAfter for a check that waits for a slot, as many do in a large Cluster.
	maxQueued = time.Minute
	// askAgain is how soon a check that waits its turn must be asked for again, and wantedFor how long it keeps
	// its place without that. Its Machine may be gone by its turn, or a step before it may fail.
	askAgain  = 2 * time.Second
	wantedFor = 5 * time.Second
	// readingStands is how long a reading is shown while later ones fail too: each new text is a write.
	readingStands = 5 * time.Minute
	// forgetAfter is how long a result is kept that nothing asks for.
	forgetAfter = time.Hour
	// forgetUnwrittenAfter replaces forgetAfter for a POST whose success isn't stored yet.
	forgetUnwrittenAfter = 7 * 24 * time.Hour
)

// Background runs slow checks apart from the caller, so that no endpoint delays another.
type Background struct {
	ctx   context.Context
	clock clock.PassiveClock
	wake  func(cluster client.ObjectKey)
	// parallelism is for how many Machines of a Cluster one step is checked at once.
	parallelism int64

	mu    sync.Mutex
	polls map[string]*poll
	// slots limits the checks under way, by Cluster and step. A semaphore serves its waiters in order.
	slots map[string]*semaphore.Weighted
	swept time.Time
	// stopping is true once no action may start.
	stopping bool
}

// poll is one slow check of one Machine or upgrade.
type poll struct {
	group string
	acts  bool
	// unwritten is true for a POST until its success is seen written down.
	unwritten bool
	last      result
	// worded is when last.why was made.
	worded  time.Time
	due     time.Time
	backoff time.Duration
	running bool
	// queued is the look to run, while it is due and waits for a slot.
	queued func(context.Context) result
	// asked is when a step last asked for the result.
	asked time.Time
}

// stale reports whether the last result is too old to stand while the next one is fetched.
func (p *poll) stale(now time.Time) bool {
	late := now.Sub(p.due)
	return !p.running && (late > maxQueued || late > staleAfter && p.queued == nil)
}

// NewBackground returns a Background whose checks end with ctx. It calls wake when one has a result. See also Start.
func NewBackground(ctx context.Context, clock clock.PassiveClock, parallelism int, wake func(cluster client.ObjectKey)) *Background {
	return &Background{
		ctx: ctx, clock: clock, wake: wake, parallelism: int64(parallelism),
		polls: map[string]*poll{}, slots: map[string]*semaphore.Weighted{},
	}
}

// poll returns the latest result of a slow check, and unknown until there is one. A look is repeated every interval,
// and less often while it is unknown. An action is repeated less and less often until it passes, and never after that.
//
// The check runs after the step has returned. So it must set its own timeout, and must not touch r.progress, r.Memory,
// r.Machine's annotations or r.Workload.Cached.
func (r *run) poll(ctx context.Context, interval time.Duration, check func(context.Context) result) result {
	b := r.engine.Background
	if b == nil {
		return check(ctx).after(interval)
	}
	cluster, acts := client.ObjectKeyFromObject(r.Cluster), r.step.Acts()
	group, key := cluster.String()+"/"+r.step.key(), r.pollKey(r.step, *r.progress)
	if acts {
		check = r.unlessDone(check)
	} else {
		// What was seen before the gate changed, an action was done or another Node left says nothing now.
		key += fmt.Sprint("/", r.step.Gate.UID, "/", r.step.Gate.Generation, "/", r.Memory.lastAction().UnixNano())
		if r.step.Phase == BeforeDelete {
			key += fmt.Sprint(sets.List(r.Leaving))
		}
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	b.sweep(r.now)
	p := b.polls[key]
	switch stale := p != nil && !acts && p.stale(r.now); {
	case stale && p.queued != nil:
		p.last = unknown("checking") // It keeps its place in the queue.
	case stale, p == nil:
		p = &poll{group: group, acts: acts, unwritten: r.step.leavesNoTrace(), last: unknown("checking"), due: r.now}
		p.last.unseen = true
		b.polls[key] = p
	}
	p.asked = r.now
	if b.slots[group] == nil {
		b.slots[group] = semaphore.NewWeighted(b.parallelism)
	}
	switch slots := b.slots[group]; {
	case p.running, acts && (p.last.passes() || b.stopping):
		return p.last
	case r.now.Before(p.due):
		return p.last.after(p.due.Sub(r.now))
	case p.queued != nil:
		// It has its place already.
	case slots.TryAcquire(1):
		p.running = true
		go b.fetch(cluster, p, interval, check)
		return p.last
	case acts:
		// Only a check that has just reached its step may start an action: the Cluster may be paused a moment later.
		// The call that frees a slot wakes the Cluster.
		return p.last.after(askAgain)
	default:
		go b.fetchInTurn(cluster, p, interval, slots)
	}
	p.queued = check
	return p.last.after(askAgain)
}

// pollKey names one attempt at a step for one Machine or upgrade.
func (t Target) pollKey(step Step, p progress) string {
	uid := t.Cluster.UID
	if t.Machine != nil {
		uid = t.Machine.UID
	}
	return fmt.Sprint(client.ObjectKeyFromObject(t.Cluster), "/", uid, "/", step.key(), "/", p.Attempt, "/", p.Started.UnixNano())
}

// fetchInTurn waits for a slot, and then runs the queued check if that is still wanted.
func (b *Background) fetchInTurn(cluster client.ObjectKey, p *poll, interval time.Duration, slots *semaphore.Weighted) {
	if slots.Acquire(b.ctx, 1) != nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	check := p.queued
	p.queued = nil
	if b.clock.Since(p.asked) > wantedFor {
		slots.Release(1)
		return
	}
	p.running = true
	go b.fetch(cluster, p, interval, check)
}

// fetch runs a check that has a slot, and gives the slot back.
func (b *Background) fetch(cluster client.ObjectKey, p *poll, interval time.Duration, check func(context.Context) result) {
	res := check(b.ctx)
	res.again = 0
	defer b.wake(cluster)

	b.mu.Lock()
	defer b.mu.Unlock()
	if res.passes() || !p.acts && res.known() {
		p.backoff = 0
	} else {
		p.backoff = max(interval, min(2*p.backoff, maxBackoff))
	}
	now := b.clock.Now()
	if res.drifts && p.last.drifts && now.Sub(p.worded) < readingStands {
		res.why = p.last.why
	} else {
		p.worded = now
	}
	p.last, p.due, p.running = res, now.Add(max(interval, p.backoff)), false
	b.slots[p.group].Release(1)
}

// sweep forgets the results that nothing asks for, and the slots of steps that have no results left.
func (b *Background) sweep(now time.Time) {
	if now.Sub(b.swept) < time.Minute {
		return
	}
	b.swept = now
	slots := map[string]*semaphore.Weighted{}
	for key, p := range b.polls {
		kept := forgetAfter
		if p.unwritten && p.last.passes() {
			kept = forgetUnwrittenAfter
		}
		if !p.running && p.queued == nil && now.Sub(p.due) > kept {
			delete(b.polls, key)
		} else {
			slots[p.group] = b.slots[p.group]
		}
	}
	b.slots = slots
}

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
