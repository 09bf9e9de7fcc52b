// Package window works out when a gate's windows are open.
package window

import (
	"slices"
	"time"
	_ "time/tzdata" // The plugin and the server must agree, whatever their hosts have installed.

	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// horizon is how far past the last freeze NextChange looks. Weekly windows in two time zones
// may overlap only in the weeks when one of them is on daylight saving time.
const horizon = 370 * 24 * time.Hour

// Schedule is the time that some gates' windows share. The zero Schedule is always open.
type Schedule struct {
	// allow has an entry per gate: each gate must have one window open.
	allow [][]weekly
	deny  []freeze
}

// freeze has either from and until, or weekly.
type freeze struct {
	from, until time.Time
	weekly      *weekly
	reason      string
}

func (f freeze) covers(t time.Time) bool {
	if f.weekly != nil {
		return f.weekly.open(t)
	}
	return !t.Before(f.from) && t.Before(f.until)
}

type weekly struct {
	days       []v1alpha1.Weekday
	start, end time.Duration
	zone       *time.Location
}

// Parse reads one gate's windows.
func Parse(windows v1alpha1.Windows, path *field.Path) (Schedule, field.ErrorList) {
	var errs field.ErrorList
	timeOfDay := func(text string, path *field.Path) time.Duration {
		t, err := time.Parse("15:04", text)
		if err != nil {
			errs = append(errs, field.Invalid(path, text, `must be a time of day, such as "22:00"`))
		}
		return sinceMidnight(t)
	}

	parseWeekly := func(w v1alpha1.WeeklyWindow, path *field.Path) weekly {
		zone, err := time.LoadLocation(w.TimeZone)
		if err != nil || zone == time.Local {
			errs = append(errs, field.Invalid(path.Child("timeZone"), w.TimeZone, "must be an IANA time zone, such as Europe/Berlin"))
		}
		return weekly{w.Days, timeOfDay(w.Start, path.Child("start")), timeOfDay(w.End, path.Child("end")), zone}
	}

	var s Schedule
	var allow []weekly
	for i, w := range windows.Allow {
		allow = append(allow, parseWeekly(w, path.Child("allow").Index(i)))
	}
	for i, f := range windows.Deny {
		parsed := freeze{from: f.From.Time, until: f.Until.Time, reason: f.Reason}
		if f.Weekly != nil {
			parsed.weekly = new(parseWeekly(*f.Weekly, path.Child("deny").Index(i).Child("weekly")))
		}
		s.deny = append(s.deny, parsed)
	}
	if len(errs) > 0 {
		return Schedule{}, errs
	}
	if len(allow) > 0 {
		s.allow = [][]weekly{allow}
	}
	return s, nil
}

// And returns the time that both schedules share.
func (s Schedule) And(other Schedule) Schedule {
	return Schedule{allow: slices.Concat(s.allow, other.allow), deny: slices.Concat(s.deny, other.deny)}
}

// Open reports whether the schedule is open at t.
func (s Schedule) Open(t time.Time) bool {
	if s.Frozen(t) {
		return false
	}
	for _, windows := range s.allow {
		if !slices.ContainsFunc(windows, func(w weekly) bool { return w.open(t) }) {
			return false
		}
	}
	return true
}

// Frozen reports whether a freeze closes the schedule at t.
func (s Schedule) Frozen(t time.Time) bool {
	return slices.ContainsFunc(s.deny, func(f freeze) bool { return f.covers(t) })
}

// IsZero reports whether the schedule has no window and no freeze.
func (s Schedule) IsZero() bool { return len(s.allow)+len(s.deny) == 0 }

// NextChange returns when the schedule next opens or closes after now, and false if it never does.
func (s Schedule) NextChange(now time.Time) (time.Time, bool) {
	limit := now.Add(horizon)
	for _, f := range s.deny {
		if end := f.until.Add(horizon); end.After(limit) {
			limit = end
		}
	}
	open := s.Open(now)
	for t := s.nextEdge(now, limit); t.Before(limit); t = s.nextEdge(t, limit) {
		if s.Open(t) != open {
			return t, true
		}
	}
	return time.Time{}, false
}

// nextEdge returns the first instant after t at which Open may change, or limit.
func (s Schedule) nextEdge(t, limit time.Time) time.Time {
	next := limit
	consider := func(edge time.Time) {
		if edge.After(t) && edge.Before(next) {
			next = edge
		}
	}
	recurring := slices.Concat(s.allow...)
	for _, f := range s.deny {
		switch {
		case f.weekly != nil:
			recurring = append(recurring, *f.weekly)
		case f.covers(t):
			return f.until
		default:
			consider(f.from)
		}
	}
	for _, w := range recurring {
		local := t.In(w.zone)
		// A jump of the wall clock may skip or repeat a start or an end.
		_, jump := local.ZoneBounds()
		consider(jump)
		for _, edge := range []time.Duration{w.start, w.end} {
			consider(t.Add(edge - sinceMidnight(local)))
			consider(t.Add(edge - sinceMidnight(local) + 24*time.Hour))
		}
	}
	return next
}

// open goes by the wall clock, so an hour that daylight saving skips or repeats is skipped or repeated.
func (w weekly) open(t time.Time) bool {
	local := t.In(w.zone)
	clock, today := sinceMidnight(local), local.Weekday()
	if w.start < w.end {
		return w.opensOn(today) && w.start <= clock && clock < w.end
	}
	return w.opensOn(today) && w.start <= clock || w.opensOn((today+6)%7) && clock < w.end
}

func (w weekly) opensOn(day time.Weekday) bool {
	return len(w.days) == 0 || slices.Contains(w.days, v1alpha1.Weekday(day.String()[:3]))
}

func sinceMidnight(t time.Time) time.Duration {
	h, m, s := t.Clock()
	return time.Duration(h)*time.Hour + time.Duration(m)*time.Minute + time.Duration(s)*time.Second + time.Duration(t.Nanosecond())
}
