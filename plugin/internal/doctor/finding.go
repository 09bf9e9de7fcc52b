package doctor

import (
	"fmt"
	"strings"
)

func finding(result Result) func(string, ...any) Finding {
	return func(format string, args ...any) Finding {
		return Finding{Result: result, Message: fmt.Sprintf(format, args...)}
	}
}

var ok, warning, problem, notChecked = finding(OK), finding(Warning), finding(Problem), finding(NotChecked)

// fix adds the remedy, and the words of a command that helps.
func (f Finding) fix(remedy string, command ...string) Finding {
	f.Remedy, f.Command = remedy, command
	return f
}

// reinstall adds the remedy for a part of the install that is missing or out of date.
func (f Finding) reinstall(remedy string) Finding { return f.fix(remedy, installCommand...) }

var installCommand = []string{"kubectl", "rollout-gate", "install"}

// orElse returns the findings, or the one that says that there are none.
func orElse(findings []Finding, well Finding) []Finding {
	if len(findings) == 0 {
		return []Finding{well}
	}
	return findings
}

// sentence ends another's message with exactly one full stop.
func sentence(text string) string { return strings.TrimRight(text, ". ") + "." }
