package placement

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-gate/rollout-gate/internal/names"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

const generationPlaceholder = ".generation"

// placeholder also matches a {{ that isn't closed, so that it is refused. A name isn't made with
// text/template, which can loop, and can fail for one owner or generation and not for another.
var placeholder = regexp.MustCompile(`\{\{\s*([^{}]*?)\s*\}\}|\{\{`)

func values(owner model.Owner, generation int64) map[string]string {
	return map[string]string{
		".cluster.namespace":  owner.Cluster.Namespace,
		".cluster.name":       owner.Cluster.Name,
		".owner.name":         owner.Name,
		generationPlaceholder: strconv.FormatInt(generation, 10),
	}
}

func expand(template string, values map[string]string) string {
	return placeholder.ReplaceAllStringFunc(template, func(written string) string { return values[placeholder.FindStringSubmatch(written)[1]] })
}

// render returns the name that a valid template gives. It fits a label.
func render(template string, owner model.Owner, generation int64) string {
	return names.Fit(expand(template, values(owner, generation)), "", validation.LabelValueMaxLength)
}

// checkTemplate tries the shortest values. All values begin and end as a label does, so what holds for these holds for any.
func checkTemplate(template string) error {
	shortest := values(model.Owner{Cluster: model.Cluster{Namespace: "n", Name: "c"}, Name: "o"}, 1)
	numbered := false
	for _, match := range placeholder.FindAllStringSubmatch(template, -1) {
		if _, known := shortest[match[1]]; !known {
			return fmt.Errorf("%q isn't one of {{ .cluster.namespace }}, {{ .cluster.name }}, {{ .owner.name }} and {{ .generation }}", match[0])
		}
		numbered = numbered || match[1] == generationPlaceholder
	}
	if !numbered {
		return errors.New("must use {{ .generation }}, or all generations would share one group; for that, list it in groups")
	}
	name := expand(template, shortest)
	if errs := validation.IsValidLabelValue(name); len(errs) > 0 {
		return fmt.Errorf("gives names such as %q, which no label can hold: %s", name, errs[0])
	}
	return nil
}
