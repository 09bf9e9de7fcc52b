package endpoint

import (
	"net/url"
	"testing"
)

// Nothing is called here.
func TestAllowedURLsMatchWholeParts(t *testing.T) {
	var allowed AllowedURLs
	for _, prefix := range []string{"https://hooks.example/team/a/", "http://metrics.example:9090"} {
		if err := allowed.Set(prefix); err != nil {
			t.Fatal(err)
		}
	}
	for text, want := range map[string]bool{
		"https://hooks.example/team/a":             true,
		"https://HOOKS.example:443/team/a/x?y=/..": true,
		"https://hooks.example/team/%61/aws%2Fi-1": true,
		"http://metrics.example:9090":              true,
		"http://metrics.example:9090/any":          true,
		"http://metrics.example":                   false,
		"http://hooks.example/team/a":              false,
		"https://hooks.example:8443/team/a":        false,
		"https://hooks.example.other/team/a":       false,
		"https://sub.hooks.example/team/a":         false,
		"https://me@hooks.example/team/a":          false,
		"https://hooks.example/team":               false,
		"https://hooks.example/team/ab":            false,
		"https://hooks.example/team%2Fa":           false,
		"https://hooks.example/team/a/../b":        false,
		"https://hooks.example/team/a/%2E%2e/b":    false,
		"https://hooks.example/team/a/%252e%252e":  false,
		"https://hooks.example/team/a/..%2Fb":      false,
		"https://hooks.example/team/a/..%5Cb":      false,
		"https://hooks.example/team/a/..;/b":       false,
	} {
		u, err := url.Parse(text)
		if err != nil || allowed.Allows(u) != want || new(AllowedURLs).Allows(u) {
			t.Errorf("%s: want allowed=%v, and nothing by default (%v)", text, want, err)
		}
	}
	for _, bad := range []string{"", "hooks.example", "ftp://hooks.example", "https://*.example", "https://a.example/?b=c", "https://a:b@c.example"} {
		if allowed.Set(bad) == nil {
			t.Errorf("the flag takes %q", bad)
		}
	}
}
