package property_test

import (
	"iter"
	"slices"
	"time"
)

// actor is a controller or a person, as a coroutine. Only one runs at a time, from one pause to the
// next, so the dice alone decide how their reads and writes interleave.
type actor struct {
	// watches sums the counters of what wakes it.
	watches func() int
	seen    int
	// again and timer are its requeues: at once, and at a time.
	again bool
	timer time.Time

	busy, stalled, killed bool
	resume                func() (struct{}, bool)
	stop                  func()
	yield                 func(struct{}) bool
}

// killed unwinds an actor that is stopped in the middle of its work.
type killed struct{}

func (w *world) spawn(watches func() int, reconcile func(*actor)) *actor {
	a := &actor{watches: watches, again: true}
	a.resume, a.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				panic(cause)
			}
		}()
		for a.yield = yield; ; a.pause() {
			a.busy, a.seen, a.again, a.timer = true, a.watches(), false, time.Time{}
			reconcile(a)
			a.busy = false
		}
	})
	w.actors = append(w.actors, a)
	return a
}

// pause lets the others run. It stands between any two requests to the API server.
func (a *actor) pause() {
	if !a.yield(struct{}{}) {
		panic(killed{})
	}
}

func (a *actor) wakeAt(t time.Time) {
	if a.timer.IsZero() || t.Before(a.timer) {
		a.timer = t
	}
}

func (w *world) kill(actors ...*actor) {
	for _, a := range actors {
		a.stop()
		a.killed = true
	}
	w.actors = slices.DeleteFunc(slices.Clone(w.actors), func(a *actor) bool { return a.killed })
}

// run takes up to n steps, and reports whether all who aren't stalled are then at rest.
func (w *world) run(n int) bool {
	var awake []*actor
	for w.oracle.observe(); w.failure == ""; n-- {
		awake = awake[:0]
		for _, a := range w.actors {
			if !a.stalled && (a.busy || a.again || a.seen != a.watches() || !a.timer.IsZero() && !w.now.Before(a.timer)) {
				awake = append(awake, a)
			}
		}
		if len(awake) == 0 || n == 0 {
			break
		}
		awake[w.dice.IntN(len(awake))].resume()
		w.oracle.observe()
	}
	return len(awake) == 0
}

// runUntil reports whether something came about before long.
func (w *world) runUntil(done func() bool) bool {
	for n := 0; n < 300 && !done(); n++ {
		if w.run(1) {
			break
		}
	}
	return done()
}

func (w *world) unstall() {
	for _, a := range w.actors {
		a.stalled = false
	}
}

// settle runs until nothing is left to do, now or at any later time. Cluster API's backoff is no
// such time: what it was denied, it tries again only when it is woken.
func (w *world) settle() {
	w.unstall()
	for range 200 {
		if !w.run(50_000) {
			break
		}
		var next actor
		for _, a := range w.actors {
			if !a.timer.IsZero() {
				next.wakeAt(a.timer)
			}
		}
		if next.timer.IsZero() {
			w.oracle.settled()
			return
		}
		w.logf("%s pass", next.timer.Sub(w.now))
		w.pass(next.timer.Sub(w.now))
	}
	w.failf("the controllers never come to rest")
}
