package property_test

import (
	"path/filepath"
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/mistake"
)

const (
	belowFloor = "breaks the floor"
	reused     = "is reused"
	jammed     = "doesn't end"
)

// breaks are mistakes that the property test must notice, and a pattern of what it must say. The files are under pkg/.
var breaks = map[string]struct{ file, right, wrong, complaint string }{
	"the floor is one too low":         {"gate/decide.go", "return left, fmt.Sprintf(", "return left + 1, fmt.Sprintf(", belowFloor},
	"a reservation doesn't count":      {"gate/rollout.go", "r.reserved[reservation.UID] = true", "r.reserved[reservation.UID] = false", belowFloor + "|with maxDeleting"},
	"a failing replacement serves":     {"gate/rollout.go", "!r.Policy.Selected() || r.Passing(m)", "true", belowFloor},
	"a restart doubts no verdict":      {"gate/rollout.go", "r.watchedSince = t", "_ = t", belowFloor},
	"maxDeleting is one too high":      {"gate/decide.go", "len(others) >= int(*limit)", "len(others) > int(*limit)", "with maxDeleting"},
	"a pause doesn't hold":             {"gate/decide.go", "case r.Owner.Pause != nil:", "case false:", "in a pause"},
	"an outdated generation grows":     {"generation/controlplane.go", "case slices.ContainsFunc(members, differs):", "case false:", reused},
	"a first Machine isn't checked":    {"generation/controlplane.go", "g.Number == number && g.Source != source", "false && g.Number == number", reused},
	"an abandoned Machine stays":       {"gate/jams.go", " r.removeAbandoned,", "", jammed},
	"a rolled-back set stays low":      {"gate/jams.go", "r.raiseRolledBackSet, ", "", jammed},
	"a Machine that waits goes freely": {"gate/rollout.go", "!m.Verdict.Fails() && m.Verdict.Result != model.AuditFailed", "false", "isn't known to fail"},
	"a picked Machine stays":           {"gate/jams.go", " r.takePicked,", "", jammed},
	"a pool is not refilled":           {"gate/jams.go", ", r.refill}", "}", "lacks replicas"},
	"an override is kept":              {"gate/takeback.go", "l.Override = true", "l.OverrideSeen = seen", "keeps an override"},
	"evicted Pods get no room":         {"gate/drains.go", "return r.full() && !r.has(func", "return false && !r.has(func", jammed},
	"an endless drain isn't timed":     {"gate/status.go", `to go", m.Name), enforcing`, `to go", m.Name), false`, "never ends"},
	"a sick old worker stays":          {"gate/jams.go", "r.removeAbandoned, r.repairOldWorker", "r.removeAbandoned", "from being repaired"},
	"each retry takes a number":        {"generation/controlplane.go", "slices.Contains(g.Unlabelled, m.Name)", "false", "has come to generation"},
	"rest needs the server":            {"gate/outage.go", "case r.inRollout:", "case true:", "would wait: true"},
	"an outage lowers a set":           {"gate/outage.go", "if r.Policy.Enforcing() {", "if false {", "is lost in an outage"},
	"a rollout is taken for rest":      {"gate/reads.go", "&& !outdated &&", "&& (!outdated || true) &&", belowFloor + "|in a pause|with maxDeleting|never passed"},
	"a refused lowering is forgotten":  {"gate/outage.go", "if i < 0 ||", "if i < 0 || true ||", jammed},
}

func eachBreak(t *testing.T, do func(mistake.Mistake, *testing.T)) {
	t.Helper()
	for name, b := range breaks {
		m := mistake.Mistake{File: filepath.Join("..", "..", b.file), Right: b.right, Wrong: b.wrong, Complaint: b.complaint}
		t.Run(name, func(t *testing.T) { do(m, t) })
	}
}

// The breaks run only with the slow tests, so this notices a change to the code that outdates one.
func TestEachBreakFitsTheCode(t *testing.T) {
	eachBreak(t, func(m mistake.Mistake, t *testing.T) { m.Source(t) })
}
