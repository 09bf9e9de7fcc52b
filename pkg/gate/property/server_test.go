package property_test

import "time"

// maxLag is how far a cache may be behind.
const maxLag = 40 * time.Second

// server is one life of our server's two replicas. All that they keep in memory is lost in a restart.
type server struct {
	started time.Time
	// calls are the deletions that either replica has yet to answer.
	calls []*call
	// leader is the cache that the controllers read. The webhooks read none.
	leader             *cache
	rollouts, verdicts *actor
	// wakes counts how often the leader has looked for deletions that failed before it started.
	wakes int
	// caughtUp is when the cache last showed everything.
	caughtUp time.Time
}

// cache is kept by an informer for each kind, and these don't keep in step.
type cache struct {
	snapshot
	writes                         int
	ofRecords, ofMachines, ofSpecs *actor
}

func (w *world) newCache() *cache {
	c := &cache{}
	inform := func(writes *int, read func(*world)) *actor {
		read(w)
		return w.spawn(func() int { return *writes }, func(*actor) {
			read(w)
			c.writes++
		})
	}
	c.ofRecords, c.ofMachines, c.ofSpecs = inform(&w.recordWrites, c.readRecords), inform(&w.machineWrites, c.readMachines), inform(&w.specWrites, c.readSpecs)
	return c
}

func (s *server) informers() []*actor {
	return []*actor{s.leader.ofRecords, s.leader.ofMachines, s.leader.ofSpecs}
}

func (w *world) startServer() {
	w.now = w.now.Add(time.Second)
	s := &server{started: w.now, caughtUp: w.now, leader: w.newCache()}
	s.rollouts = w.spawn(func() int { return s.leader.writes }, func(a *actor) { w.reconcileRollouts(a, s) })
	s.verdicts = w.spawn(func() int { return s.leader.writes + w.nodeWrites }, func(a *actor) { w.reconcileVerdicts(a, s.leader.snapshot) })
	w.server = s
	w.oracle.serverStarted()
}

func (w *world) stopServer() {
	if s := w.server; s != nil {
		w.kill(append(s.informers(), s.rollouts, s.verdicts)...)
		w.server = nil
	}
}

// pass moves the clock, and keeps the caches within maxLag of it.
func (w *world) pass(d time.Duration) {
	w.now = w.now.Add(d)
	if s := w.server; s != nil && w.now.Sub(s.caughtUp) > maxLag {
		for _, informer := range s.informers() {
			informer.resume()
		}
		s.caughtUp = w.now
	}
}
