package daemons

import "testing"

func TestWhereADaemonIsBroken(t *testing.T) {
	for _, tc := range []struct {
		annotation, daemon string
		want               bool
	}{
		{"", NodeAgent, false},
		{"v2", NodeAgent, true},
		{"v1, prod-cp-a", NodeAgent, true},
		{"v22,prod-cp", NodeAgent, false},
		{"v2", "log-agent", false},
		{"log-agent:v2", "log-agent", true},
		{"log-agent:v2", NodeAgent, false},
	} {
		if got := isBroken(tc.annotation, tc.daemon, "v2", "prod-cp-a"); got != tc.want {
			t.Errorf("%q breaks %s on Machine prod-cp-a of image v2: got %t, want %t", tc.annotation, tc.daemon, got, tc.want)
		}
	}
}
