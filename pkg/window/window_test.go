package window_test

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/window"
)

func utc(text string) time.Time {
	t, err := time.Parse("2006-01-02 15:04", text)
	if err != nil {
		panic(err)
	}
	return t
}

func weekly(zone, start, end string, days ...v1alpha1.Weekday) v1alpha1.Windows {
	return v1alpha1.Windows{Allow: []v1alpha1.WeeklyWindow{{Days: days, Start: start, End: end, TimeZone: zone}}}
}

func freeze(from, until string) v1alpha1.Windows {
	return v1alpha1.Windows{Deny: []v1alpha1.Freeze{{From: metav1.NewTime(utc(from)), Until: metav1.NewTime(utc(until))}}}
}

func weeklyFreeze(zone, start, end string, days ...v1alpha1.Weekday) v1alpha1.Windows {
	return v1alpha1.Windows{Deny: []v1alpha1.Freeze{{Weekly: &weekly(zone, start, end, days...).Allow[0]}}}
}

func because(reason string, windows v1alpha1.Windows) v1alpha1.Windows {
	windows.Deny[0].Reason = reason
	return windows
}

func scheduleOf(t *testing.T, gates []v1alpha1.Windows) (schedule window.Schedule) {
	t.Helper()
	for _, windows := range gates {
		parsed, errs := window.Parse(windows, field.NewPath("windows"))
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		schedule = schedule.And(parsed)
	}
	return schedule
}

// 2027-01-09 is a Saturday. Berlin's clocks go forward on 2027-03-28 and back on 2027-10-31, both at 01:00 UTC.
func TestWhenWindowsOpenAndClose(t *testing.T) {
	type gates = []v1alpha1.Windows
	night := weekly("Europe/Berlin", "22:00", "04:00", "Sat")
	for name, tc := range map[string]struct {
		gates gates
		now   string
		open  bool
		next  string
	}{
		"no windows":                 {gates{{}}, "2027-01-09 12:00", true, ""},
		"before it opens":            {gates{night}, "2027-01-09 20:59", false, "2027-01-09 21:00"},
		"as it opens":                {gates{night}, "2027-01-09 21:00", true, "2027-01-10 03:00"},
		"past midnight":              {gates{night}, "2027-01-10 02:59", true, "2027-01-10 03:00"},
		"as it closes":               {gates{night}, "2027-01-10 03:00", false, "2027-01-16 21:00"},
		"the morning of its own day": {gates{night}, "2027-01-09 01:00", false, "2027-01-09 21:00"},
		"in summer":                  {gates{night}, "2027-07-03 12:00", false, "2027-07-03 20:00"},
		"a night that is shorter":    {gates{night}, "2027-03-27 21:00", true, "2027-03-28 02:00"},
		"a night that is longer":     {gates{night}, "2027-10-30 20:00", true, "2027-10-31 03:00"},
		"a start that is skipped":    {gates{weekly("Europe/Berlin", "02:30", "05:00")}, "2027-03-27 12:00", false, "2027-03-28 01:00"},
		"a window that is skipped":   {gates{weekly("Europe/Berlin", "02:10", "02:50")}, "2027-03-27 12:00", false, "2027-03-29 00:10"},
		"an hour that is repeated":   {gates{weekly("Europe/Berlin", "02:10", "02:50")}, "2027-10-31 00:50", false, "2027-10-31 01:10"},
		"whole days":                 {gates{weekly("", "00:00", "00:00", "Sat", "Sun")}, "2027-01-09 00:00", true, "2027-01-11 00:00"},
		"always":                     {gates{weekly("", "09:00", "09:00")}, "2027-01-09 00:00", true, ""},
		"before a freeze":            {gates{freeze("2027-12-20 00:00", "2028-01-03 00:00")}, "2027-01-09 00:00", true, "2027-12-20 00:00"},
		"a freeze wins":              {gates{night, freeze("2027-01-01 00:00", "2027-01-16 23:00")}, "2027-01-09 22:00", false, "2027-01-16 23:00"},
		"a freeze of years":          {gates{night, freeze("2027-01-01 00:00", "2030-01-01 00:00")}, "2027-01-09 22:00", false, "2030-01-05 21:00"},
		"before a weekly freeze":     {gates{weeklyFreeze("Europe/Berlin", "15:00", "06:00", "Fri")}, "2027-01-08 13:59", true, "2027-01-08 14:00"},
		"in a weekly freeze":         {gates{weeklyFreeze("Europe/Berlin", "15:00", "06:00", "Fri")}, "2027-01-09 04:59", false, "2027-01-09 05:00"},
		"a weekly freeze comes back": {gates{weeklyFreeze("Europe/Berlin", "15:00", "06:00", "Fri")}, "2027-01-09 05:00", true, "2027-01-15 14:00"},
		"a weekly freeze wins":       {gates{night, weeklyFreeze("", "20:00", "23:00")}, "2027-01-09 21:30", false, "2027-01-09 23:00"},
		"a freeze with no end":       {gates{weeklyFreeze("", "00:00", "00:00")}, "2027-01-09 21:30", false, ""},
		"what two gates share":       {gates{night, weekly("America/New_York", "20:00", "23:00")}, "2027-01-09 21:30", false, "2027-01-10 01:00"},
		"two gates share nothing":    {gates{night, weekly("", "09:00", "17:00")}, "2027-01-09 12:00", false, ""},
	} {
		t.Run(name, func(t *testing.T) {
			schedule := scheduleOf(t, tc.gates)
			var next string
			if at, ok := schedule.NextChange(utc(tc.now)); ok {
				next = at.UTC().Format("2006-01-02 15:04")
			}
			if open := schedule.Open(utc(tc.now)); open != tc.open || next != tc.next {
				t.Errorf("open: %t until %q, want %t until %q", open, next, tc.open, tc.next)
			}
		})
	}
}

