// Package property_test runs the decisions through random histories. A model of Cluster API v1.14 and one of
// our server act on a simulated Cluster, request by request, and an oracle holds the outcome to the promise.
package property_test

import (
	"flag"
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// defaults make the run the same each time. Flags on the command line win.
var defaults = map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.steps": "20", "rapid.nofailfile": "true"}

func TestMain(m *testing.M) {
	for name, value := range defaults {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	debug.SetGCPercent(1000) // The heap is tiny and all garbage.
	os.Exit(m.Run())
}

// landmarks are what the histories must reach for the test to mean something.
var landmarks = []string{
	"a hold: BelowFloor", "a hold: Paused", "a hold: OutsideWindow", "a hold: TooManyDeleting",
	"a hold: BeforeDelete", "a hold: RolledBack", "a hold: Rechecking", "a hold: WaitingForWorkloads",
	"a fix", "a rollback of a hold", "a remediation", "a backfill", "a failed create", "a first Machine that a change overtook",
	"a deletion down to the floor", "parallel deletions", "a reservation with no deletion",
	"an admission that lost a race", "a birth that lost a race", "an admission in a shared round",
	"a deletion with no list of Machines", "a birth with no list of Machines",
	"an outage: a deletion at rest", "an outage: a MachineSet isn't lowered", "a denial before the labels", "a label that can't be written",
	"a jam: an abandoned member fills the place", "a jam: an abandoned worker fills the place",
	"a jam: a MachineSet has a better victim", "a jam: a control plane would keep a failing member",
	"a jam: the victim is annotated too", "a jam: a rollback left a MachineSet lowered", "a jam: an old worker is sick",
	"a jam: evicted Pods need a Node of the next template", "a jam: a scale-down passes over the picked Machine",
	"a jam: a pool lacks replicas", "a jam: failing Machines are left over", "an override that lapses", "a drain that stalls",
}

func TestEveryHistoryKeepsThePromise(t *testing.T) {
	var weighted []event
	for _, e := range events {
		weighted = append(weighted, slices.Repeat([]event{e}, e.weight)...)
	}
	histories, reached := 0, map[string]int{}
	rapid.Check(t, func(t *rapid.T) {
		w := drawWorld(t)
		defer func() { w.kill(w.actors...) }()
		cure := oneOf(t, "cure", "the Nodes recover", "a fix", "a rollback")
		// Rapid favours small numbers, so the salt keeps histories from sharing their moves.
		salt := rapid.Uint64().Draw(t, "salt")
		t.Repeat(map[string]func(*rapid.T){"move": func(t *rapid.T) {
			// Each move has dice of its own, so it stays the same when rapid takes others out.
			w.dice = rand.New(rand.NewPCG(rapid.Uint64Min(1<<32).Draw(t, "dice"), salt))
			if w.move(pick(w, weighted...)); w.failure != "" {
				t.Fatal(w.failure)
			}
		}})
		if w.finish(cure); w.failure != "" {
			t.Fatal(w.failure)
		}
		histories++
		for landmark, was := range w.reached {
			if was {
				reached[landmark]++
			}
		}
	})

	for _, landmark := range landmarks {
		t.Logf("%5d of %d histories reach %s", reached[landmark], histories, landmark)
		// A few histories, as when one is replayed, needn't reach them all.
		if histories >= 1000 && reached[landmark] < 3 {
			t.Errorf("too few histories reach %s", landmark)
		}
	}
}

// move lets an event happen, and then the actors take some steps. Some may lag all the while.
func (w *world) move(e event) {
	w.logf("%s", e.name)
	e.happen(w, pick(w, w.owners...))
	lag := w.dice.IntN(2) == 0
	for _, a := range w.actors {
		a.stalled = lag && w.dice.IntN(4) == 0
	}
	w.run(pick(w, 0, 5, 15, 40, 100, 300))
}
