package witness

import (
	"fmt"
	"slices"
	"time"
)

const clockLayout = "15:04:05.000"

// tally is what the witness has seen of one owner.
type tally struct {
	Owner
	working []string
	lowest  int
	breach  error
	history []string
}

func (t *tally) observe(now time.Time, working []string) {
	first := len(t.history) == 0
	if !first && slices.Equal(working, t.working) {
		return
	}
	if first || len(working) < t.lowest {
		t.lowest = len(working)
	}
	t.working = working
	t.judge(now)
}

func (t *tally) setFloor(now time.Time, floor int) {
	t.Floor = floor
	t.judge(now)
}

// judge keeps the first breach, whatever happens later.
func (t *tally) judge(now time.Time) {
	clock := now.Format(clockLayout)
	line := fmt.Sprintf("%s %s: %d working, floor %d %v", clock, t.Name, len(t.working), t.Floor, t.working)
	if len(t.working) < t.Floor {
		line += " BELOW THE FLOOR"
		if t.breach == nil {
			t.breach = fmt.Errorf("at %s, %s had %d working Nodes, below its floor of %d", clock, t.Name, len(t.working), t.Floor)
		}
	}
	t.history = append(t.history, line)
}
