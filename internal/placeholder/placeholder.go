// Package placeholder fills in the likes of {{ .node.name }} in a gate's templates. It isn't text/template,
// which can loop, can't escape by context, and can fail for one Machine and not for another.
package placeholder

import (
	"regexp"
	"strings"
)

// pattern also matches a {{ that isn't closed, so that it can be refused.
var pattern = regexp.MustCompile(`\{\{[^{}]*(\}\})?`)

// Use is one placeholder in a template.
type Use struct {
	// Name is such as ".node.name". It is empty if the braces aren't closed.
	Name string
	// Written is the placeholder with its braces, and Before all of the template up to it.
	Written, Before string
}

// Expand replaces each placeholder with its value, and stops at the first error. A value is never read as a template.
func Expand(template string, value func(Use) (string, error)) (string, error) {
	var text strings.Builder
	done := 0
	for _, at := range pattern.FindAllStringIndex(template, -1) {
		use := Use{Written: template[at[0]:at[1]], Before: template[:at[0]]}
		if name, closed := strings.CutSuffix(use.Written[2:], "}}"); closed {
			use.Name = strings.TrimSpace(name)
		}
		filled, err := value(use)
		if err != nil {
			return "", err
		}
		text.WriteString(template[done:at[0]] + filled)
		done = at[1]
	}
	return text.String() + template[done:], nil
}
