package property_test

import (
	"path/filepath"
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/mistake"
)

const (
	outOfOrder = "out of order"
	crowded    = "roll out with maxConcurrent"
)

// breaks are mistakes that the property test must notice, and a pattern of what it must say. The files are in pkg/wave.
var breaks = map[string]struct{ file, right, wrong, complaint string }{
	"a soak is halved":           {"member.go", "t.SoakSince.Add(soak)", "t.SoakSince.Add(soak / 2)", outOfOrder},
	"there is no head start":     {"decide.go", "DefaultHeadStart}).Duration", "DefaultHeadStart}).Duration / 100", outOfOrder + "|no approval"},
	"a wave has one more place":  {"room.go", "places.Len() < limit", "places.Len() <= limit", crowded},
	"a stale view frees a place": {"room.go", "names := before.Difference(after)", "names := sets.New[string]()", crowded},
	"a late fault stops nothing": {"decide.go", "cause = cmp.Or(cause, earlier.stops(c))", "_ = earlier", "rolls on with"},
	"a grant counts for ever":    {"change.go", "g.UpTo != nil && !c.Since.After(g.UpTo.Time)", "g.UpTo != nil", outOfOrder + "|no approval"},
	"a fix leaves owners behind": {"wave.go", "latest(c.Since, c.Cluster.changedAt())", "c.Since", "doesn't end"},
	"a soak's end wakes nobody":  {"decide.go", "if t.After(p.now) &&", "if false &&", "a steady state writes"},
}

func eachBreak(t *testing.T, do func(mistake.Mistake, *testing.T)) {
	t.Helper()
	for name, b := range breaks {
		m := mistake.Mistake{File: filepath.Join("..", b.file), Right: b.right, Wrong: b.wrong, Complaint: b.complaint}
		t.Run(name, func(t *testing.T) { do(m, t) })
	}
}

// The breaks run only with the slow tests, so this notices a change to the code that outdates one.
func TestEachBreakFitsTheCode(t *testing.T) {
	eachBreak(t, func(m mistake.Mistake, t *testing.T) { m.Source(t) })
}
