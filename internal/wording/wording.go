// Package wording has the phrases that messages share.
package wording

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Count gives a number with its noun: "1 Machine", "2 Machines".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Some lists names in a message, which must stay readable with 500 of them.
func Some(names []string) string {
	const most = 10
	switch {
	case len(names) == 0:
		return "none"
	case len(names) > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	default:
		return strings.Join(names, ", ")
	}
}

// Owner names an owner by the short name of its kind, as kubectl would take it: "md/general".
func Owner(kind v1alpha1.OwnerKind, name string) string {
	return names.ShortKind(kind) + "/" + name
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

// MaxLine keeps a message short enough for a denial, an Event and a screen.
const MaxLine = 400

// OneLine makes text from a cluster safe to store and to print.
func OneLine(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) || unicode.IsSpace(r) {
			return r
		}
		return -1
	}, text)
	return Cut(strings.Join(strings.Fields(text), " "), MaxLine)
}

// OfStep is the message of a verdict that a step doesn't pass.
func OfStep(step, why string) string { return step + ": " + why }

// AllowURL is the remedy for a step whose URL the server doesn't allow.
const AllowURL = "Add an --allow-url for it to the args of the server's Deployment, or change the URL."
