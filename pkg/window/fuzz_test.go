package window_test

import (
	"regexp"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/window"
)

// timeOfDay is the schema's pattern.
var timeOfDay = regexp.MustCompile(`^([01][0-9]|2[0-3]):[0-5][0-9]$`)

func FuzzParse(f *testing.F) {
	f.Add("22:00", "04:00", "Europe/Berlin")
	f.Add("24:00", "4:00", "")
	f.Add("00:00", "23:60", "Local")
	f.Add("", "09:00 ", "Europe")
	f.Add("09:00", "17:00", "europe/\x00")
	f.Fuzz(func(t *testing.T, start, end, zone string) {
		schedule, errs := window.Parse(weekly(zone, start, end), field.NewPath("windows"))
		_, zoneErr := time.LoadLocation(zone)
		good := map[string]bool{
			"windows.allow[0].start":    timeOfDay.MatchString(start),
			"windows.allow[0].end":      timeOfDay.MatchString(end),
			"windows.allow[0].timeZone": zoneErr == nil && zone != "Local",
		}
		for _, err := range errs {
			if fine, known := good[err.Field]; fine || !known {
				t.Errorf("blames the wrong field: %v", err)
			}
		}
		if len(errs) > 0 {
			return
		}
		if !good["windows.allow[0].timeZone"] {
			t.Errorf("accepts the time zone %q", zone)
		}
		now := utc("2027-01-09 12:00")
		if next, ok := schedule.NextChange(now); !schedule.Open(now) && (!ok || next.Sub(now) > 48*time.Hour) {
			t.Errorf("a daily window next opens at %v (%t)", next, ok)
		}
	})
}

// zones have clocks that jump by half an hour, at midnight, by a whole day, or never.
var zones = []string{"UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "America/Santiago", "Pacific/Apia", "Asia/Kathmandu", "Africa/Casablanca"}

// drawWindow takes any numbers for a window: a bit for each day from Sunday, and minutes since midnight.
func drawWindow(zone, days uint8, start, end uint16) v1alpha1.WeeklyWindow {
	clock := func(minutes uint16) string {
		return time.Time{}.Add(time.Duration(minutes) * time.Minute).Format("15:04")
	}
	w := v1alpha1.WeeklyWindow{TimeZone: zones[int(zone)%len(zones)], Start: clock(start), End: clock(end)}
	for i, day := range []v1alpha1.Weekday{"Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"} {
		if days>>i&1 == 1 {
			w.Days = append(w.Days, day)
		}
	}
	return w
}

// onTheWall reads a window as a person would, from a calendar and a clock.
func onTheWall(t *testing.T, w v1alpha1.WeeklyWindow) func(time.Time) bool {
	zone, err := time.LoadLocation(w.TimeZone)
	if err != nil {
		t.Fatal(err)
	}
	return func(at time.Time) bool {
		now := at.In(zone).Format("2006-01-02 15:04")
		for _, opened := range []time.Time{utc(now), utc(now).AddDate(0, 0, -1)} {
			closed := opened
			if w.End <= w.Start {
				closed = opened.AddDate(0, 0, 1)
			}
			listed := len(w.Days) == 0 || slices.Contains(w.Days, v1alpha1.Weekday(opened.Format("Mon")))
			if listed && opened.Format("2006-01-02 ")+w.Start <= now && now < closed.Format("2006-01-02 ")+w.End {
				return true
			}
		}
		return false
	}
}

func FuzzSchedule(f *testing.F) {
	for zone, now := range []string{
		"2027-01-09 12:00", "2027-03-28 00:30", "2027-11-07 05:40", "2027-04-03 14:45",
		"2027-09-05 03:30", "2011-12-30 09:00", "2040-12-31 12:00", "2027-02-07 01:00",
	} {
		at := uint32(utc(now).Unix())
		f.Add(at, uint8(zone), uint8(0), uint16(105), uint16(150), uint8(0), uint8(0), uint16(0), uint16(0), int16(0), uint16(0))
		f.Add(at, uint8(zone), uint8(0b1100001), uint16(1320), uint16(15), uint8(2), uint8(0), uint16(600), uint16(1380), int16(-60), uint16(3000))
	}
	f.Fuzz(func(t *testing.T, seconds uint32, zoneA, daysA uint8, startA, endA uint16, zoneB, daysB uint8, startB, endB uint16, freezeIn int16, freezeFor uint16) {
		now := time.Unix(int64(seconds), 0)
		a, b := drawWindow(zoneA, daysA, startA, endA), drawWindow(zoneB, daysB, startB, endB)
		from := now.Add(time.Duration(freezeIn) * time.Minute)
		until := from.Add(time.Duration(freezeFor)*time.Minute + time.Second)
		inA, inB := onTheWall(t, a), onTheWall(t, b)
		open := func(at time.Time) bool { return inA(at) && inB(at) && (at.Before(from) || !at.Before(until)) }

		var schedule window.Schedule
		for _, windows := range []v1alpha1.Windows{
			{Allow: []v1alpha1.WeeklyWindow{a}},
			{Allow: []v1alpha1.WeeklyWindow{b}, Deny: []v1alpha1.Freeze{{From: metav1.NewTime(from), Until: metav1.NewTime(until)}}},
		} {
			parsed, errs := window.Parse(windows, field.NewPath("windows"))
			if len(errs) > 0 {
				t.Fatal(errs)
			}
			schedule = schedule.And(parsed)
		}

		was := open(now)
		if schedule.Open(now) != was {
			t.Fatalf("%+v and %+v at %v: want open %t", a, b, now.UTC(), was)
		}
		steadyUntil := now.AddDate(0, 0, 8)
		if next, ok := schedule.NextChange(now); ok {
			if !next.After(now) || open(next) == was || open(next.Add(-time.Nanosecond)) != was {
				t.Fatalf("%+v and %+v after %v: nothing changes at %v", a, b, now.UTC(), next.UTC())
			}
			steadyUntil = slices.MinFunc([]time.Time{steadyUntil, next}, time.Time.Compare)
		}
		for at := now; at.Before(steadyUntil); at = at.Add(29 * time.Minute) {
			if open(at) != was {
				t.Fatalf("%+v and %+v after %v: missed the change before %v", a, b, now.UTC(), at.UTC())
			}
		}
	})
}