func TestBadWindowsNameTheirField(t *testing.T) {
	for want, windows := range map[string]v1alpha1.Windows{
		`windows.allow[0].timeZone: Invalid value: "Europe/Berln"`: weekly("Europe/Berln", "22:00", "04:00"),
		`windows.allow[0].timeZone: Invalid value: "Local"`:        weekly("Local", "22:00", "04:00"),
		`windows.allow[0].start: Invalid value: "25:00"`:           weekly("", "25:00", "04:00"),
		`windows.deny[0].weekly.timeZone: Invalid value: "Mars"`:   weeklyFreeze("Mars", "22:00", "04:00"),
		`windows.allow[0].end: Invalid value: ""`:                  weekly("", "22:00", ""),
	} {
		if _, errs := window.Parse(windows, field.NewPath("windows")); len(errs) != 1 || !strings.Contains(errs[0].Error(), want) {
			t.Errorf("got %v, want %s", errs, want)
		}
	}
}

func TestAScheduleSaysWhyItIsClosedAndUntilWhen(t *testing.T) {
	night, holidays := weekly("Europe/Berlin", "22:00", "04:00", "Sat"), freeze("2027-01-01 00:00", "2027-01-10 12:00")
	for want, gates := range map[string][]v1alpha1.Windows{
		"open, with no end": {freeze("2026-01-01 00:00", "2026-01-02 00:00")},
		"open until Sat 2027-01-09 17:00 UTC; the next window opens Sun 2027-01-10 09:00 UTC":          {weekly("", "09:00", "17:00")},
		"the next window opens Sat 2027-01-09 22:00 CET":                                               {night},
		"change freeze until Sun 2027-01-10 12:00 UTC":                                                 {holidays},
		"change freeze until Sun 2027-01-10 13:00 CET; the next window opens Sat 2027-01-16 22:00 CET": {night, holidays},
		"the weekend until Mon 2027-01-11 00:00 CET":                                                   {because("the\nweekend\a", weeklyFreeze("Europe/Berlin", "00:00", "00:00", "Sat", "Sun"))},
		"retired; no window ever opens":                                                                {because("retired", weeklyFreeze("", "00:00", "00:00"))},
	} {
		if got := scheduleOf(t, gates).Describe(utc("2027-01-09 12:00")); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
