package wording

import "strings"

// OfStep is the message of a verdict that a step doesn't hold. A Machine's condition has
// no other field for the step, so whoever needs its name reads it back with Step.
func OfStep(step, why string) string { return step + ": " + why }

// Step takes a message of OfStep apart. It is false for one that names no step.
func Step(message string) (step, why string, ok bool) {
	step, why, ok = strings.Cut(message, ": ")
	if !ok || strings.Contains(step, " ") {
		return "", "", false
	}
	return step, why, true
}
