package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-gate/rollout-gate/internal/wording"
)

// Describe says how the schedule stands, and when that changes. The text stays the same until something does change.
func (s Schedule) Describe(now time.Time) string {
	next, changes := s.NextChange(now)
	switch open := s.Open(now); {
	case open && changes:
		return "open until " + s.format(next) + "; " + s.opening(next)
	case open:
		return "open, with no end"
	case !s.Frozen(now):
		return s.opening(now)
	}

	f := s.deny[slices.IndexFunc(s.deny, func(f freeze) bool { return f.covers(now) })]
	text := cmp.Or(wording.OneLine(f.reason), "change freeze")
	end, ends := Schedule{deny: []freeze{f}}.NextChange(now)
	if ends {
		text += " until " + s.format(end)
	}
	if !changes || !next.Equal(end) {
		text += "; " + s.opening(now)
	}
	return text
}

// opening says when the schedule opens after a time at which it is closed.
func (s Schedule) opening(closed time.Time) string {
	if next, ok := s.NextChange(closed); ok {
		return "the next window opens " + s.format(next)
	}
	return "no window ever opens"
}

// format uses the first time zone that the gates name, which is the one that their authors think in.
func (s Schedule) format(t time.Time) string {
	zone := time.UTC
	if len(s.allow) > 0 {
		zone = s.allow[0][0].zone
	} else if i := slices.IndexFunc(s.deny, func(f freeze) bool { return f.weekly != nil }); i >= 0 {
		zone = s.deny[i].weekly.zone
	}
	return t.In(zone).Format("Mon 2006-01-02 15:04 MST")
}
