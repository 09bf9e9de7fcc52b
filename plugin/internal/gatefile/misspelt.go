package gatefile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
)

// unknownField names a field that the schema lacks, and what was probably meant.
func unknownField(path string, root *structural.Structural) string {
	parent, name := root, path
	for {
		head, rest, nested := strings.Cut(name, ".")
		head, _, indexed := strings.Cut(head, "[")
		child, known := parent.Properties[head]
		if !nested || !known {
			break
		}
		if parent, name = &child, rest; indexed && child.Items != nil {
			parent = child.Items
		}
	}

	text := fmt.Sprintf("unknown field %q", path)
	nearest, least := "", len(name)/3+1
	for _, known := range slices.Sorted(maps.Keys(parent.Properties)) {
		if d := distance(strings.ToLower(name), strings.ToLower(known)); d < least {
			nearest, least = known, d
		}
	}
	if nearest != "" {
		text += fmt.Sprintf(" (did you mean %s?)", nearest)
	}
	return text
}

// distance is Levenshtein's.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
