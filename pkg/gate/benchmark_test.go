package gate_test

import (
	"fmt"
	"testing"
)

// BenchmarkAPool is what the rollout controller works out for one pool. Ten times the Machines should cost ten times as much.
func BenchmarkAPool(b *testing.B) {
	for _, n := range []int{50, 500} {
		names := make([]string, n)
		for i := range names {
			names[i] = fmt.Sprint("worker-", i)
		}
		held := workers(n).old(names...).replacement("new").scaled(1, n-10)
		for _, name := range names[:10] {
			r, m := held.machine(name)
			held.Record.Status = r.Note(m, r.Decide(m))
		}
		for state, s := range map[string]*story{
			"at rest":     workers(n).current(names...),
			"held":        held,
			"rolled back": workers(n).current(names...).scaled(1, n-1),
		} {
			b.Run(fmt.Sprintf("%s/%d", state, n), func(b *testing.B) {
				for b.Loop() {
					r := s.assess()
					r.Spec()
					r.NextChange(r.Review().Status)
					r.Remedy()
					for _, m := range r.Owner.Machines {
						r.Stamp(m)
					}
				}
			})
		}
	}
}
