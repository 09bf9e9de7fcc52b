package upgrade

import (
	"testing"
	"time"
)

func TestARequestThatWaitsIsWrittenOnceAnHour(t *testing.T) {
	for _, found := range []Findings{fails, passes} {
		s := under(t, board, weekend)
		s.send(next, WaitingForSteps)
		s.check(found)
		s.writes = 0
		for range 59 {
			s.after(time.Minute).send(next, s.plan().Decide(next).Reason)
			s.check(found)
		}
		want(t, "the number of writes", s.writes, 0)
		s.after(time.Minute).send(next, s.plan().Decide(next).Reason)
		want(t, "the number of writes", s.writes, 1)
	}
}

func TestARequestThatNobodyRepeatsLapses(t *testing.T) {
	s := under(t, board)
	s.send(next, WaitingForSteps)
	s.after(23*time.Hour).send(next, WaitingForSteps)
	end, _ := s.plan().EndsAt()
	want(t, "its end", end, monday.Add(47*time.Hour))
	want(t, "the ending", s.after(23*time.Hour).check(fails), "")
	want(t, "the ending", s.after(time.Hour).check(fails), Lapsed)
	want(t, "the request", s.requested(), "")
}

func TestPrepareVersionRequestsForAsLongAsItIsThere(t *testing.T) {
	s := under(t, board)
	s.Prepare = "1.34.0"
	s.check(fails)
	want(t, "the ending", s.after(100*time.Hour).check(fails), "")
	s.Prepare = ""
	want(t, "the ending", s.check(fails), Withdrawn)

	// A write goes first, and the annotation's turn comes after it.
	s.Prepare = next
	s.check(passes)
	s.send("v1.33.5", WaitingForSteps)
	s.check(passes)
	s.send("v1.33.5", Accepted)
	s.check(passes)
	want(t, "the request", s.Record.Spec.Upgrade.From+" "+s.requested(), "v1.33.5 v1.34.0")
	s.send(next, Accepted)

	for _, left := range []string{next, "v1.33.5", "soon", "v1.43.0"} {
		s.Prepare = left
		s.check(passes)
		want(t, "the request of "+left, s.requested(), "")
	}
}

func TestARequestEndsWithItsGateButNotInAMove(t *testing.T) {
	s := under(t, board)
	s.send(next, WaitingForSteps)
	s.gates, s.ControlPlane.CAPIPaused = nil, true
	s.check(fails)
	want(t, "the request", s.requested(), next)
	s.ControlPlane.CAPIPaused = false
	want(t, "the ending", s.check(fails), Withdrawn)
}

func TestStepsThatAuditGoOnAfterTheVersionIsWritten(t *testing.T) {
	for name, end := range map[string]func(*story){
		"until they pass":  func(s *story) { s.check(passes) },
		"or for an hour":   func(s *story) { s.after(time.Hour) },
		"or to a rollback": func(s *story) { s.Version = old },
	} {
		t.Run(name, func(t *testing.T) {
			s := under(t, "mode: Audit, "+board)
			want(t, "the report", s.plan().Audit(next), "v1.34.0 for its steps, beginning with board")
			s.send(next, Accepted)
			s.check(fails)
			s.after(time.Minute).check(fails)
			want(t, "the request", s.requested(), next)
			end(s)
			s.check(fails)
			want(t, "the request", s.requested(), "")
		})
	}
}
