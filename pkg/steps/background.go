package steps

import (
	"context"
	"fmt"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// maxBackoff is the longest wait between tries that don't hold, unless the step's interval is longer.
	maxBackoff = time.Minute
	// staleAfter is how long past its time a result still stands while the next one is fetched.
	staleAfter = 10 * time.Second
	// maxQueued is the same for a check that waits its turn, as many may in a large Cluster.
	maxQueued = time.Minute
	// readingStands is how long a reading is shown while later ones fail too: each new text is a write.
	readingStands = 5 * time.Minute
	// forgetAfter is how long a result is kept that nothing asks for.
	forgetAfter = time.Hour
	// forgetUnwrittenAfter is the same for a POST's success that isn't written down. Its Machine may be gone.
	forgetUnwrittenAfter = 7 * 24 * time.Hour
)

// Background runs slow checks apart from the caller, so that no endpoint delays another.
type Background struct {
	ctx   context.Context
	clock clock.PassiveClock
	wake  func(cluster client.ObjectKey)
	// parallelism is for how many Machines of a Cluster one step is checked at once.
	parallelism int

	mu    sync.Mutex
	polls map[string]*poll
	// running counts the checks under way, by Cluster and step.
	running map[string]int
	// queues holds the checks that are due and wait for a slot, by the same key.
	queues map[string]sets.Set[*poll]
	swept  time.Time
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
	// queued is true while it is due, and waits for the step's other checks.
	queued bool
	// offered is since when a free slot has been kept for it.
	offered time.Time
}

// stale reports whether the last result is too old to stand while the next one is fetched.
func (p *poll) stale(now time.Time) bool {
	late := now.Sub(p.due)
	return !p.running && (late > maxQueued || late > staleAfter && !p.queued)
}

// NewBackground returns a Background whose checks end with ctx. It calls wake when one has a result. See also Start.
func NewBackground(ctx context.Context, clock clock.PassiveClock, parallelism int, wake func(cluster client.ObjectKey)) *Background {
	return &Background{
		ctx: ctx, clock: clock, wake: wake, parallelism: parallelism,
		polls: map[string]*poll{}, running: map[string]int{}, queues: map[string]sets.Set[*poll]{},
	}
}

// poll returns the latest result of a slow check, and unknown until there is one. The check is
// repeated every interval, backing off while it is unknown; an action backs off until it holds, and
// isn't repeated then. It runs after the step has returned, so it must set its own timeout, and
// must not touch r.progress, r.Memory, r.Machine's annotations or r.Workload.Cached.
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
	case stale && p.queued:
		p.last = unknown("checking") // It keeps its place in the queue.
	case stale, p == nil:
		p = &poll{group: group, acts: acts, unwritten: r.step.leavesNoTrace(), last: unknown("checking"), due: r.now}
		p.last.unseen = true
		b.polls[key] = p
	}
	switch {
	case p.running, acts && (p.last.passes() || b.stopping):
		return p.last
	case r.now.Before(p.due):
		return p.last.after(p.due.Sub(r.now))
	case b.running[group] >= b.parallelism:
		b.enqueue(p)
	case b.running[group]+b.offerAhead(p, r.now) >= b.parallelism:
		b.enqueue(p)
		return p.last.after(turnKept)
	default:
		b.dequeue(p)
		p.running = true
		b.running[group]++
		go b.fetch(cluster, p, interval, check)
	}
	return p.last
}

// pollKey names one attempt at a step for one Machine or upgrade.
func (t Target) pollKey(step Step, p progress) string {
	uid := t.Cluster.UID
	if t.Machine != nil {
		uid = t.Machine.UID
	}
	return fmt.Sprint(client.ObjectKeyFromObject(t.Cluster), "/", uid, "/", step.key(), "/", p.Attempt, "/", p.Started.UnixNano())
}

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
	if b.running[p.group]--; b.running[p.group] == 0 {
		delete(b.running, p.group)
	}
}

func (b *Background) sweep(now time.Time) {
	if now.Sub(b.swept) < time.Minute {
		return
	}
	b.swept = now
	for key, p := range b.polls {
		kept := forgetAfter
		if p.unwritten && p.last.passes() {
			kept = forgetUnwrittenAfter
		}
		if !p.running && now.Sub(p.due) > kept {
			b.dequeue(p)
			delete(b.polls, key)
		}
	}
}
