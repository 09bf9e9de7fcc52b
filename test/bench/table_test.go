package main

import (
	"strings"
	"testing"
	"time"
)

func TestATargetIsMissedByItsTailAlone(t *testing.T) {
	var even, tailed series
	for i := range 100 {
		even, tailed = append(even, time.Duration(100-i)*time.Millisecond), append(tailed, time.Duration(100-i)*time.Millisecond)
	}
	tailed[0], tailed[1] = 200*time.Millisecond, 198*time.Millisecond

	results := &table{}
	results.addLatency("even", even, 150*time.Millisecond)
	results.addLatency("tailed", tailed, 150*time.Millisecond)
	for _, want := range []string{
		"| even | 50.0, 99.0 ms |  | p99 under 150 ms | met |",
		"| tailed | 50.0, 198.0 ms |  | p99 under 150 ms | **missed** |",
	} {
		if !strings.Contains(results.String(), want) {
			t.Errorf("want %s in\n%s", want, results)
		}
	}
}
