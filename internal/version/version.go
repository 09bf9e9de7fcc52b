// Package version says which release a program is, and lets the plugin ask the server for its own.
package version

import (
	"regexp"
	"runtime/debug"

	utilversion "k8s.io/apimachinery/pkg/util/version"
)

// Development is the version of a build that knows none.
const Development = "dev"

// "make dist" sets these with the linker's -X.
var version, image string

// Get returns the release, or else the version that Go took from the module or from git.
func Get() string {
	if version != "" {
		return version
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return Development
}

// Image returns the server's image of the same release. It is empty if the build was told of none.
func Image() string { return image }

// Later reports whether release a came after b. It is false if either is no semantic version, as that of a development build.
func Later(a, b string) bool {
	first, firstErr := utilversion.ParseSemantic(a)
	second, secondErr := utilversion.ParseSemantic(b)
	return firstErr == nil && secondErr == nil && first.GreaterThan(second)
}

// ProbeAnnotation on a new RolloutGate has the webhook refuse it with Answer. Only a server that
// runs can do that, and only through a working Service, certificate and webhook configuration.
const ProbeAnnotation = "rollout-gate.io/probe"

// Answer is the server's refusal of a probe.
func Answer() string { return "rollout-gate " + Get() + " answers, and stores no probe" }

var answer = regexp.MustCompile(`rollout-gate (\S+) answers`)

// InAnswer returns the server's version from a message that contains its Answer.
func InAnswer(message string) (string, bool) {
	match := answer.FindStringSubmatch(message)
	if match == nil {
		return "", false
	}
	return match[1], true
}
