package version

import "regexp"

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
