package steps

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/rollout-gate/rollout-gate/internal/placeholder"
	"github.com/rollout-gate/rollout-gate/pkg/endpoint"
)

// escaper makes a value safe to put after some of a template's text.
type escaper func(before, value string) (string, error)

// expand fills in a template's placeholders from the facts.
func expand(template string, facts []fact, escape escaper) (string, error) {
	return placeholder.Expand(template, func(use placeholder.Use) (string, error) {
		i := slices.IndexFunc(facts, func(f fact) bool { return f.placeholder == use.Name })
		if i < 0 {
			return "", notAPlaceholder(use.Written, facts)
		}
		// With nothing in its place, a path or a pattern would match something else.
		if facts[i].value == "" {
			return "", fmt.Errorf("%s has no value", use.Written)
		}
		value, err := escape(use.Before, facts[i].value)
		if err != nil {
			return "", fmt.Errorf("%s %w", use.Written, err)
		}
		return value, nil
	})
}

func notAPlaceholder(written string, facts []fact) error {
	if slices.ContainsFunc(facts, func(f fact) bool { return f.placeholder == ".upgrade.to" }) {
		return fmt.Errorf("%s isn't a placeholder in %s, as {{ .upgrade.to }} is", written, BeforeUpgrade)
	}
	return fmt.Errorf("%s isn't a placeholder, as {{ .node.name }} is", written)
}

func sampleFacts(phase Phase) []fact {
	sample := subject{machineSubject: &machineSubject{}}
	if phase == BeforeUpgrade {
		sample = subject{upgradeSubject: &upgradeSubject{}}
	}
	facts := sample.facts()
	for i := range facts {
		facts[i].value = endpoint.Wildcard
	}
	return facts
}

// forURL suits a path as well as a query.
func forURL(_, value string) (string, error) {
	return strings.ReplaceAll(url.QueryEscape(value), "+", "%20"), nil
}

// openString matches PromQL that ends inside a single- or double-quoted string, and captures what comes before the string.
var openString = regexp.MustCompile(`^((?:[^"'#` + "`" + `]|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|` + "`[^`]*`" + `|#[^\n]*\n)*)(?:"(?:[^"\\]|\\.)*|'(?:[^'\\]|\\.)*)$`)

// forPromQL makes a value match only itself, also in the pattern of =~ or !~.
func forPromQL(before, value string) (string, error) {
	match := openString.FindStringSubmatch(before)
	if match == nil {
		return "", errors.New(`must be inside a "quoted string"`)
	}
	if strings.HasSuffix(strings.TrimSpace(match[1]), "~") {
		value = regexp.QuoteMeta(value)
	}
	quoted := strconv.Quote(value)
	// A string may escape only its own kind of quote by name.
	return strings.NewReplacer(`\\`, `\\`, `\"`, `\x22`, `'`, `\x27`).Replace(quoted[1 : len(quoted)-1]), nil
}
