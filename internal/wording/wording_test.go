package wording_test

import (
	"testing"

	"github.com/rollout-gate/rollout-gate/internal/wording"
)

func TestAStepIsReadBackFromItsMessage(t *testing.T) {
	const step, why = "prod/hook", "hooks.example: the answer is 503"
	if gotStep, gotWhy, ok := wording.Step(wording.OfStep(step, why)); !ok || gotStep != step || gotWhy != why {
		t.Errorf("got %q, %q, %t", gotStep, gotWhy, ok)
	}
	for _, message := range []string{"", "the Machine has no Node yet", "gate prod is invalid: spec"} {
		if got, _, ok := wording.Step(message); ok {
			t.Errorf("%q names the step %q", message, got)
		}
	}
}

func TestTextIsCutByCharacters(t *testing.T) {
	for text, want := range map[string]string{"äöü": "äöü", "äöüß": "äö…"} {
		if got := wording.Cut(text, 3); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}
