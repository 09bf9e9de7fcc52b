package steps

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// turnKept is how long a free slot is kept for the check whose turn it is. Nothing may want that one any more.
const turnKept = 2 * time.Second

// offerAhead keeps the free slots for the checks that have been due for longer than p, and counts
// those. Machines are checked in a fixed order, so the first ones would take every slot.
func (b *Background) offerAhead(p *poll, now time.Time) (ahead int) {
	for other := range b.queues[p.group] {
		if !other.due.Before(p.due) {
			continue
		}
		if other.offered.IsZero() {
			other.offered = now
		}
		if now.Sub(other.offered) < turnKept {
			ahead++
		} else {
			b.dequeue(other)
		}
	}
	return ahead
}

func (b *Background) enqueue(p *poll) {
	if b.queues[p.group] == nil {
		b.queues[p.group] = sets.New[*poll]()
	}
	b.queues[p.group].Insert(p)
	p.queued, p.offered = true, time.Time{}
}

func (b *Background) dequeue(p *poll) {
	if p.queued = false; b.queues[p.group].Delete(p).Len() == 0 {
		delete(b.queues, p.group)
	}
}
