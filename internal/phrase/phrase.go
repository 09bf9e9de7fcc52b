// Package phrase makes and reads the messages that are stored in verdicts and statuses.
package phrase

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

// Ellipsis ends a text that Cut has shortened.
const Ellipsis = "…"

// Cut shortens a text to at most so many characters.
func Cut(text string, most int) string {
	if all := []rune(text); len(all) > most {
		return string(all[:most-1]) + Ellipsis
	}
	return text
}
